//! Has a function run before a signal ends the process. Signals that the program handles or ignores are left alone.

use std::ffi::c_int;
use std::sync::OnceLock;
use std::{mem, ptr};

/// Those by which a launcher, a batch system or a user ends a job.
const FROM_OUTSIDE: [(c_int, &str); 4] =
    [(libc::SIGTERM, "SIGTERM"), (libc::SIGINT, "SIGINT"), (libc::SIGHUP, "SIGHUP"), (libc::SIGXCPU, "SIGXCPU")];
pub const CRASHES: [(c_int, &str); 5] = [
    (libc::SIGABRT, "SIGABRT"),
    (libc::SIGSEGV, "SIGSEGV"),
    (libc::SIGBUS, "SIGBUS"),
    (libc::SIGFPE, "SIGFPE"),
    (libc::SIGILL, "SIGILL"),
];

static HOOK: OnceLock<fn(Signal)> = OnceLock::new();

#[derive(Clone, Copy)]
pub struct Signal {
    pub name: &'static str,
    pub is_crash: bool,
}

fn all() -> impl Iterator<Item = (c_int, Signal)> {
    let signal = |is_crash| move |(number, name)| (number, Signal { name, is_crash });
    FROM_OUTSIDE.map(signal(false)).into_iter().chain(CRASHES.map(signal(true)))
}

/// Replaces the handler of `signal` if it is `old`, and returns whether it was.
fn replace(signal: c_int, old: libc::sighandler_t, new: libc::sighandler_t) -> bool {
    // SAFETY: zeroes are a valid action, and `new` is the default one or `handle`. The library is never unloaded.
    unsafe {
        let mut action: libc::sigaction = mem::zeroed();
        if libc::sigaction(signal, ptr::null(), &mut action) != 0 || action.sa_sigaction != old {
            return false;
        }
        (action.sa_sigaction, action.sa_flags) = (new, libc::SA_ONSTACK | libc::SA_RESTART);
        libc::sigaction(signal, &action, ptr::null_mut()) == 0
    }
}

fn ours() -> libc::sighandler_t {
    handle as extern "C" fn(c_int) as libc::sighandler_t
}

extern "C" fn handle(number: c_int) {
    // A later handler may call the one that it has replaced, and does not expect that to end the process.
    if replace(number, ours(), ours()) {
        HOOK.get().zip(all().find(|&(known, _)| known == number)).inspect(|(hook, (_, signal))| hook(*signal));
        replace(number, ours(), libc::SIG_DFL);
    }
    if replace(number, libc::SIG_DFL, libc::SIG_DFL) {
        // SAFETY: this has no preconditions. The signal is blocked until the handler returns.
        unsafe { libc::raise(number) };
    }
}

/// `hook` runs in a signal handler, also in forked children, so it may neither allocate nor lock.
pub fn intercept(hook: fn(Signal)) {
    HOOK.get_or_init(|| hook);
    all().for_each(|(number, _)| _ = replace(number, libc::SIG_DFL, ours()));
}

pub fn release() {
    all().for_each(|(number, _)| _ = replace(number, ours(), libc::SIG_DFL));
}
