//! One process's reads and writes of a POSIX file, at any layout of absolute offsets.
//!
//! Runs that lie close together are sieved: the stretch that holds them is read whole and, for a write, changed and
//! written back. Every write locks its bytes, so no sieve can put back what another has just replaced.

use std::ffi::OsStr;
use std::io;
use std::ops::Range;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use parking_lot::{Mutex, MutexGuard};
use rustix::fs::{self, FileType, OFlags};
use rustix::io::{Errno, retry_on_intr};

use super::{Direction, Mode};
use crate::datatype::{Buffer, Course, Layout};
use crate::error;
use crate::error::{Class, Error, Result};
use crate::sys::file::{self, RangeLock};

/// The stretch of a file that is sieved or staged at a time. It fits a second-level cache.
const STRETCH: usize = 512 << 10;
/// Copying this many bytes takes about as long as one more system call.
const CALL: usize = 8 << 10;

/// How a transfer may be carried out.
#[derive(Clone, Copy)]
pub struct Manner {
    pub direction: Direction,
    pub atomic: bool,
    pub sieve: bool,
}

pub struct Storage {
    file: OwnedFd,
    path: PathBuf,
    readable: bool,
    /// A lock on bytes belongs to the open file, so our own threads have to take turns at it.
    locker: Mutex<()>,
}

/// The path in a file name, without the prefix by which programs choose one of ROMIO's drivers.
pub fn path_of(filename: &[u8]) -> &Path {
    let drivers: [&[u8]; 7] = [b"ufs:", b"nfs:", b"lustre:", b"gpfs:", b"xfs:", b"panfs:", b"pvfs2:"];
    Path::new(OsStr::from_bytes(drivers.iter().find_map(|driver| filename.strip_prefix(*driver)).unwrap_or(filename)))
}

pub fn delete(path: &Path) -> Result<()> {
    fs::unlink(path).map_err(|error| failure("delete", path, error))
}

fn failure(action: &str, path: &Path, error: impl Into<io::Error>) -> Error {
    let error = error.into();
    let class = match Errno::from_io_error(&error) {
        Some(Errno::NOENT) => Class::NoSuchFile,
        Some(Errno::EXIST) => Class::FileExists,
        Some(Errno::ACCESS | Errno::PERM) => Class::Access,
        Some(Errno::ROFS) => Class::ReadOnly,
        Some(Errno::NOSPC) => Class::NoSpace,
        Some(Errno::DQUOT) => Class::Quota,
        Some(Errno::NAMETOOLONG | Errno::NOTDIR | Errno::ISDIR | Errno::LOOP) => Class::BadFile,
        Some(Errno::BUSY | Errno::TXTBSY) => Class::FileInUse,
        _ => Class::Io,
    };
    Error::new(class, format_args!("could not {action} {path:?}: {error}"))
}

impl Storage {
    /// Only the `first` process creates the file.
    pub fn open(path: &Path, mode: Mode, permissions: u32, first: bool) -> Result<Storage> {
        let mut flags = OFlags::CLOEXEC | OFlags::NOCTTY | OFlags::NONBLOCK;
        flags.set(OFlags::CREATE, first && mode.create);
        flags.set(OFlags::EXCL, first && mode.create && mode.exclusive);
        let open = |access| retry_on_intr(|| fs::open(path, flags | access, fs::Mode::from_raw_mode(permissions)));
        let attempt = || {
            // A sieve reads, even if the program only writes.
            let (file, readable) = match open(if mode.write { OFlags::RDWR } else { OFlags::RDONLY }) {
                Err(Errno::ACCESS) if !mode.read => (open(OFlags::WRONLY)?, false),
                file => (file?, true),
            };
            if FileType::from_raw_mode(fs::fstat(&file)?.st_mode).is_dir() {
                return Err(Errno::ISDIR.into());
            }
            io::Result::Ok(Storage { file, path: std::path::absolute(path)?, readable, locker: Mutex::new(()) })
        };
        attempt().map_err(|error| failure("open", path, error))
    }

    /// It stays right if the program changes its directory.
    pub fn path(&self) -> &Path {
        &self.path
    }

    fn checked<T>(&self, action: &str, result: std::result::Result<T, impl Into<io::Error>>) -> Result<T> {
        result.map_err(|error| failure(action, &self.path, error))
    }

    pub fn size(&self) -> Result<usize> {
        self.checked("measure", fs::seek(&self.file, fs::SeekFrom::End(0))).map(|size| size as usize)
    }

    pub fn resize(&self, size: usize) -> Result<()> {
        self.checked("resize", retry_on_intr(|| fs::ftruncate(&self.file, size as u64)))
    }

    pub fn reserve(&self, size: usize) -> Result<()> {
        if size == 0 {
            Ok(())
        } else {
            self.checked("reserve space for", file::reserve(self.file.as_fd(), size as u64))
        }
    }

    /// Waits until the storage device has what was written.
    pub fn sync(&self) -> Result<()> {
        match retry_on_intr(|| fs::fdatasync(&self.file)) {
            // A device such as /dev/null has nothing to store.
            Err(Errno::INVAL) => Ok(()),
            result => self.checked("synchronize", result),
        }
    }

