//! A request's state in one atomic word: free, pending, complete, abandoned, or pending with the bell of its waiter.
//!
//! Completing is one swap. A waiter that spins only loads, and one that goes to sleep adds one compare-and-swap. Bells
//! are never freed, so a completer may ring one however late it is.

use std::ptr::{self, without_provenance_mut};
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};

use crate::sys::bell::Bell;
use crate::sys::sync::AtomicPtr;

const FREE: *mut Bell = without_provenance_mut(0);
const PENDING: *mut Bell = without_provenance_mut(1);
pub const COMPLETE: *mut Bell = without_provenance_mut(2);
/// Still pending, but its owner has let go, so the completer frees it.
const ABANDONED: *mut Bell = without_provenance_mut(3);

pub struct Word(AtomicPtr<Bell>);

/// Who is to free a record after one side has finished with it.
#[derive(Debug, PartialEq, Eq)]
pub enum Last {
    Me,
    TheOther,
}

impl Word {
    pub fn free() -> Self {
        Word(AtomicPtr::new(FREE))
    }

    pub const fn of(state: AtomicPtr<Bell>) -> Self {
        Word(state)
    }

    /// Pairs with [`release`](Self::release).
    #[inline(always)]
    pub fn is_free(&self) -> bool {
        self.0.load(Acquire) == FREE
    }

    #[inline(always)]
    pub fn begin(&self) {
        self.0.store(PENDING, Relaxed);
    }

    /// Pairs with [`complete`](Self::complete).
    #[inline(always)]
    pub fn is_complete(&self) -> bool {
        self.0.load(Acquire) == COMPLETE
    }

    /// Publishes the result and wakes the waiter. Without `concurrent`, no other thread may be using the word.
    #[inline(always)]
    pub fn complete(&self, concurrent: bool) -> Last {
        let before = if concurrent {
            self.0.swap(COMPLETE, AcqRel)
        } else {
            let before = self.0.load(Relaxed);
            self.0.store(COMPLETE, Release);
            before
        };
        if before == PENDING {
            return Last::TheOther;
        }
        if before == ABANDONED {
            return Last::Me;
        }
        // SAFETY: a word that is about to complete holds nothing else but a `&'static Bell` from `watch`.
        unsafe { &*before }.ring();
        Last::TheOther
    }

    /// Has completion ring `bell`, which the caller arms first if it means to sleep. Returns whether it is still pending.
    pub fn watch(&self, bell: &'static Bell) -> bool {
        let bell = ptr::from_ref(bell).cast_mut();
        let before = self.0.load(Acquire);
        before != COMPLETE
            && (before == bell || self.0.compare_exchange(before, bell, AcqRel, Acquire) != Err(COMPLETE))
    }

    /// Whether it is pending, and its owner has let go.
    pub fn is_abandoned(&self) -> bool {
        self.0.load(Acquire) == ABANDONED
    }

    /// Gives up the waiting side.
    #[inline(always)]
    pub fn abandon(&self) -> Last {
        if self.is_complete() || self.0.swap(ABANDONED, AcqRel) == COMPLETE { Last::Me } else { Last::TheOther }
    }

    #[inline(always)]
    pub fn release(&self) {
        self.0.store(FREE, Release);
    }
}
