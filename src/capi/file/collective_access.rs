//! Collective reads and writes: blocking, nonblocking and split.

use super::{at, reading, report, writing};
use crate::capi::prelude::*;
use crate::datatype::Datatype;
use crate::io::FilePosition::{Individual, Ordered};
use crate::io::{File, IoDirection};
use crate::request::Request;

/// Reads collectively at an offset.
pub fn MPI_File_read_at_all(
    fh: &Arc<File>,
    offset: Offset,
    buf: Address,
    count: Count,
    datatype: &Arc<Datatype>,
    status: Option<&mut MPI_Status>,
) -> Result<()> {
    report(fh.access_all(reading(at(offset), buf, count, datatype)?), status)
}

/// Starts to read collectively at an offset.
pub fn MPI_File_iread_at_all(
    fh: &Arc<File>,
    offset: Offset,
    buf: Address,
    count: Count,
    datatype: &Arc<Datatype>,
    request: Out<Request>,
) -> Result<()> {
    request.set(fh.start_all(reading(at(offset), buf, count, datatype)?))
}

/// Begins a split `MPI_File_read_at_all`.
pub fn MPI_File_read_at_all_begin(
    fh: &Arc<File>,
    offset: Offset,
    buf: Address,
    count: Count,
    datatype: &Arc<Datatype>,
) -> Result<()> {
    fh.begin(reading(at(offset), buf, count, datatype)?)
}

/// Ends a split `MPI_File_read_at_all`.
pub fn MPI_File_read_at_all_end(fh: &Arc<File>, _buf: Address, status: Option<&mut MPI_Status>) -> Result<()> {
    report(fh.end(IoDirection::Read), status)
}

/// Writes collectively at an offset.
pub fn MPI_File_write_at_all(
    fh: &Arc<File>,
    offset: Offset,
    buf: ConstAddress,
    count: Count,
    datatype: &Arc<Datatype>,
    status: Option<&mut MPI_Status>,
) -> Result<()> {
    report(fh.access_all(writing(at(offset), buf, count, datatype)?), status)
}

/// Starts to write collectively at an offset.
pub fn MPI_File_iwrite_at_all(
    fh: &Arc<File>,
    offset: Offset,
    buf: ConstAddress,
    count: Count,
    datatype: &Arc<Datatype>,
    request: Out<Request>,
) -> Result<()> {
    request.set(fh.start_all(writing(at(offset), buf, count, datatype)?))
}

/// Begins a split `MPI_File_write_at_all`.
pub fn MPI_File_write_at_all_begin(
    fh: &Arc<File>,
    offset: Offset,
    buf: ConstAddress,
    count: Count,
    datatype: &Arc<Datatype>,
) -> Result<()> {
    fh.begin(writing(at(offset), buf, count, datatype)?)
}

/// Ends a split `MPI_File_write_at_all`.
pub fn MPI_File_write_at_all_end(fh: &Arc<File>, _buf: ConstAddress, status: Option<&mut MPI_Status>) -> Result<()> {
    report(fh.end(IoDirection::Write), status)
}

/// Reads collectively at the individual file pointer.
pub fn MPI_File_read_all(
    fh: &Arc<File>,
    buf: Address,
    count: Count,
    datatype: &Arc<Datatype>,
    status: Option<&mut MPI_Status>,
) -> Result<()> {
    report(fh.access_all(reading(Individual, buf, count, datatype)?), status)
}

/// Starts to read collectively at the individual file pointer.
pub fn MPI_File_iread_all(
    fh: &Arc<File>,
    buf: Address,
    count: Count,
    datatype: &Arc<Datatype>,
    request: Out<Request>,
) -> Result<()> {
    request.set(fh.start_all(reading(Individual, buf, count, datatype)?))
}

/// Begins a split `MPI_File_read_all`.
pub fn MPI_File_read_all_begin(fh: &Arc<File>, buf: Address, count: Count, datatype: &Arc<Datatype>) -> Result<()> {
    fh.begin(reading(Individual, buf, count, datatype)?)
}

/// Ends a split `MPI_File_read_all`.
pub fn MPI_File_read_all_end(fh: &Arc<File>, _buf: Address, status: Option<&mut MPI_Status>) -> Result<()> {
    report(fh.end(IoDirection::Read), status)
}

/// Writes collectively at the individual file pointer.
pub fn MPI_File_write_all(
    fh: &Arc<File>,
    buf: ConstAddress,
    count: Count,
    datatype: &Arc<Datatype>,
    status: Option<&mut MPI_Status>,
) -> Result<()> {
    report(fh.access_all(writing(Individual, buf, count, datatype)?), status)
}

/// Starts to write collectively at the individual file pointer.
pub fn MPI_File_iwrite_all(
    fh: &Arc<File>,
    buf: ConstAddress,
    count: Count,
    datatype: &Arc<Datatype>,
    request: Out<Request>,
) -> Result<()> {
    request.set(fh.start_all(writing(Individual, buf, count, datatype)?))
}

/// Begins a split `MPI_File_write_all`.
pub fn MPI_File_write_all_begin(
    fh: &Arc<File>,
    buf: ConstAddress,
    count: Count,
    datatype: &Arc<Datatype>,
) -> Result<()> {
    fh.begin(writing(Individual, buf, count, datatype)?)
}

/// Ends a split `MPI_File_write_all`.
pub fn MPI_File_write_all_end(fh: &Arc<File>, _buf: ConstAddress, status: Option<&mut MPI_Status>) -> Result<()> {
    report(fh.end(IoDirection::Write), status)
}

/// Reads collectively at the shared file pointer, in the order of the ranks.
pub fn MPI_File_read_ordered(
    fh: &Arc<File>,
    buf: Address,
    count: Count,
    datatype: &Arc<Datatype>,
    status: Option<&mut MPI_Status>,
) -> Result<()> {
    report(fh.access_all(reading(Ordered, buf, count, datatype)?), status)
}

/// Begins a split `MPI_File_read_ordered`.
pub fn MPI_File_read_ordered_begin(fh: &Arc<File>, buf: Address, count: Count, datatype: &Arc<Datatype>) -> Result<()> {
    fh.begin(reading(Ordered, buf, count, datatype)?)
}

/// Ends a split `MPI_File_read_ordered`.
pub fn MPI_File_read_ordered_end(fh: &Arc<File>, _buf: Address, status: Option<&mut MPI_Status>) -> Result<()> {
    report(fh.end(IoDirection::Read), status)
}

/// Writes collectively at the shared file pointer, in the order of the ranks.
pub fn MPI_File_write_ordered(
    fh: &Arc<File>,
    buf: ConstAddress,
    count: Count,
    datatype: &Arc<Datatype>,
    status: Option<&mut MPI_Status>,
) -> Result<()> {
    report(fh.access_all(writing(Ordered, buf, count, datatype)?), status)
}

/// Begins a split `MPI_File_write_ordered`.
pub fn MPI_File_write_ordered_begin(
    fh: &Arc<File>,
    buf: ConstAddress,
    count: Count,
    datatype: &Arc<Datatype>,
) -> Result<()> {
    fh.begin(writing(Ordered, buf, count, datatype)?)
}

/// Ends a split `MPI_File_write_ordered`.
pub fn MPI_File_write_ordered_end(fh: &Arc<File>, _buf: ConstAddress, status: Option<&mut MPI_Status>) -> Result<()> {
    report(fh.end(IoDirection::Write), status)
}