    /// Has later reads see what other nodes have written. NFS drops its cache of a file whenever a lock is taken, and a
    /// file system that has no locks has no such way.
    pub fn forget_cached(&self) {
        let direction = if self.readable { Direction::Read } else { Direction::Write };
        drop(self.lock(isize::MAX - 1..isize::MAX, direction));
    }

    pub fn flush(&self) -> Result<()> {
        self.checked("close", file::flush(self.file.as_fd()))
    }

    fn lock(&self, bytes: Range<isize>, direction: Direction) -> io::Result<(RangeLock<'_>, MutexGuard<'_, ()>)> {
        let turn = self.locker.lock();
        Ok((RangeLock::new(self.file.as_fd(), bytes, direction == Direction::Write)?, turn))
    }

    /// Moves `data` to or from the bytes of `region`, and returns how many. Only the end of the file stops a read.
    pub fn transfer(&self, manner: Manner, region: &Layout, data: &Buffer) -> Result<usize> {
        if data.is_empty() {
            return Ok(0);
        }
        let Manner { direction, atomic, sieve } = manner;
        let _whole = self.checked("lock", atomic.then(|| self.lock(region.span(), direction)).transpose())?;
        let (mut stage, mut done) = (Stage::default(), 0);
        while done < data.len() {
            let end = match region.course() {
                _ if region.is_run() && data.contiguous().is_some() => data.len(),
                Course::Forwards => region.position_of(region.offset_of(done).saturating_add(STRETCH as isize)),
                _ => data.len().min(done + STRETCH),
            };
            let (part, data) = (region.clip(done..end), data.slice(done, end - done));
            // Without locks, which some file systems lack, a write is still right if it does not sieve.
            let lock = (direction == Direction::Write && sieve && !atomic).then(|| self.lock(part.span(), direction));
            let moved = if sieve && self.readable && !matches!(lock, Some(Err(_))) && is_worth_sieving(&part) {
                self.sieve(direction, &part, &data, stage.of(part.span().len())?)?
            } else {
                self.run_by_run(direction, &part, &data, &mut stage)?
            };
            done += moved;
            if done < end {
                break;
            }
        }
        Ok(done)
    }

    fn sieve(&self, direction: Direction, part: &Layout, data: &Buffer, stretch: Buffer) -> Result<usize> {
        let start = part.span().start;
        let found = self.contiguous(Direction::Read, start, &stretch)?;
        let wanted = stretch.select(-start, part.clone()).expect("the stretch spans the part");
        if direction == Direction::Read {
            let len = part.position_of(start + found as isize);
            data.copy_from(&wanted.slice(0, len));
            return Ok(len);
        }
        stretch.write(found, &vec![0; stretch.len() - found]);
        wanted.copy_from(data);
        self.contiguous(Direction::Write, start, &stretch).map(|_| data.len())
    }

    fn run_by_run(&self, direction: Direction, part: &Layout, data: &Buffer, stage: &mut Stage) -> Result<usize> {
        let scattered = data.contiguous().is_none();
        let packed = if scattered { stage.of(data.len())? } else { data.clone() };
        if scattered && direction == Direction::Write {
            packed.copy_from(data);
        }
        let mut done = 0;
        for (offset, len) in part.runs(0..part.size()) {
            let moved = self.contiguous(direction, offset, &packed.slice(done, len))?;
            done += moved;
            if moved < len {
                break;
            }
        }
        if scattered && direction == Direction::Read {
            data.copy_from(&packed.slice(0, done));
        }
        Ok(done)
    }

    /// A write moves all of `data`, or fails.
    fn contiguous(&self, direction: Direction, offset: isize, data: &Buffer) -> Result<usize> {
        let mut done = 0;
        while done < data.len() {
            let (rest, file, at) =
                (data.slice(done, data.len() - done), self.file.as_fd(), offset as u64 + done as u64);
            let moved = match direction {
                Direction::Read => self.checked("read", retry_on_intr(|| rest.read_file(file, at)))?,
                Direction::Write => self.checked("write", retry_on_intr(|| rest.write_file(file, at)))?,
            };
            match (moved, direction) {
                (0, Direction::Read) => break,
                (0, Direction::Write) => return Err(error!(Io, "{:?} took no more bytes at offset {at}", self.path)),
                _ => done += moved,
            }
        }
        Ok(done)
    }
}

/// Whether the runs of `layout` start, on average, less than `distance` bytes apart.
pub fn is_finer_than(layout: &Layout, distance: usize) -> bool {
    layout.runs(0..layout.size()).nth(1 + layout.span().len() / distance).is_some()
}

fn is_worth_sieving(part: &Layout) -> bool {
    part.course() == Course::Forwards && is_finer_than(part, CALL)
}

/// Working space that is made when it is first needed, and then reused.
#[derive(Default)]
pub struct Stage(Buffer);

impl Stage {
    pub fn of(&mut self, len: usize) -> Result<Buffer> {
        if self.0.len() < len {
            self.0 = Buffer::scratch(len)?;
        }
        Ok(self.0.slice(0, len))
    }
}
