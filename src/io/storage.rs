//! One process's descriptor of a file, and what the file system under it needs.
//!
//! There is one descriptor for as long as the file is open, because closing any would release the program's POSIX locks.

use std::ffi::OsStr;
use std::io;
use std::ops::Range;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Release};
use std::time::Duration;

use parking_lot::{Mutex, MutexGuard};
use rustix::fs::{self, AtFlags, FallocateFlags, FileType, OFlags, StatxFlags};
use rustix::io::{Errno, retry_on_intr};

use super::mode::{AccessMode, IoDirection};
use super::stripes::Stripes;
use crate::base::error::{Class, Error, Result};
use crate::datatype::{Buffer, Layout};
use crate::error;
use crate::sys::file::{self, FileSystem, Mapping, RangeLock};

/// The size and alignment of the part of a file that is mapped at a time.
pub const MAPPING: usize = 4 << 20;
/// Sieving locks stand for a file's bytes at offsets from here on, where a program has no data to lock.
const SIEVING_LOCKS: u64 = 1 << 62;
/// The pause between attempts to take a sieving lock.
const RETRY: Duration = Duration::from_micros(100);

pub struct Storage {
    file: OwnedFd,
    path: PathBuf,
    readable: bool,
    system: FileSystem,
    unsynced: AtomicBool,
    /// The mapping that was used last, which the next write is likely to want again.
    mapping: Mutex<Option<Mapping>>,
    /// Locks on bytes belong to the open file, so they do not keep our own threads apart. This does.
    sieving: Mutex<()>,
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

/// `O_NONBLOCK` keeps us from waiting on a FIFO. It also fails on a lease, such as an NFS delegation, which we do wait for.
fn open_descriptor(path: &Path, flags: OFlags, permissions: u32) -> rustix::io::Result<OwnedFd> {
    let open = |flags| retry_on_intr(|| fs::open(path, flags, fs::Mode::from_raw_mode(permissions)));
    match open(flags | OFlags::NONBLOCK) {
        Err(Errno::WOULDBLOCK) => open(flags),
        file => file,
    }
}

impl Storage {
    /// Only the `first` process creates the file.
    pub fn open(path: &Path, mode: AccessMode, permissions: u32, first: bool) -> Result<Storage> {
        let mut flags = OFlags::CLOEXEC | OFlags::NOCTTY;
        flags.set(OFlags::CREATE, first && mode.create);
        flags.set(OFlags::EXCL, first && mode.create && mode.exclusive);
        let open = |access| open_descriptor(path, flags | access, permissions);
        let attempt = || {
            // Mapping and sieving need read access, even if the program only writes.
            let (file, readable) = match open(if mode.write { OFlags::RDWR } else { OFlags::RDONLY }) {
                Err(Errno::ACCESS) if !mode.read => (open(OFlags::WRONLY)?, false),
                file => (file?, true),
            };
            let system = match FileType::from_raw_mode(fs::fstat(&file)?.st_mode) {
                FileType::Directory => return Err(Errno::ISDIR.into()),
                FileType::RegularFile => FileSystem::of(file.as_fd())?,
                _ => FileSystem::Other,
            };
            // Linux's NFS client widens a cached write to whole pages, and so puts back stale copies of the bytes that
            // other nodes wrote beside it. Direct I/O sends just our bytes, and on NFS needs no alignment and no lock.
            // Either way this clears `O_NONBLOCK`.
            let direct = system == FileSystem::Nfs && mode.write;
            fs::fcntl_setfl(&file, if direct { OFlags::DIRECT } else { OFlags::empty() })?;
            let (unsynced, mapping, sieving) = Default::default();
            io::Result::Ok(Storage {
                file,
                path: std::path::absolute(path)?,
                readable,
                system,
                unsynced,
                mapping,
                sieving,
            })
        };
        attempt().map_err(|error| failure("open", path, error))
    }

    /// The absolute path, which stays right if the program changes its directory.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// The stripes that a parallel file system reports, and those that its block size suggests.
    pub fn stripes(&self) -> (Stripes, Stripes) {
        match self.system {
            FileSystem::Other => (Stripes::of_lustre(self.file.as_fd()), Stripes::of_blocks(self.file.as_fd())),
            FileSystem::Local | FileSystem::Nfs => Default::default(),
        }
    }

    pub fn is_readable(&self) -> bool {
        self.readable
    }

    /// Whether [`write_mapped`](Self::write_mapped) is safe beside other writers. A network file system sends a
    /// mapped page back whole.
    pub fn is_mappable(&self) -> bool {
        self.readable && self.system == FileSystem::Local
    }

    fn checked<T>(&self, action: &str, result: std::result::Result<T, impl Into<io::Error>>) -> Result<T> {
        result.map_err(|error| failure(action, &self.path, error))
    }

    /// As `checked`, for a call that may have changed the file.
    fn changed<T>(&self, action: &str, result: std::result::Result<T, impl Into<io::Error>>) -> Result<T> {
        self.unsynced.store(true, Release);
        self.checked(action, result)
    }

    pub fn size(&self) -> Result<usize> {
        self.checked("measure", fs::seek(&self.file, fs::SeekFrom::End(0))).map(|size| size as usize)
    }

    pub fn resize(&self, size: usize) -> Result<()> {
        self.changed("resize", retry_on_intr(|| fs::ftruncate(&self.file, size as u64)))
    }

