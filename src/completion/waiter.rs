//! Whom the completion of a request wakes: a thread that sleeps, or a task.

use std::ptr;
use std::task::{RawWaker, RawWakerVTable, Waker};

/// Why a waiter is woken.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Cause {
    /// What it waits for may have happened: a request is complete, or a future has used its [`Waker`].
    Event,
    /// A future has asked to be [polled again](poll_again).
    Polling,
}

/// A waiter is never freed, only reused, so a completer may wake one however late it is. At worst that is spurious.
pub struct Waiter(Box<dyn Fn(Cause) + Send + Sync>);

static WAKER: RawWakerVTable = RawWakerVTable::new(|data| RawWaker::new(data, &WAKER), wake, wake, |_| ());

/// # Safety
/// `data` is that of a waker from [`Waiter::waker`].
unsafe fn wake(data: *const ()) {
    // SAFETY: such a waker holds a `&'static Waiter`.
    unsafe { &*data.cast::<Waiter>() }.wake(Cause::Event);
}

impl Waiter {
    /// `wake` may be called under a worker's lock, so it only records.
    pub fn new(wake: impl Fn(Cause) + Send + Sync + 'static) -> &'static Waiter {
        Box::leak(Box::new(Waiter(Box::new(wake))))
    }

    /// The waiter of a thread, which polls what it waits for whenever it is awake.
    pub fn of_thread(wake: impl Fn() + Send + Sync + 'static) -> &'static Waiter {
        Waiter::new(move |cause| {
            if cause == Cause::Event {
                wake();
            }
        })
    }

    pub fn wake(&self, cause: Cause) {
        (self.0)(cause);
    }

    pub fn waker(&'static self) -> Waker {
        // SAFETY: the data lives for ever and is `Sync`, so the table's functions may be called at any time and anywhere.
        unsafe { Waker::new(ptr::from_ref(self).cast(), &WAKER) }
    }

    /// The waiter that `waker` was made from, if it was.
    #[inline]
    pub fn of(waker: &Waker) -> Option<&'static Waiter> {
        // SAFETY: only `waker` pairs this table with data.
        ptr::eq(waker.vtable(), &WAKER).then(|| unsafe { &*waker.data().cast::<Waiter>() })
    }
}

/// Has a future that no event will wake polled at the next sweep. Unlike waking itself, that lets its thread sleep, so
/// whoever changes what the future watches must wake the process.
#[inline]
pub fn poll_again(waker: &Waker) {
    Waiter::of(waker).map_or_else(|| waker.wake_by_ref(), |waiter| waiter.wake(Cause::Polling));
}
