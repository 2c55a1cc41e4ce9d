//! The messages that wait for a receive.
//!
//! A message can be asked for by four patterns. It is indexed only under the classes of pattern that have been used
//! since the index was last empty.

use std::collections::VecDeque;

use slab::Slab;

use super::buckets::Buckets;
use crate::protocol::{Envelope, Pattern};

struct Indexed<T> {
    envelope: Envelope,
    number: u64,
    /// Its entry in the list of each class in use.
    entries: [u32; Pattern::CLASSES],
    message: T,
}

/// Where a search has found a message.
enum Found {
    FirstInLine,
    Indexed(usize),
}

pub struct Unexpected<T> {
    len: usize,
    line: VecDeque<(Envelope, T)>,
    indexed: Slab<Indexed<T>>,
    index: Buckets<usize>,
    classes: [bool; Pattern::CLASSES],
    numbered: u64,
}

impl<T> Default for Unexpected<T> {
    fn default() -> Self {
        let (line, indexed, index) = Default::default();
        Unexpected { len: 0, line, indexed, index, classes: [false; _], numbered: 0 }
    }
}

impl<T> Unexpected<T> {
    #[inline(always)]
    pub fn len(&self) -> usize {
        self.len
    }

    pub fn push(&mut self, envelope: Envelope, message: T) {
        self.len += 1;
        self.line.push_back((envelope, message));
    }

    /// All the messages, in no particular order.
    pub fn iter(&self) -> impl Iterator<Item = &T> {
        self.indexed.iter().map(|(_, indexed)| &indexed.message).chain(self.line.iter().map(|(_, message)| message))
    }

    /// The oldest message that matches `pattern`.
    pub fn peek(&mut self, pattern: Pattern) -> Option<&T> {
        match self.find(pattern, |_| true)? {
            Found::FirstInLine => self.line.front().map(|(_, message)| message),
            Found::Indexed(id) => Some(&self.indexed[id].message),
        }
    }

    /// Removes the oldest message that matches `pattern`.
    #[inline]
    pub fn take(&mut self, pattern: Pattern) -> Option<T> {
        let found = self.find(pattern, |_| true)?;
        self.extract(found)
    }

    /// Removes the message that came with `envelope` and is `wanted`.
    pub fn remove(&mut self, envelope: Envelope, wanted: impl Fn(&T) -> bool) -> Option<T> {
        let found = self.find(envelope.pattern(0), wanted)?;
        self.extract(found)
    }

    #[inline]
    fn find(&mut self, pattern: Pattern, wanted: impl Fn(&T) -> bool) -> Option<Found> {
        if !self.indexed.is_empty() {
            self.use_class(pattern.class());
            if let Some((_, &id)) = self.index.list(pattern).find(|&(_, &id)| wanted(&self.indexed[id].message)) {
                return Some(Found::Indexed(id));
            }
        }
        while let Some((envelope, message)) =
            self.line.pop_front_if(|(envelope, message)| !(pattern.matches(*envelope) && wanted(message)))
        {
            self.use_class(pattern.class());
            self.numbered += 1;
            let id = self.indexed.insert(Indexed { envelope, number: self.numbered, entries: [0; _], message });
            for class in 0..Pattern::CLASSES {
                if self.classes[class] {
                    self.enter(id, class);
                }
            }
        }
        (!self.line.is_empty()).then_some(Found::FirstInLine)
    }

    fn use_class(&mut self, class: usize) {
        if !std::mem::replace(&mut self.classes[class], true) && !self.indexed.is_empty() {
            let mut all: Vec<_> = self.indexed.iter().map(|(id, indexed)| (indexed.number, id)).collect();
            all.sort_unstable();
            all.into_iter().for_each(|(_, id)| self.enter(id, class));
        }
    }

    fn enter(&mut self, id: usize, class: usize) {
        let indexed = &mut self.indexed[id];
        indexed.entries[class] = self.index.push(indexed.envelope.pattern(class), id);
    }

    #[inline]
    fn extract(&mut self, found: Found) -> Option<T> {
        self.len -= 1;
        let Found::Indexed(id) = found else { return self.line.pop_front().map(|(_, message)| message) };
        let Indexed { envelope, entries, message, .. } = self.indexed.remove(id);
        for class in (0..Pattern::CLASSES).filter(|&class| self.classes[class]) {
            self.index.remove(envelope.pattern(class), entries[class]);
        }
        if self.indexed.is_empty() {
            self.classes = [false; _];
            self.indexed.clear();
        }
        Some(message)
    }
}
