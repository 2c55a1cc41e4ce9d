//! A datatype in a file whose representation gives its basic elements, or *items*, other sizes. A pair is two items.

use std::collections::HashMap;

use super::form::Form;
use super::{Constructor, Datatype, Kind, Layout, Predefined, too_large};
use crate::base::error::Result;

impl Predefined {
    fn items(self) -> impl Iterator<Item = Predefined> {
        let (first, second) = match self.kind() {
            Kind::Pair(value, index) => (value, Some(index)),
            _ => (self, None),
        };
        [first].into_iter().chain(second)
    }
}

impl Datatype {
    /// The items in `bytes` packed bytes of an array, as runs of one type with their numbers of items.
    pub fn items(&self, bytes: usize) -> impl Iterator<Item = (Predefined, usize)> + '_ {
        self.signature.stretches(bytes).filter(|&(_, bytes)| bytes > 0).flat_map(|(named, bytes)| {
            let count = bytes / named.size();
            let (repeats, each) = if matches!(named.kind(), Kind::Pair(..)) { (count, 1) } else { (1, count) };
            (0..repeats).flat_map(move |_| named.items().map(move |item| (item, each)))
        })
    }

    /// The layout and extent that the same constructors give where items have these sizes and need no alignment.
    pub fn geometry_with(&self, mut size_of: impl FnMut(Predefined) -> Result<usize>) -> Result<(Layout, isize)> {
        let mut forms: HashMap<*const Datatype, Form> = HashMap::new();
        let mut pending = vec![self];
        while let Some(&next) = pending.last() {
            if forms.contains_key(&(next as *const _)) {
                pending.pop();
                continue;
            }
            let waiting = pending.len();
            pending.extend(next.olds.iter().map(|old| &**old).filter(|&old| !forms.contains_key(&(old as *const _))));
            if pending.len() > waiting {
                continue;
            }
            let form = match next.constructor {
                Constructor::Named(named) | Constructor::Fortran90 { like: named, .. } if named.size() > 0 => {
                    let size = named.items().map(&mut size_of).sum::<Result<usize>>()?;
                    isize::try_from(size).ok().map(|_| Form::run(size))
                }
                _ => next
                    .constructor
                    .form(&next.olds.iter().map(|old| &forms[&(&**old as *const _)]).collect::<Vec<_>>()),
            };
            forms.insert(next, form.ok_or_else(too_large)?);
        }
        let form = &forms[&(self as *const _)];
        Ok((form.layout.clone(), form.extent().ok_or_else(too_large)?))
    }
}
