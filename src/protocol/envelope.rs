//! What a message is addressed with, and what a receive asks for. Both are two words, as they travel and compare.

use crate::completion::{Awaited, Status};

const ANY_SOURCE: u64 = (u32::MAX as u64) << 32;
const ANY_TAG: u64 = u32::MAX as u64;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Envelope {
    pub context: u64,
    /// The source's rank above the tag.
    pub label: u64,
}

impl Envelope {
    #[inline(always)]
    pub fn new(context: u64, source: i32, tag: i32) -> Self {
        Envelope { context, label: (source as u32 as u64) << 32 | tag as u32 as u64 }
    }

    #[inline(always)]
    pub fn source(self) -> i32 {
        (self.label >> 32) as i32
    }

    #[inline(always)]
    pub fn tag(self) -> i32 {
        self.label as i32
    }

    #[inline(always)]
    pub fn status(self, bytes: usize) -> Status {
        Status { source: self.source(), tag: self.tag(), bytes, cancelled: false }
    }

    /// The one pattern of the given [class](Pattern::class) that matches this envelope.
    #[inline(always)]
    pub fn pattern(self, class: usize) -> Pattern {
        Pattern(Envelope { label: self.label | [0, ANY_TAG, ANY_SOURCE, ANY_SOURCE | ANY_TAG][class], ..self })
    }
}

/// An envelope whose source or tag may be [`Status::ANY`], which is all ones.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Pattern(Envelope);

impl Pattern {
    pub const CLASSES: usize = 4;

    #[inline(always)]
    pub fn new(context: u64, source: i32, tag: i32) -> Self {
        Pattern(Envelope::new(context, source, tag))
    }

    #[inline(always)]
    pub fn context(self) -> u64 {
        self.0.context
    }

    /// Which fields are wildcards: bit 0 for the tag, bit 1 for the source.
    #[inline(always)]
    pub fn class(self) -> usize {
        usize::from(self.0.tag() < 0) | usize::from(self.0.source() < 0) << 1
    }

    #[inline(always)]
    pub fn matches(self, envelope: Envelope) -> bool {
        self.0.context == envelope.context && (self.0.label == envelope.label || envelope.pattern(self.class()) == self)
    }

    #[inline(always)]
    pub fn awaited(self) -> Awaited {
        Awaited::Receive { source: self.0.source(), tag: self.0.tag() }
    }
}
