//! The sleep and wake handshake, in one word that may lie in shared memory.
//!
//! A sleeper arms the bell, looks once more for what it awaits, and sleeps. A waker stores what is awaited, and rings.
//! Each side stores and then loads, so each needs a full fence: then the sleeper sees the store, or the waker sees the
//! armed bell. Ringing changes the word's count, so a ticket from before the ring never sleeps.

use std::sync::atomic::Ordering::{Relaxed, Release, SeqCst};
use std::time::Duration;

use crate::sys::sync::{AtomicU32, fence, futex_wait, futex_wake};

const ARMED: u32 = 1;
/// Set where sleepers do not fence on the wakers' behalf with `membarrier`.
const WAKERS_FENCE: u32 = 2;
const ONE_RING: u32 = 4;

/// All zeroes is a bell that nobody has armed.
#[derive(Default)]
#[repr(C)]
pub struct Bell(AtomicU32);

/// The state of a bell when it was armed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Ticket(u32);

impl Ticket {
    pub fn to_bits(self) -> u32 {
        self.0
    }
}

impl Bell {
    pub fn arm(&self) -> Ticket {
        let ticket = Ticket(self.0.fetch_or(ARMED, SeqCst) | ARMED);
        fence(SeqCst);
        ticket
    }

    /// The ticket that holds now, unless the bell has rung since it was last armed.
    pub fn armed(&self) -> Option<Ticket> {
        Some(Ticket(self.0.load(SeqCst))).filter(|ticket| ticket.0 & ARMED != 0)
    }

    /// Sleeps unless the bell has rung since `ticket` was taken. It may return early.
    pub fn sleep(&self, ticket: Ticket, limit: Option<Duration>) {
        futex_wait(&self.0, ticket.0, limit);
    }

    /// Wakes whoever sleeps here. All that the caller has stored is visible to them.
    #[inline(never)]
    pub fn ring(&self) {
        fence(SeqCst);
        let disarm = |word: u32| (word & ARMED != 0).then(|| (word & !ARMED).wrapping_add(ONE_RING));
        if self.0.fetch_update(Release, Relaxed, disarm).is_ok() {
            futex_wake(&self.0);
        }
    }

    /// [`ring`](Self::ring) at the price of one load, for a bell whose sleepers run a `membarrier` after arming it, or
    /// that has [`require_fence`](Self::require_fence).
    #[inline(always)]
    pub fn tap(&self) {
        std::sync::atomic::compiler_fence(SeqCst);
        if self.0.load(Relaxed) & (ARMED | WAKERS_FENCE) != 0 {
            self.ring();
        }
    }

    /// Makes every [`tap`](Self::tap) a full ring.
    pub fn require_fence(&self) {
        self.0.fetch_or(WAKERS_FENCE, SeqCst);
    }
}