    /// Where space can be reserved only by writing, just the part beyond the end of the file is written.
    pub fn reserve(&self, size: usize) -> Result<()> {
        if size == 0 {
            return Ok(());
        }
        let reserved = match retry_on_intr(|| fs::fallocate(&self.file, FallocateFlags::empty(), 0, size as u64)) {
            Err(Errno::OPNOTSUPP) => return self.write_zeroes(self.size()?..size),
            reserved => reserved,
        };
        self.changed("reserve space for", reserved)
    }

    fn write_zeroes(&self, bytes: Range<usize>) -> Result<()> {
        let zeroes = Buffer::from_vec(vec![0; bytes.len().min(1 << 20)]);
        for offset in bytes.clone().step_by(zeroes.len().max(1)) {
            self.contiguous(
                IoDirection::Write,
                offset as isize,
                &zeroes.slice(0, zeroes.len().min(bytes.end - offset)),
            )?;
        }
        Ok(())
    }

    pub fn has_unsynced_writes(&self) -> bool {
        self.unsynced.load(Acquire)
    }

    /// Waits until the storage device has what was written.
    pub fn sync(&self) -> Result<()> {
        self.unsynced.swap(false, AcqRel);
        match retry_on_intr(|| fs::fdatasync(&self.file)) {
            // A device such as /dev/null has nothing to store.
            Ok(()) | Err(Errno::INVAL) => Ok(()),
            failed => self.changed("synchronize", failed),
        }
    }

    /// Makes later reads see what other nodes have written: NFS is told to ask the server, and to drop its cached pages.
    pub fn revalidate(&self) -> Result<()> {
        if self.system != FileSystem::Nfs {
            return Ok(());
        }
        let asked = fs::statx(&self.file, c"", AtFlags::EMPTY_PATH | AtFlags::STATX_FORCE_SYNC, StatxFlags::SIZE);
        self.checked("synchronize", asked.and_then(|_| fs::fadvise(&self.file, 0, None, fs::Advice::DontNeed)))
    }

    /// Has a network file system send its delayed writes, and reports their errors. It releases the program's POSIX
    /// locks, so it is only for closing the file. Local files and direct I/O delay nothing that it would send.
    pub fn flush(&self) -> Result<()> {
        match self.system {
            FileSystem::Other => self.checked("close", file::flush(self.file.as_fd())),
            FileSystem::Local | FileSystem::Nfs => Ok(()),
        }
    }

    /// Keeps other writers that have enabled sieving away from `bytes`. Returns `None` if the file system has no
    /// locks, or if somebody has locked the whole file. That may be the program itself, so we must not wait for it.
    pub fn lock_for_sieving(&self, bytes: Range<isize>) -> Option<(RangeLock<'_>, MutexGuard<'_, ()>)> {
        let (file, threads) = (self.file.as_fd(), self.sieving.lock());
        // Dividing by 4 makes every offset fit above `SIEVING_LOCKS`.
        let range = SIEVING_LOCKS + bytes.start as u64 / 4..SIEVING_LOCKS + (bytes.end as u64).div_ceil(4);
        loop {
            if let Some(lock) = RangeLock::try_new(file, range.clone()).ok()? {
                return Some((lock, threads));
            }
            if RangeLock::start_of_conflict(file, range.clone()).ok()?.is_some_and(|start| start < SIEVING_LOCKS) {
                return None;
            }
            std::thread::sleep(RETRY);
        }
    }

    /// Reads or writes contiguous `data` at `offset`, and returns how many bytes. A write moves them all, or fails.
    pub fn contiguous(&self, direction: IoDirection, offset: isize, data: &Buffer) -> Result<usize> {
        let mut done = 0;
        while done < data.len() {
            let (rest, file, at) =
                (data.slice(done, data.len() - done), self.file.as_fd(), offset as u64 + done as u64);
            let moved = match direction {
                IoDirection::Read => self.checked("read", retry_on_intr(|| rest.read_file(file, at)))?,
                IoDirection::Write => self.changed("write", retry_on_intr(|| rest.write_file(file, at)))?,
            };
            match (moved, direction) {
                (0, IoDirection::Read) => break,
                (0, IoDirection::Write) => return Err(error!(Io, "{:?} took no more bytes at offset {at}", self.path)),
                _ => done += moved,
            }
        }
        Ok(done)
    }

    /// Writes contiguous `data` to `layout` through a shared mapping, and returns how many bytes. The layout runs
    /// forwards, within one aligned block of [`MAPPING`] bytes.
    ///
    /// The caller writes any rest with [`contiguous`](Self::contiguous), which names the cause if there is one.
    pub fn write_mapped(&self, layout: &Layout, data: &Buffer) -> Result<usize> {
        // A mapping cannot extend a file. Writing the last byte does, and unlike `ftruncate` it never shrinks one that
        // another process has just extended. It also sets the time of modification.
        self.contiguous(IoDirection::Write, layout.span().end - 1, &data.slice(data.len() - 1, 1))?;
        let start = (layout.span().start as usize / MAPPING * MAPPING) as u64;
        let cached = self.mapping.lock().take().filter(|mapping| mapping.start() == start);
        let Ok(mapping) = cached.map_or_else(|| Mapping::new(self.file.as_fd(), start, MAPPING), Ok) else {
            return Ok(0);
        };
        let runs = layout.runs(0..layout.size()).map(|(offset, len)| (offset as u64, len));
        let written = mapping.scatter(data.contiguous().expect("the data is contiguous").addr(), runs);
        *self.mapping.lock() = Some(mapping);
        self.unsynced.store(true, Release);
        Ok(written)
    }
}
