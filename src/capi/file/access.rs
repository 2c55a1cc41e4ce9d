//! Reads and writes by one process. The nonblocking ones are complete when they return.

use super::{at, reading, report, writing};
use crate::capi::prelude::*;
use crate::datatype::Datatype;
use crate::io::File;
use crate::io::FilePosition::{Individual, Shared};
use crate::request::Request;

/// Reads at an offset.
pub fn MPI_File_read_at(
    fh: &Arc<File>,
    offset: Offset,
    buf: Address,
    count: Count,
    datatype: &Arc<Datatype>,
    status: Option<&mut MPI_Status>,
) -> Result<()> {
    report(fh.access(reading(at(offset), buf, count, datatype)?), status)
}

/// Starts to read at an offset.
pub fn MPI_File_iread_at(
    fh: &Arc<File>,
    offset: Offset,
    buf: Address,
    count: Count,
    datatype: &Arc<Datatype>,
    request: Out<Request>,
) -> Result<()> {
    request.set(Request::finished(fh.access(reading(at(offset), buf, count, datatype)?)?))
}

/// Writes at an offset.
pub fn MPI_File_write_at(
    fh: &Arc<File>,
    offset: Offset,
    buf: ConstAddress,
    count: Count,
    datatype: &Arc<Datatype>,
    status: Option<&mut MPI_Status>,
) -> Result<()> {
    report(fh.access(writing(at(offset), buf, count, datatype)?), status)
}

/// Starts to write at an offset.
pub fn MPI_File_iwrite_at(
    fh: &Arc<File>,
    offset: Offset,
    buf: ConstAddress,
    count: Count,
    datatype: &Arc<Datatype>,
    request: Out<Request>,
) -> Result<()> {
    request.set(Request::finished(fh.access(writing(at(offset), buf, count, datatype)?)?))
}

/// Reads at the individual file pointer.
pub fn MPI_File_read(
    fh: &Arc<File>,
    buf: Address,
    count: Count,
    datatype: &Arc<Datatype>,
    status: Option<&mut MPI_Status>,
) -> Result<()> {
    report(fh.access(reading(Individual, buf, count, datatype)?), status)
}

/// Starts to read at the individual file pointer.
pub fn MPI_File_iread(
    fh: &Arc<File>,
    buf: Address,
    count: Count,
    datatype: &Arc<Datatype>,
    request: Out<Request>,
) -> Result<()> {
    request.set(Request::finished(fh.access(reading(Individual, buf, count, datatype)?)?))
}

/// Writes at the individual file pointer.
pub fn MPI_File_write(
    fh: &Arc<File>,
    buf: ConstAddress,
    count: Count,
    datatype: &Arc<Datatype>,
    status: Option<&mut MPI_Status>,
) -> Result<()> {
    report(fh.access(writing(Individual, buf, count, datatype)?), status)
}

/// Starts to write at the individual file pointer.
pub fn MPI_File_iwrite(
    fh: &Arc<File>,
    buf: ConstAddress,
    count: Count,
    datatype: &Arc<Datatype>,
    request: Out<Request>,
) -> Result<()> {
    request.set(Request::finished(fh.access(writing(Individual, buf, count, datatype)?)?))
}

/// Reads at the shared file pointer.
pub fn MPI_File_read_shared(
    fh: &Arc<File>,
    buf: Address,
    count: Count,
    datatype: &Arc<Datatype>,
    status: Option<&mut MPI_Status>,
) -> Result<()> {
    report(fh.access(reading(Shared, buf, count, datatype)?), status)
}

/// Starts to read at the shared file pointer.
pub fn MPI_File_iread_shared(
    fh: &Arc<File>,
    buf: Address,
    count: Count,
    datatype: &Arc<Datatype>,
    request: Out<Request>,
) -> Result<()> {
    request.set(Request::finished(fh.access(reading(Shared, buf, count, datatype)?)?))
}

/// Writes at the shared file pointer.
pub fn MPI_File_write_shared(
    fh: &Arc<File>,
    buf: ConstAddress,
    count: Count,
    datatype: &Arc<Datatype>,
    status: Option<&mut MPI_Status>,
) -> Result<()> {
    report(fh.access(writing(Shared, buf, count, datatype)?), status)
}

/// Starts to write at the shared file pointer.
pub fn MPI_File_iwrite_shared(
    fh: &Arc<File>,
    buf: ConstAddress,
    count: Count,
    datatype: &Arc<Datatype>,
    request: Out<Request>,
) -> Result<()> {
    request.set(Request::finished(fh.access(writing(Shared, buf, count, datatype)?)?))
}
