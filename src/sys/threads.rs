//! Tells the program's threads from those that only serve the library.

use std::collections::HashMap;
use std::ffi::CStr;
use std::fs;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use rustix::thread::Pid;

use super::cores;

/// How the names of our threads begin, which that of no program can. A new thread gets the name of the one that starts it.
const OURS: &CStr = c"volley/";

/// Runs `start`, during which libraries such as PMIx may start threads, so that those count as ours.
pub fn adopting<T>(start: impl FnOnce() -> T) -> T {
    let name = rustix::thread::name().ok().filter(|_| rustix::thread::set_name(OURS).is_ok());
    let started = start();
    name.inspect(|name| _ = rustix::thread::set_name(name));
    started
}

/// Runs `start`, during which a library starts threads that it gives names of its own, so that those count as ours too.
pub fn adopting_named<T>(names: &[&str], start: impl FnOnce() -> T) -> T {
    let named = || {
        let files =
            fs::read_dir("/proc/self/task").into_iter().flatten().flatten().map(|task| task.path().join("comm"));
        Vec::from_iter(files.filter(|file| fs::read_to_string(file).is_ok_and(|name| names.contains(&name.trim_end()))))
    };
    let (before, started) = (named(), start());
    for file in named().into_iter().filter(|file| !before.contains(file)) {
        let _else_it_stays_the_programs = fs::write(file, [OURS.to_bytes(), b"network"].concat());
    }
    started
}

/// The number of this process's threads that are the program's and have not ended, if the kernel tells.
pub fn count_programs() -> Option<usize> {
    let tasks = tasks()?.collect::<Option<Vec<_>>>()?;
    // The listing can miss a thread that starts while another ends. The total is read in one step.
    let status = fs::read("/proc/self/status").ok()?;
    let status = String::from_utf8_lossy(&status);
    let total: usize = status.lines().find_map(|line| line.strip_prefix("Threads:"))?.trim().parse().ok()?;
    (total == tasks.len()).then(|| tasks.iter().filter(|task| !task.is_ours && !task.has_ended).count())
}

/// Whether some thread of this process only serves the library.
pub fn any_is_ours() -> bool {
    tasks().into_iter().flatten().flatten().any(|task| task.is_ours)
}

/// What the scheduler has done with a thread.
#[derive(Clone, Copy)]
pub struct Scheduling {
    /// The nanoseconds for which it has run, and for which it has been ready to run but has had no core.
    pub ran: u64,
    pub delayed: u64,
    pub cpus: [u64; cores::MASK_WORDS],
}

/// That of each of the program's threads, by its id, if the kernel tells.
pub fn scheduling() -> HashMap<u32, Scheduling> {
    let of = |task: Task| {
        let counts = fs::read_to_string(format!("/proc/self/task/{}/schedstat", task.id)).ok()?;
        let mut counts = counts.split_whitespace().map(|count| count.parse().ok());
        let cpus = cores::allowed_to(Pid::from_raw(task.id as i32));
        Some((task.id, Scheduling { ran: counts.next()??, delayed: counts.next()??, cpus }))
    };
    tasks().into_iter().flatten().flatten().filter(|task| !task.is_ours).filter_map(of).collect()
}

struct Task {
    id: u32,
    is_ours: bool,
    /// After `pthread_exit`, the main thread stays as a zombie until the process ends.
    has_ended: bool,
}

/// This process's threads. One that ends meanwhile is `None`.
fn tasks() -> Option<impl Iterator<Item = Option<Task>>> {
    let describe = |task: fs::DirEntry| {
        // It reads "id (name) state ...", and the name may hold any byte.
        let stat = fs::read(task.path().join("stat")).ok()?;
        let (open, close) = (stat.iter().position(|&byte| byte == b'(')?, stat.iter().rposition(|&byte| byte == b')')?);
        Some(Task {
            id: task.file_name().to_str()?.parse().ok()?,
            is_ours: stat[open + 1..].starts_with(OURS.to_bytes()),
            has_ended: stat[close..].starts_with(b") Z"),
        })
    };
    Some(fs::read_dir("/proc/self/task").ok()?.map(move |task| describe(task.ok()?)))
}

static THREADED: AtomicBool = AtomicBool::new(false);
static SOME_PART_IS_SERIAL: AtomicBool = AtomicBool::new(false);

/// Whether several of the program's threads may be inside the library at once. This steers how waits sleep and how
/// communicators are spread over workers. No lock depends on it.
#[inline(always)]
pub fn threaded() -> bool {
    THREADED.load(Relaxed)
}

/// Whether every part of the program that has started MPI has asked for `MPI_THREAD_MULTIPLE`.
pub fn callbacks_may_run_anywhere() -> bool {
    !SOME_PART_IS_SERIAL.load(Relaxed)
}

/// Notes the thread level of the world model or of a session, for good.
pub fn note_level(multiple: bool) {
    if multiple { &THREADED } else { &SOME_PART_IS_SERIAL }.store(true, Relaxed);
}
