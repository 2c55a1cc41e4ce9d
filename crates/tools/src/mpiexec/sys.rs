//! The launcher's `unsafe` code: signals as a file, and the steps between fork and exec.

#![allow(unsafe_code)]

use std::ffi::CStr;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, FromRawFd, OwnedFd};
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

/// The C library's words for a signal, such as "Segmentation fault".
pub fn describe(signal: i32) -> String {
    // SAFETY: `strsignal` returns a string for any number, and only the main thread calls it.
    unsafe { CStr::from_ptr(libc::strsignal(signal)) }.to_string_lossy().into_owned()
}

/// Makes `command` a rank: it inherits `socket`, named by `PMI_FD`, and dies with the calling thread. It gets back the
/// signal mask and the limit on open `files` that this process started with.
pub fn prepare_rank(command: &mut Command, socket: OwnedFd, signals: &Signals, files: Rlimit, cpus: Option<CpuSet>) {
    command.env("PMI_FD", socket.as_raw_fd().to_string());
    let (launcher, mask) = (getpid(), signals.mask_before);
    let prepare = move || {
        set_parent_process_death_signal(Some(Signal::KILL))?;
        if getppid() != Some(launcher) {
            return Err(Errno::SRCH.into());
        }
        fcntl_setfd(&socket, FdFlags::empty())?;
        setrlimit(Resource::Nofile, files)?;
        if let Some(cpus) = &cpus {
            sched_setaffinity(None, cpus)?;
        }
        set_mask(&mask);
        Ok(())
    };
    // SAFETY: `prepare` only makes system calls: it neither allocates nor locks.
    unsafe { command.pre_exec(prepare) };
}
