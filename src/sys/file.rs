//! The calls on files that rustix lacks.

use std::io;
use std::ops::Range;
use std::os::fd::{AsRawFd, BorrowedFd, IntoRawFd};

use rustix::io::{Errno, retry_on_intr};

/// A lock on some bytes, held by an open file rather than by the process, until it is dropped.
pub struct RangeLock<'a> {
    file: BorrowedFd<'a>,
    bytes: Range<isize>,
}

impl<'a> RangeLock<'a> {
    /// Waits for the lock. `bytes` is not empty.
    pub fn new(file: BorrowedFd<'a>, bytes: Range<isize>, exclusive: bool) -> io::Result<Self> {
        set_lock(file, &bytes, if exclusive { libc::F_WRLCK } else { libc::F_RDLCK })?;
        Ok(RangeLock { file, bytes })
    }
}

impl Drop for RangeLock<'_> {
    fn drop(&mut self) {
        // If this fails, closing the file still gives the lock up.
        let _ = set_lock(self.file, &self.bytes, libc::F_UNLCK);
    }
}

fn set_lock(file: BorrowedFd, bytes: &Range<isize>, kind: i32) -> io::Result<()> {
    let (l_start, l_len) = (bytes.start as i64, bytes.len() as i64);
    let lock = libc::flock { l_type: kind as i16, l_whence: libc::SEEK_SET as i16, l_start, l_len, l_pid: 0 };
    // SAFETY: this command reads a `flock`.
    while unsafe { libc::fcntl(file.as_raw_fd(), libc::F_OFD_SETLKW, &lock) } != 0 {
        let error = io::Error::last_os_error();
        if error.kind() != io::ErrorKind::Interrupted {
            return Err(error);
        }
    }
    Ok(())
}

/// Closes a duplicate of the descriptor, at which a network file system sends its writes and reports their errors.
pub fn flush(file: BorrowedFd) -> io::Result<()> {
    // SAFETY: the duplicate is ours.
    if unsafe { libc::close(file.try_clone_to_owned()?.into_raw_fd()) } == 0 {
        Ok(())
    } else {
        Err(io::Error::last_os_error())
    }
}

/// Reserves space for the first `len` bytes, by writing if the file system has no better way.
pub fn reserve(file: BorrowedFd, len: u64) -> io::Result<()> {
    // SAFETY: it takes no pointer.
    Ok(retry_on_intr(|| match unsafe { libc::posix_fallocate(file.as_raw_fd(), 0, len as i64) } {
        0 => Ok(()),
        code => Err(Errno::from_raw_os_error(code)),
    })?)
}
