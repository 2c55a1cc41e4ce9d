//! MPI-IO on POSIX files.
//!
//! - Nothing is cached here: an access is complete when the operating system has it.
//! - A write changes only the bytes that the program gave, unless the program has asked for data sieving.
//! - No access waits for a lock that the program holds on the file, and no descriptor is closed before the file is.
//! - A call that changes the file as a whole fails at every rank or at none.

mod access;
mod aggregate;
mod communicator;
mod conversion;
mod datarep;
mod domains;
mod file;
mod hints;
mod mode;
mod range_locks;
mod shared_pointer;
mod storage;
mod stripes;
mod transfer;
mod union;
mod view;

pub use access::{FileAccess, FilePosition, Whence};
pub use conversion::Memory;
pub use datarep::{ConversionCall, ConversionFn, ExtentFn, UserDatarep};
pub use file::{File, delete};
pub use mode::{AccessMode, IoDirection};
