//! The receives that wait for a message.

use std::collections::VecDeque;

use super::buckets::Buckets;
use crate::protocol::{Envelope, Pattern};

pub struct Posted<T> {
    len: usize,
    line: VecDeque<(Pattern, T)>,
    /// With the number that settles which of several matching lists has the oldest receive.
    index: Buckets<(u64, T)>,
    indexed_of_class: [usize; Pattern::CLASSES],
    numbered: u64,
}

impl<T> Default for Posted<T> {
    fn default() -> Self {
        Posted { len: 0, line: VecDeque::new(), index: Buckets::default(), indexed_of_class: [0; _], numbered: 0 }
    }
}

impl<T> Posted<T> {
    #[inline(always)]
    pub fn len(&self) -> usize {
        self.len
    }

    #[inline(always)]
    pub fn push(&mut self, pattern: Pattern, receive: T) {
        self.len += 1;
        self.line.push_back((pattern, receive));
    }

    /// Removes the oldest receive that matches `envelope`.
    #[inline(always)]
    pub fn take(&mut self, envelope: Envelope) -> Option<T> {
        self.take_oldest(|pattern, _| pattern.matches(envelope))
            .or_else(|| if self.len == 0 { None } else { self.search(envelope) })
    }

    /// Removes the oldest receive of all, if it is `wanted`.
    #[inline(always)]
    pub fn take_oldest(&mut self, wanted: impl FnOnce(Pattern, &T) -> bool) -> Option<T> {
        if self.len != self.line.len() {
            return None;
        }
        let (_, receive) = self.line.pop_front_if(
            #[inline(always)]
            |(pattern, receive)| wanted(*pattern, receive),
        )?;
        self.len -= 1;
        Some(receive)
    }

    #[inline(never)]
    fn search(&mut self, envelope: Envelope) -> Option<T> {
        if self.indexed_of_class[1..] == [0; Pattern::CLASSES - 1] {
            let Some((_, receive)) = self.index.pop(envelope.pattern(0)) else {
                return self.pass_over(|pattern, _| pattern.matches(envelope));
            };
            (self.len, self.indexed_of_class[0]) = (self.len - 1, self.indexed_of_class[0] - 1);
            return Some(receive);
        }
        let mut oldest: Option<(u64, Pattern, u32)> = None;
        for class in (0..Pattern::CLASSES).filter(|&class| self.indexed_of_class[class] > 0) {
            let pattern = envelope.pattern(class);
            if let Some((id, &(number, _))) = self.index.list(pattern).next()
                && oldest.is_none_or(|(other, ..)| number < other)
            {
                oldest = Some((number, pattern, id));
            }
        }
        if let Some((_, pattern, id)) = oldest {
            return Some(self.unindex(pattern, id));
        }
        self.pass_over(|pattern, _| pattern.matches(envelope))
    }

    /// Removes the receive that was posted with `pattern` and is `wanted`.
    pub fn remove(&mut self, pattern: Pattern, wanted: impl Fn(&T) -> bool) -> Option<T> {
        let indexed = self.index.list(pattern).find(|(_, (_, receive))| wanted(receive)).map(|(id, _)| id);
        match indexed {
            Some(id) => Some(self.unindex(pattern, id)),
            None => self.pass_over(|_, receive| wanted(receive)),
        }
    }

    /// Removes the first receive in line that is `wanted`, and indexes those before it.
    fn pass_over(&mut self, wanted: impl Fn(Pattern, &T) -> bool) -> Option<T> {
        loop {
            let (pattern, receive) = self.line.pop_front()?;
            if wanted(pattern, &receive) {
                self.len -= 1;
                return Some(receive);
            }
            self.numbered += 1;
            self.indexed_of_class[pattern.class()] += 1;
            self.index.push(pattern, (self.numbered, receive));
        }
    }

    fn unindex(&mut self, pattern: Pattern, id: u32) -> T {
        self.len -= 1;
        self.indexed_of_class[pattern.class()] -= 1;
        self.index.remove(pattern, id).1
    }
}
