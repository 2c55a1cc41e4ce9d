//! Copies between the private memory of two processes, made by the kernel.

use std::io;
use std::os::unix::fs::MetadataExt;

use rustix::process::{PTracer, getppid, set_ptracer};

/// Which way the bytes go, seen from the caller.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Direction {
    Read,
    Write,
}

/// Identifies the namespace in which this process's id has its meaning.
pub fn pid_namespace() -> Option<u64> {
    std::fs::metadata("/proc/self/ns/pid").ok().map(|file| file.ino())
}

/// Where Yama is on, lets the launcher's other children copy from and to this process, and nobody else.
pub fn admit_siblings() {
    if let Some(parent) = getppid().filter(|parent| !parent.is_init()) {
        let _without_yama = set_ptracer(PTracer::ProcessID(parent));
    }
}

/// Copies `len` bytes between `local` and the address `remote` of process `pid`.
///
/// # Safety
/// `local` is valid for `len` bytes, and for writing if `direction` is `Read`. For `Write`, process `pid`, which may
/// be this one, has offered the range at `remote`.
pub unsafe fn copy(direction: Direction, pid: i32, local: *mut u8, remote: u64, len: usize) -> io::Result<()> {
    let mut done = 0;
    while done < len {
        let here = libc::iovec { iov_base: local.wrapping_add(done).cast(), iov_len: len - done };
        let there = libc::iovec { iov_base: (remote as *mut u8).wrapping_add(done).cast(), iov_len: len - done };
        // SAFETY: the caller vouches for the local range, and the kernel checks the remote one.
        let moved = unsafe {
            match direction {
                Direction::Read => libc::process_vm_readv(pid, &here, 1, &there, 1, 0),
                Direction::Write => libc::process_vm_writev(pid, &here, 1, &there, 1, 0),
            }
        };
        if moved <= 0 {
            return Err(io::Error::last_os_error());
        }
        done += moved as usize;
    }
    Ok(())
}
