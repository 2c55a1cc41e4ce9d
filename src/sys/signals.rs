//! Keeps the program's signals away from our threads, and its handlers away from the libraries that we load.

use std::mem::MaybeUninit;
use std::ptr;
use std::thread::{Builder, JoinHandle};

use crate::error;
use crate::error::Result;

/// Starts a thread that takes no signals.
pub fn spawn(name: &str, work: impl FnOnce() + Send + 'static) -> Result<JoinHandle<()>> {
    while_blocked(|| Builder::new().name(name.into()).spawn(work))
        .map_err(|cause| error!(Other, "cannot start a thread: {cause}"))
}

/// Runs `load`, and undoes what it does to the handlers of signals and to this thread's stack for them.
pub fn keeping_handlers<T>(load: impl FnOnce() -> T) -> T {
    let action = |signal| {
        let mut action = MaybeUninit::uninit();
        // SAFETY: a successful call fills `action`.
        unsafe { (libc::sigaction(signal, ptr::null(), action.as_mut_ptr()) == 0).then(|| action.assume_init()) }
    };
    let before: Vec<_> = (1..=libc::SIGRTMAX()).filter_map(|signal| Some((signal, action(signal)?))).collect();
    let mut stack = MaybeUninit::uninit();
    // SAFETY: this only asks, which cannot fail, and fills `stack`.
    unsafe { libc::sigaltstack(ptr::null(), stack.as_mut_ptr()) };
    let loaded = load();
    for (signal, old) in before {
        if action(signal).is_some_and(|new| new.sa_sigaction != old.sa_sigaction) {
            // SAFETY: this is the action that the program had.
            unsafe { libc::sigaction(signal, &old, ptr::null_mut()) };
        }
    }
    // SAFETY: this is the stack that the thread had, or none.
    unsafe { libc::sigaltstack(stack.as_ptr(), ptr::null_mut()) };
    loaded
}

/// Runs `spawn` with all signals blocked, which a thread that it starts inherits.
pub fn while_blocked<T>(spawn: impl FnOnce() -> T) -> T {
    let (mut all, mut before) = (MaybeUninit::uninit(), MaybeUninit::uninit());
    // SAFETY: the first call fills `all`, and the second fills `before`.
    unsafe {
        libc::sigfillset(all.as_mut_ptr());
        libc::pthread_sigmask(libc::SIG_SETMASK, all.as_ptr(), before.as_mut_ptr());
    }
    let spawned = spawn();
    // SAFETY: `before` was filled above.
    unsafe { libc::pthread_sigmask(libc::SIG_SETMASK, before.as_ptr(), ptr::null_mut()) };
    spawned
}
