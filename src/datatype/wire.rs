//! A layout as bytes, for a process that does not know the datatype: the target of a one-sided access, say.
//!
//! The encoding is a sequence of 64-bit words that lists each node once, after those that it refers to, and ends with
//! the root. Decoding rebuilds it with the checked constructors, so any bytes give a sound layout or an error.

use std::collections::HashMap;
use std::sync::Arc;

use super::layout::{Layout, Node, Shape};
use crate::base::error::Result;
use crate::error;

const STRIDED: i64 = 0;
const SCATTERED: i64 = 1;
const LIST: i64 = 2;
const ROOT: i64 = 3;

impl Layout {
    /// Appends the encoding to `bytes`.
    pub fn encode(&self, bytes: &mut Vec<u8>) {
        let mut put = |words: &[i64]| bytes.extend(words.iter().flat_map(|word| word.to_le_bytes()));
        let mut numbers: HashMap<*const Node, i64> = HashMap::new();
        // A part is its offset, then the size of a run or the complement of a node's number.
        let part = |part: &Layout, numbers: &HashMap<_, i64>| {
            [part.offset as i64, part.node.as_ref().map_or(part.size as i64, |node| !numbers[&Arc::as_ptr(node)])]
        };
        let mut pending: Vec<(&Arc<Node>, bool)> = self.node.iter().map(|node| (node, false)).collect();
        while let Some((node, children_done)) = pending.pop() {
            if numbers.contains_key(&Arc::as_ptr(node)) {
                continue;
            }
            let children = match &node.shape {
                Shape::Strided { first, .. } => std::slice::from_ref(first),
                Shape::Scattered { .. } => &[],
                Shape::List { parts, .. } => parts,
            };
            if !children_done {
                pending.push((node, true));
                pending.extend(children.iter().filter_map(|child| Some((child.node.as_ref()?, false))));
                continue;
            }
            match &node.shape {
                Shape::Strided { count, stride, .. } => put(&[STRIDED, *count as i64, *stride as i64]),
                Shape::Scattered { block, offsets } => {
                    put(&[SCATTERED, offsets.len() as i64, *block as i64]);
                    offsets.iter().for_each(|&offset| put(&[offset as i64]));
                }
                Shape::List { parts, .. } => put(&[LIST, parts.len() as i64]),
            }
            children.iter().for_each(|child| put(&part(child, &numbers)));
            numbers.insert(Arc::as_ptr(node), numbers.len() as i64);
        }
        put(&[ROOT]);
        put(&part(self, &numbers));
    }

    /// Reads one encoding from the front of `bytes`, and leaves the rest there.
    pub fn decode(bytes: &mut &[u8]) -> Result<Layout> {
        Decoder { bytes, nodes: Vec::new() }.root().ok_or_else(|| error!(Type, "a peer sent a malformed datatype"))
    }
}

struct Decoder<'a, 'b> {
    bytes: &'a mut &'b [u8],
    nodes: Vec<Layout>,
}

impl Decoder<'_, '_> {
    fn word(&mut self) -> Option<isize> {
        let (word, rest) = self.bytes.split_first_chunk()?;
        *self.bytes = rest;
        Some(i64::from_le_bytes(*word) as isize)
    }

    fn natural(&mut self) -> Option<usize> {
        self.word()?.try_into().ok()
    }

    fn part(&mut self) -> Option<Layout> {
        let offset = self.word()?;
        match self.word()? {
            size @ 0.. => Layout::run(size as usize).shift(offset),
            number => self.nodes.get(!number as usize)?.clone().shift(offset),
        }
    }

    fn root(mut self) -> Option<Layout> {
        loop {
            let node = match self.word()? as i64 {
                STRIDED => {
                    let (count, stride) = (self.natural()?, self.word()?);
                    self.part()?.repeat(count, stride)
                }
                SCATTERED => {
                    let (count, block) = (self.natural()?, self.natural()?);
                    let runs = (0..count).map(|_| Layout::run(block).shift(self.word()?));
                    Layout::concatenate(runs.collect::<Option<Vec<_>>>()?)
                }
                LIST => Layout::concatenate((0..self.natural()?).map(|_| self.part()).collect::<Option<Vec<_>>>()?),
                ROOT => return self.part(),
                _ => None,
            };
            self.nodes.push(node?);
        }
    }
}
