//! The launcher's `unsafe` code: signals as a file, the local time, detaching, and the steps between fork and exec.

#![allow(unsafe_code)]

use std::ffi::CStr;
use std::os::fd::{AsFd, BorrowedFd, FromRawFd, OwnedFd};
use std::os::unix::process::CommandExt;
use std::process::Command;
use std::{io, mem, ptr};

use rustix::io::{Errno, FdFlags, fcntl_setfd};
use rustix::process::{Resource, Rlimit, Signal, getpid, getppid, set_parent_process_death_signal, setrlimit};
use rustix::thread::{CpuSet, sched_setaffinity};

const WATCHED: [Signal; 7] =
    [Signal::CHILD, Signal::HUP, Signal::INT, Signal::QUIT, Signal::TERM, Signal::USR1, Signal::USR2];

/// While this exists, the signals that a launcher handles are blocked, and can be read from it.
pub struct Signals {
    file: OwnedFd,
    mask_before: libc::sigset_t,
}

pub struct Received {
    pub signal: Signal,
    /// The terminal signals the whole process group, ranks included.
    pub from_terminal: bool,
}

impl Signals {
    /// Call this before starting threads, so that they block the signals too.
    pub fn watch() -> io::Result<Signals> {
        // SAFETY: all of these are plain C structures, valid when zeroed, and `signalfd` returns a new descriptor.
        unsafe {
            // Were it ignored, the kernel would discard the ranks' exit statuses.
            libc::signal(libc::SIGCHLD, libc::SIG_DFL);
            let (mut watched, mut mask_before, mut on_hangup) = (mem::zeroed(), mem::zeroed(), mem::zeroed());
            libc::sigaction(libc::SIGHUP, ptr::null(), &mut on_hangup);
            let under_nohup = on_hangup.sa_sigaction == libc::SIG_IGN;
            libc::sigemptyset(&mut watched);
            for signal in WATCHED.into_iter().filter(|&signal| !(signal == Signal::HUP && under_nohup)) {
                libc::sigaddset(&mut watched, signal.as_raw());
            }
            let fd = libc::signalfd(-1, &watched, libc::SFD_CLOEXEC | libc::SFD_NONBLOCK);
            if fd < 0 {
                return Err(io::Error::last_os_error());
            }
            libc::pthread_sigmask(libc::SIG_BLOCK, &watched, &mut mask_before);
            Ok(Signals { file: OwnedFd::from_raw_fd(fd), mask_before })
        }
    }

    pub fn next(&self) -> Option<Received> {
        let mut bytes = [0; size_of::<libc::signalfd_siginfo>()];
        rustix::io::read(&self.file, &mut bytes).ok()?;
        // SAFETY: the structure is all integers, and the sizes agree.
        let info: libc::signalfd_siginfo = unsafe { mem::transmute(bytes) };
        let signal = Signal::from_named_raw(info.ssi_signo as i32)?;
        Some(Received { signal, from_terminal: info.ssi_code == libc::SI_KERNEL && signal != Signal::HUP })
    }
}

impl AsFd for Signals {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.file.as_fd()
    }
}

impl Drop for Signals {
    fn drop(&mut self) {
        while self.next().is_some() {}
        set_mask(&self.mask_before);
    }
}

fn set_mask(mask: &libc::sigset_t) {
    // SAFETY: `mask` is a valid set.
    unsafe { libc::pthread_sigmask(libc::SIG_SETMASK, mask, ptr::null_mut()) };
}

/// Leaves the rest to a child of this process, which has none of its blocked signals, and of its files only the
/// standard streams. This process exits.
///
/// # Safety
/// There is one thread, and nothing owns a descriptor.
pub unsafe fn detach() -> io::Result<()> {
    let inherited = Vec::from_iter(std::fs::read_dir("/proc/self/fd")?.flatten().map(|entry| entry.file_name()));
    // SAFETY: as the caller has promised. An empty set is all zeroes.
    unsafe {
        for fd in inherited.iter().filter_map(|name| name.to_str()?.parse().ok()).filter(|&fd| fd > 2) {
            libc::close(fd);
        }
        set_mask(&mem::zeroed());
        match libc::fork() {
            0 => Ok(()),
            1.. => libc::_exit(0),
            _ => Err(io::Error::last_os_error()),
        }
    }
}

/// It stays ignored in the program that this process executes.
pub fn ignore(signal: Signal) {
    // SAFETY: ignoring a signal runs no code.
    unsafe { libc::signal(signal.as_raw(), libc::SIG_IGN) };
}

/// The C library's words for a signal, such as "Segmentation fault".
pub fn describe(signal: i32) -> String {
    // SAFETY: `strsignal` returns a string for any number, and only the main thread calls it.
    unsafe { CStr::from_ptr(libc::strsignal(signal)) }.to_string_lossy().into_owned()
}

/// The time of day with its date, such as "2026-03-01 14:05:09".
pub fn local_time() -> String {
    let mut text = [0u8; 32];
    // SAFETY: `tm` is valid when zeroed, and `strftime` is told the size of `text` and returns the length that it used.
    let len = unsafe {
        let mut parts = mem::zeroed();
        libc::localtime_r(&libc::time(ptr::null_mut()), &mut parts);
        libc::strftime(text.as_mut_ptr().cast(), text.len(), c"%F %T".as_ptr(), &parts)
    };
    String::from_utf8_lossy(&text[..len]).into_owned()
}

pub fn cpu_set(cpus: &[usize]) -> CpuSet {
    let mut set = CpuSet::new();
    cpus.iter().for_each(|&cpu| set.set(cpu));
    set
}

/// Has `command` inherit `file` under its present number.
pub fn pass_on(command: &mut Command, file: OwnedFd) {
    // SAFETY: the closure only makes a system call: it neither allocates nor locks.
    unsafe { command.pre_exec(move || Ok(fcntl_setfd(&file, FdFlags::empty())?)) };
}

/// Has `command` get the signal `on_death` when the calling thread ends, and the signal mask that this process started
/// with.
pub fn prepare_child(command: &mut Command, signals: &Signals, on_death: Signal) {
    let (launcher, mask) = (getpid(), signals.mask_before);
    let prepare = move || {
        set_parent_process_death_signal(Some(on_death))?;
        if getppid() != Some(launcher) {
            return Err(Errno::SRCH.into());
        }
        set_mask(&mask);
        Ok(())
    };
    // SAFETY: `prepare` only makes system calls: it neither allocates nor locks.
    unsafe { command.pre_exec(prepare) };
}

/// Gives `command` a limit on open `files`, and its `cpus`.
pub fn confine(command: &mut Command, files: Rlimit, cpus: Option<CpuSet>) {
    let confine = move || {
        setrlimit(Resource::Nofile, files)?;
        Ok(cpus.as_ref().map_or(Ok(()), |cpus| sched_setaffinity(None, cpus))?)
    };
    // SAFETY: `confine` only makes system calls: it neither allocates nor locks.
    unsafe { command.pre_exec(confine) };
}
