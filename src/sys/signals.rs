//! Keeps the program's signals away from our threads, and its handlers away from the libraries that we load.

use std::mem::MaybeUninit;
use std::ptr;
use std::thread::{Builder, JoinHandle, Scope};

use super::thread_sanitizer;
use crate::base::error::Result;
use crate::error;

/// Starts a thread that takes no signals.
pub fn spawn(name: &str, work: impl FnOnce() + Send + 'static) -> Result<JoinHandle<()>> {
    while_blocked(|| Builder::new().name(name.into()).spawn(|| thread_sanitizer::hide(work)))
        .map_err(|cause| error!(Other, "cannot start a thread: {cause}"))
}

/// The same, for one that ends with its `scope`.
pub fn spawn_scoped<'a>(scope: &'a Scope<'a, '_>, name: &str, work: impl FnOnce() + Send + 'a) -> Result<()> {
    while_blocked(|| Builder::new().name(name.into()).spawn_scoped(scope, || thread_sanitizer::hide(work)))
        .map(drop)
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

/// Keeps `signal` from ending this process, and leaves alone a handler that the program has.
pub fn ignore_unless_caught(signal: libc::c_int) {
    // SAFETY: all zeroes is a valid action, the first call only asks, and ignoring a signal runs no code.
    unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        if libc::sigaction(signal, ptr::null(), &mut action) == 0 && action.sa_sigaction == libc::SIG_DFL {
            libc::signal(signal, libc::SIG_IGN);
        }
    }
}

/// Runs `work` with all signals blocked, which a thread that it starts inherits.
pub fn while_blocked<T>(work: impl FnOnce() -> T) -> T {
    let before = Mask::all().apply();
    let outcome = work();
    before.apply();
    outcome
}

/// The signals that a thread blocks.
pub struct Mask(libc::sigset_t);

impl Mask {
    /// This thread's.
    pub fn current() -> Mask {
        Mask::exchange(None)
    }

    pub fn all() -> Mask {
        let mut all = MaybeUninit::zeroed();
        // SAFETY: a set is plain integers, and this fills it.
        unsafe {
            libc::sigfillset(all.as_mut_ptr());
            Mask(all.assume_init())
        }
    }

    /// Makes it this thread's, and returns the one before.
    pub fn apply(&self) -> Mask {
        Mask::exchange(Some(&self.0))
    }

    fn exchange(new: Option<&libc::sigset_t>) -> Mask {
        let mut old = MaybeUninit::zeroed();
        // SAFETY: a set is plain integers, and null leaves the mask as it is.
        unsafe {
            libc::pthread_sigmask(libc::SIG_SETMASK, new.map_or(ptr::null(), ptr::from_ref), old.as_mut_ptr());
            Mask(old.assume_init())
        }
    }
}
