//! A worker's lock: one swap and one store, or nothing where only one thread can be in the library.
//!
//! It is held for short stretches that never wait for a message, so a thread that wants it spins and yields. Threads
//! that merely poll stand back for it.

use std::cell::UnsafeCell;
use std::ops::{Deref, DerefMut};
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicU32};

const SPINS_PER_YIELD: u32 = 64;

/// The alignment keeps neighbours apart, and makes the offset of one in an array a shift.
#[repr(C, align(1024))]
pub struct Lock<T> {
    held: AtomicBool,
    /// How many threads wait in `lock`.
    wanted: AtomicU32,
    value: UnsafeCell<T>,
}

// SAFETY: the value is reached only through a guard. Callers pass `concurrent = false` only where the program has
// promised, by its thread level, that its threads call the library one at a time.
unsafe impl<T: Send> Sync for Lock<T> {}

impl<T> Lock<T> {
    pub fn new(value: T) -> Self {
        Lock { held: AtomicBool::new(false), wanted: AtomicU32::new(0), value: UnsafeCell::new(value) }
    }

    #[inline(always)]
    pub fn lock(&self, concurrent: bool) -> Guard<'_, T> {
        if concurrent && self.held.swap(true, Acquire) {
            self.contend();
        }
        Guard(self)
    }

    #[inline(always)]
    pub fn try_lock(&self, concurrent: bool) -> Option<Guard<'_, T>> {
        if concurrent && (self.wanted.load(Relaxed) != 0 || !self.try_acquire()) { None } else { Some(Guard(self)) }
    }

    #[inline(always)]
    fn try_acquire(&self) -> bool {
        !self.held.load(Relaxed) && !self.held.swap(true, Acquire)
    }

    #[cold]
    fn contend(&self) {
        loop {
            // A thread that yields withdraws, or pollers would stand back for one that has no core.
            self.wanted.fetch_add(1, Relaxed);
            let acquired = (0..SPINS_PER_YIELD).any(|_| {
                std::hint::spin_loop();
                self.try_acquire()
            });
            self.wanted.fetch_sub(1, Relaxed);
            if acquired {
                return;
            }
            std::thread::yield_now();
        }
    }
}

pub struct Guard<'a, T>(&'a Lock<T>);

impl<T> Deref for Guard<'_, T> {
    type Target = T;

    #[inline(always)]
    fn deref(&self) -> &T {
        // SAFETY: this is the lock's only guard.
        unsafe { &*self.0.value.get() }
    }
}

impl<T> DerefMut for Guard<'_, T> {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut T {
        // SAFETY: this is the lock's only guard.
        unsafe { &mut *self.0.value.get() }
    }
}

impl<T> Drop for Guard<'_, T> {
    #[inline(always)]
    fn drop(&mut self) {
        self.0.held.store(false, Release);
    }
}
