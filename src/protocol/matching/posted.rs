//! The receives that wait for a message.

use super::buckets::Buckets;
use super::line::Line;
use crate::protocol::{Envelope, Pattern};

pub struct Posted<T> {
    line: Line<(Pattern, T)>,
    indexed: usize,
    /// With the number that settles which of several matching lists has the oldest receive.
    index: Buckets<(u64, T)>,
    indexed_of_class: [usize; Pattern::CLASSES],
    numbered: u64,
}

impl<T> Default for Posted<T> {
    fn default() -> Self {
        Posted { line: Line::default(), indexed: 0, index: Buckets::default(), indexed_of_class: [0; _], numbered: 0 }
    }
}

impl<T> Posted<T> {
    #[inline(always)]
    pub fn len(&self) -> usize {
        self.line.len() + self.indexed
    }

    #[inline(always)]
    pub fn push(&mut self, pattern: Pattern, receive: T) {
        self.line.push((pattern, receive));
    }

    /// [`push`](Self::push) of what `make` gives, unless that needs more memory.
    #[inline(always)]
    pub fn push_within(&mut self, pattern: Pattern, make: impl FnOnce() -> Option<T>) -> Option<()> {
        self.line.push_within(
            #[inline(always)]
            || Some((pattern, make()?)),
        )
    }

    /// Removes the oldest receive that matches `envelope`.
    #[inline(always)]
    pub fn take(&mut self, envelope: Envelope) -> Option<T> {
        self.take_oldest(|pattern, _| pattern.matches(envelope))
            .or_else(|| if self.len() == 0 { None } else { self.search(envelope) })
    }

    /// Removes the oldest receive of all, if it is `wanted`.
    #[inline(always)]
    pub fn take_oldest(&mut self, wanted: impl FnOnce(Pattern, &T) -> bool) -> Option<T> {
        if self.indexed != 0 {
            return None;
        }
        let (_, receive) = self.line.pop_if(
            #[inline(always)]
            |(pattern, receive)| wanted(*pattern, receive),
        )?;
        Some(receive)
    }

    #[inline(always)]
    fn search(&mut self, envelope: Envelope) -> Option<T> {
        if self.indexed_of_class[1..] == [0; Pattern::CLASSES - 1] {
            let Some((_, receive)) = self.index.pop(envelope.pattern(0)) else {
                return self.pass_over(|pattern, _| pattern.matches(envelope));
            };
            (self.indexed, self.indexed_of_class[0]) = (self.indexed - 1, self.indexed_of_class[0] - 1);
            return Some(receive);
        }
        self.search_with_wildcards(envelope)
    }

    #[inline(never)]
    fn search_with_wildcards(&mut self, envelope: Envelope) -> Option<T> {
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
    #[inline(never)]
    fn pass_over(&mut self, wanted: impl Fn(Pattern, &T) -> bool) -> Option<T> {
        loop {
            let (pattern, receive) = self.line.pop_if(|_| true)?;
            if wanted(pattern, &receive) {
                return Some(receive);
            }
            self.numbered += 1;
            self.indexed += 1;
            self.indexed_of_class[pattern.class()] += 1;
            self.index.push(pattern, (self.numbered, receive));
        }
    }

    fn unindex(&mut self, pattern: Pattern, id: u32) -> T {
        self.indexed -= 1;
        self.indexed_of_class[pattern.class()] -= 1;
        self.index.remove(pattern, id).1
    }
}
