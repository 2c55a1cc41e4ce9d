//! What a process has from its launcher and shares with the C program: an open socket, and the standard streams.

use std::fs::File;
use std::io::Write;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, FromRawFd, OwnedFd, RawFd};
use std::time::Duration;
use std::{env, io, mem, ptr, thread};

use rustix::fs::{FileType, Mode, OFlags, fstat, open};
use rustix::io::ioctl_fionread;

unsafe extern "C" {
    static stdout: *mut libc::FILE;
}

fn duplicate(fd: RawFd) -> io::Result<OwnedFd> {
    // SAFETY: duplicating is harmless for any number, open or not.
    let copy = unsafe { libc::fcntl(fd, libc::F_DUPFD_CLOEXEC, 3) };
    if copy < 0 {
        return Err(io::Error::last_os_error());
    }
    // SAFETY: `copy` is new, so nothing else owns it.
    Ok(unsafe { OwnedFd::from_raw_fd(copy) })
}

/// A private descriptor for the inherited socket `fd`. Programs that this process runs inherit neither of the two.
pub fn socket(fd: RawFd) -> io::Result<OwnedFd> {
    let copy = duplicate(fd)?;
    rustix::net::sockopt::socket_type(&copy)?;
    // SAFETY: `fd` is open, and this only sets a flag.
    unsafe { libc::fcntl(fd, libc::F_SETFD, libc::FD_CLOEXEC) };
    Ok(copy)
}

/// Gives a report to Volley's `mpiexec` too, if the program has redirected its standard error away from the user.
///
/// `MPIEXEC_REPORTS` has the number of a descriptor for that, and then the device and inode of three files: the
/// descriptor's, and the standard output and error that this rank started with.
pub fn report_past_redirection(line: &[u8]) {
    let identity = |file: BorrowedFd| fstat(file).map(|stat| format!("{}:{}", stat.st_dev, stat.st_ino)).ok();
    let offer = env::var("MPIEXEC_REPORTS").unwrap_or_default();
    let [number, channel, output, error] = Vec::from_iter(offer.split(' '))[..] else { return };
    if identity(io::stderr().as_fd()).is_some_and(|now| now == output || now == error) {
        return;
    }
    // The program may have closed the descriptor, and opened a file of its own under that number.
    if let Some(copy) = number.parse().ok().and_then(|fd| duplicate(fd).ok())
        && identity(copy.as_fd()).is_some_and(|now| now == channel)
    {
        let _nowhere_else_to_say_it = File::from(copy).write_all(line);
    }
}

/// Whether the other end of a Unix socket has yet to read some of what was sent to it.
pub fn has_unread_output(socket: BorrowedFd) -> bool {
    let mut queued: libc::c_int = 0;
    // SAFETY: this request, which sockets call SIOCOUTQ, writes one `int`.
    unsafe { libc::ioctl(socket.as_raw_fd(), libc::TIOCOUTQ, &mut queued) == 0 && queued > 0 }
}

/// Keeps descriptors 0 to 2 from being reused. What the program prints to a closed stream would otherwise land in the
/// next file or socket that this library, a network's or PMIx opens, some of which they open on threads of their own.
///
/// The placeholders act as closed descriptors do: reads and writes fail, and other programs do not inherit them.
pub fn reserve_closed_streams() {
    while let Ok(lowest) = open(c"/", OFlags::PATH | OFlags::CLOEXEC, Mode::empty())
        && lowest.as_raw_fd() <= libc::STDERR_FILENO
    {
        mem::forget(lowest);
    }
}

/// Makes C's `stdout` unbuffered, so that output through a launcher's pipe appears when it is printed.
pub fn unbuffer_stdout() {
    // SAFETY: the C library sets `stdout` before any of this runs, and flushes it as the mode changes.
    unsafe { libc::setvbuf(stdout, ptr::null_mut(), libc::_IONBF, 0) };
}

/// Gives the reader of this process's output up to half a second to take what is in the pipes.
pub fn wait_for_reader() {
    let unread = |stream: BorrowedFd| {
        fstat(stream).is_ok_and(|stat| FileType::from_raw_mode(stat.st_mode).is_fifo())
            && ioctl_fionread(stream).is_ok_and(|bytes| bytes > 0)
    };
    for _ in (0..500).take_while(|_| unread(io::stdout().as_fd()) || unread(io::stderr().as_fd())) {
        thread::sleep(Duration::from_millis(1));
    }
}
