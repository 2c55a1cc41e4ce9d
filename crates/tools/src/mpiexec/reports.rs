//! A way to the user for the library's reports, from a rank that has redirected its standard error, as pytest does.
//!
//! The rank inherits one more descriptor. `MPIEXEC_REPORTS` has its number, and the device and inode of its file and of
//! the rank's original output and error. By these the library knows what has been redirected or closed since.

use std::io;
use std::os::fd::{AsRawFd, BorrowedFd};
use std::process::Command;

use rustix::fs::fstat;
use rustix::io::fcntl_dupfd_cloexec;

use super::sys;

/// Shell scripts use the descriptors below this.
const LOWEST: i32 = 10;

pub fn offer(command: &mut Command, channel: BorrowedFd, streams: [BorrowedFd; 2]) -> io::Result<()> {
    let copy = fcntl_dupfd_cloexec(channel, LOWEST)?;
    let mut text = copy.as_raw_fd().to_string();
    for file in [channel, streams[0], streams[1]] {
        let stat = fstat(file)?;
        text += &format!(" {}:{}", stat.st_dev, stat.st_ino);
    }
    command.env("MPIEXEC_REPORTS", text);
    sys::pass_on(command, copy);
    Ok(())
}
