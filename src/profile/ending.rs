//! Saves the profile of a job that ends early: by an abort, a time limit or a signal.
//!
//! The thread that notices may be in a signal handler or hold any lock. So it only wakes the profile's own thread, and
//! waits for that. The first such thread of a node writes for all its ranks, and the others wait for it, since a launcher
//! kills the whole job once one rank has gone. Until then the thread reads the use of the CPUs.

use std::sync::OnceLock;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Release};
use std::sync::atomic::{AtomicBool, AtomicU32};
use std::thread::{self, JoinHandle, Thread};
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use super::cpu_use::CpuUse;
use super::output::{self, Others};
use super::run::{self, Run};
use super::snapshot;
use crate::base::call::Ending;
use crate::base::error::Result;
use crate::sys::{fatal_signals, inherited, signals};

/// The end of the job is put off for so long at most.
const PATIENCE: Duration = Duration::from_secs(20);
/// The bounds of the time between two readings of the CPUs' use, which grows with the job's age.
const INTERVALS: [Duration; 2] = [Duration::from_millis(20), Duration::from_secs(1)];

/// The states of the node's word. It begins as 0.
const WRITING: u64 = 1;
const WRITTEN: u64 = 2;

/// The id of the process while its thread runs. A forked child's differs.
static WATCHED: AtomicU32 = AtomicU32::new(0);
static THREAD: OnceLock<Thread> = OnceLock::new();
static HANDLE: Mutex<Option<JoinHandle<()>>> = Mutex::new(None);
static CPU_USE: Mutex<Option<CpuUse>> = Mutex::new(None);
/// The first to claim this says why the job ends.
static IS_ENDING: AtomicBool = AtomicBool::new(false);
static ENDING: OnceLock<Ending> = OnceLock::new();

pub fn watch(run: &'static Run) -> Result<()> {
    let cpu_use = CpuUse::start();
    let began = cpu_use.began();
    *CPU_USE.lock() = Some(cpu_use);
    WATCHED.store(std::process::id(), Release);
    let handle = signals::spawn("volley/profile", move || {
        while WATCHED.load(Acquire) != 0 {
            if let Some(&ending) = ENDING.get() {
                return once_on_node(run, || write(run, ending));
            }
            thread::park_timeout((began.elapsed() / 8).clamp(INTERVALS[0], INTERVALS[1]));
            look_at_cpus();
        }
    })?;
    THREAD.get_or_init(|| handle.thread().clone());
    *HANDLE.lock() = Some(handle);
    fatal_signals::intercept(|signal| write_before(Ending::Signal { name: signal.name, is_crash: signal.is_crash }));
    Ok(())
}

pub fn look_at_cpus() {
    CPU_USE.lock().iter_mut().zip(run::get()).for_each(|(cpu_use, run)| cpu_use.update(run.records));
}

pub fn stop_watching() {
    fatal_signals::release();
    WATCHED.store(0, Release);
    THREAD.get().inspect(|thread| thread.unpark());
    HANDLE.lock().take().map(JoinHandle::join);
}

/// Returns once the node's profile is written. It neither allocates nor locks.
pub fn write_before(ending: Ending) {
    let is_watched = || WATCHED.load(Acquire) == std::process::id();
    let Some((run, thread)) = run::get().zip(THREAD.get()).filter(|_| is_watched()) else { return };
    if !IS_ENDING.swap(true, AcqRel) {
        ENDING.get_or_init(|| ending);
        thread.unpark();
    }
    let asked = Instant::now();
    while run.node.status.profile_of_node().load(Acquire) != WRITTEN && is_watched() && asked.elapsed() < PATIENCE {
        thread::sleep(Duration::from_millis(10));
    }
}

/// Runs `write`, unless a process of this node has already begun to write a profile.
pub fn once_on_node(run: &Run, write: impl FnOnce()) {
    let progress = run.node.status.profile_of_node();
    if progress.compare_exchange(0, WRITING, AcqRel, Acquire).is_ok() {
        write();
        progress.store(WRITTEN, Release);
    }
}

fn write(run: &Run, ending: Ending) {
    let me = run.job.me;
    let (why, others) = match ending {
        Ending::Abort { status } => (format!("{me} ended it with status {status}"), Others::Maybe),
        Ending::TimeOut => ("it timed out".into(), Others::Too),
        Ending::Signal { name, is_crash: true } => (format!("{me} got {name}"), Others::Maybe),
        Ending::Signal { name, .. } => (format!("it was ended by {name}"), Others::Too),
    };
    let mut profile =
        snapshot::of_ranks(run, 0..run.node.processes().len(), run.clock.scale(), run.clock.counter.read());
    profile.stopped = Some(why);
    output::deliver(run, profile, others);
    inherited::wait_for_reader();
}
