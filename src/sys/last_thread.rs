//! Ends the process when the program's last thread has ended, as after `pthread_exit` in `main`.
//!
//! The C library does that only when no thread at all is left, and ours, the network's and PMIx's do not end by themselves.
//! The program is alive for as long as the thread that started MPI is. If that one ends first, a monitor thread looks
//! for the program's other threads at intervals.

use std::ffi::c_void;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU32};
use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};
use std::thread::{self, JoinHandle};
use std::time::Duration;
use std::{process, ptr};

use super::{signals, threads};

const INTERVAL: Duration = Duration::from_millis(100);

/// The process that is watched, which a forked child is not.
static PROCESS: AtomicU32 = AtomicU32::new(0);
/// The monitor runs for as long as its handle is here.
static MONITOR: Mutex<Option<JoinHandle<()>>> = Mutex::new(None);
static STOPPED: Condvar = Condvar::new();

static KEY: AtomicU32 = AtomicU32::new(0);
static KEEPS_MAIN_THREAD: AtomicBool = AtomicBool::new(false);
/// The values of the key. Its destructor runs again if it sets one, after those of the program's keys.
const FIRST_ROUND: usize = 1;
const SECOND_ROUND: usize = 2;

/// Call this once, on the thread that starts MPI.
pub fn watch() {
    PROCESS.store(process::id(), Relaxed);
    let mut key = 0;
    // The destructor of a `thread_local!` would not do: for the main thread it runs in `exit`, not in `pthread_exit`.
    // SAFETY: the library is never unloaded, so the destructor stays.
    if unsafe { libc::pthread_key_create(&mut key, Some(thread_ends)) } == 0 {
        KEY.store(key, Relaxed);
        set_key(FIRST_ROUND);
    }
}

/// For a library that needs the main thread: if that thread has started MPI, it will outlast its `pthread_exit`.
pub fn keep_main_thread() {
    KEEPS_MAIN_THREAD.store(true, Relaxed);
}

fn set_key(round: usize) {
    // SAFETY: the key exists, and its value is never dereferenced.
    unsafe { libc::pthread_setspecific(KEY.load(Relaxed), ptr::without_provenance(round)) };
}

/// Ends the monitor, since leak checkers report a thread that outlives `exit`.
pub fn stop() {
    // A process that never started MPI makes no system call here.
    let started = PROCESS.load(Relaxed);
    if started != 0 && started == process::id() {
        let monitor = monitor().take();
        STOPPED.notify_one();
        monitor.map(JoinHandle::join);
    }
}

fn monitor() -> MutexGuard<'static, Option<JoinHandle<()>>> {
    MONITOR.lock().unwrap_or_else(PoisonError::into_inner)
}

extern "C" fn thread_ends(round: *mut c_void) {
    if round.addr() == FIRST_ROUND {
        return set_key(SECOND_ROUND);
    }
    if PROCESS.load(Relaxed) != process::id() || !threads::any_is_ours() {
        return;
    }
    let (name, mask) = (rustix::thread::name().unwrap_or_default(), signals::Mask::current());
    let exit = move || {
        // The program's exit handlers run on this thread, so it becomes one of the program's.
        let _only_a_label = rustix::thread::set_name(&name);
        mask.apply();
        // SAFETY: no other thread of the program is left to call it too.
        unsafe { libc::exit(0) }
    };
    if rustix::thread::gettid() == rustix::process::getpid() && KEEPS_MAIN_THREAD.load(Relaxed) {
        // The main thread stays, as the monitor.
        signals::Mask::all().apply();
        threads::adopting(|| {
            while !program_has_ended() {
                thread::sleep(INTERVAL)
            }
        });
        exit()
    } else {
        let mut monitor = monitor();
        *monitor = signals::spawn("volley/monitor", move || {
            if await_end_of_program() {
                exit()
            }
        })
        .ok();
    }
}

fn program_has_ended() -> bool {
    threads::count_programs() == Some(0)
}

/// Returns false if the monitor is stopped first.
fn await_end_of_program() -> bool {
    let mut monitor = monitor();
    while monitor.is_some() && !program_has_ended() {
        monitor = STOPPED.wait_timeout(monitor, INTERVAL).unwrap_or_else(PoisonError::into_inner).0;
    }
    monitor.take().is_some()
}
