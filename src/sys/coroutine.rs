//! What stands in for the kernel in a simulated job: each process is a coroutine, which suspends where it would yield or
//! sleep, and time is a number that the scheduler advances.

use std::cell::Cell;
use std::ptr::NonNull;
use std::sync::LazyLock;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use corosensei::stack::DefaultStack;
use corosensei::{CoroutineResult, Yielder};

const STACK: usize = 2 << 20;

thread_local! {
    /// Only in a thread that runs a simulated job.
    pub static TIME: Cell<Option<Duration>> = const { Cell::new(None) };
    static RUNNING: Cell<Option<NonNull<Yielder<(), Suspension>>>> = const { Cell::new(None) };
}

pub enum Suspension {
    Yield,
    Sleep { futex: Futex, limit: Option<Duration> },
}

/// The word on which a suspended process sleeps, and the value that keeps it asleep.
pub struct Futex(NonNull<AtomicU32>, u32);

impl Futex {
    pub fn has_changed(&self) -> bool {
        // SAFETY: the sleeping coroutine borrows the word, and a coroutine's stack is never unwound or freed early.
        unsafe { self.0.as_ref() }.load(Relaxed) != self.1
    }
}

pub struct Coroutine(Option<corosensei::Coroutine<(), Suspension, ()>>);

impl Coroutine {
    pub fn new(body: impl FnOnce() + 'static) -> Coroutine {
        let stack = DefaultStack::new(STACK).expect("there is room for a stack");
        Coroutine(Some(corosensei::Coroutine::with_stack(stack, |yielder, ()| {
            RUNNING.set(Some(yielder.into()));
            body();
            RUNNING.set(None);
        })))
    }

    /// `None` once the body has returned.
    pub fn resume(&mut self) -> Option<Suspension> {
        match self.0.as_mut()?.resume(()) {
            CoroutineResult::Yield(suspension) => Some(suspension),
            CoroutineResult::Return(()) => None,
        }
    }
}

/// A process that is killed runs no destructors.
impl Drop for Coroutine {
    fn drop(&mut self) {
        std::mem::forget(self.0.take_if(|coroutine| !coroutine.done()));
    }
}

pub fn now() -> Option<Instant> {
    static START: LazyLock<Instant> = LazyLock::new(Instant::now);
    TIME.get().map(|time| *START + time)
}

/// Each of these returns false, at once, outside a simulated process.
pub fn yield_now() -> bool {
    suspend(Suspension::Yield)
}

pub fn sleep(word: &AtomicU32, expected: u32, limit: Option<Duration>) -> bool {
    suspend(Suspension::Sleep { futex: Futex(word.into(), expected), limit })
}

fn suspend(suspension: Suspension) -> bool {
    let Some(yielder) = RUNNING.take() else { return false };
    // SAFETY: it is set only while the coroutine on whose stack the yielder lies is the one that runs.
    unsafe { yielder.as_ref() }.suspend(suspension);
    RUNNING.set(Some(yielder));
    true
}
