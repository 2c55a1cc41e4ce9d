//! Packing data into the program's own buffers, natively or as external32. Packed data carries no header.

use super::prelude::*;
use crate::datatype::{Buffer, Datatype, Predefined};

/// The `len` bytes at `position` in a buffer of `size`, and the position after them.
fn stretch(buffer: Address, size: usize, position: usize, len: usize) -> Result<(Buffer, usize)> {
    let name = buffer.name();
    match size.checked_sub(position) {
        None => Err(error!(Arg, "position is {position}, but {name} has only {size} bytes")),
        Some(left) if left < len => {
            Err(error!(Truncate, "the data takes {len} bytes, but {name} has only {left} after position {position}"))
        }
        Some(_) if len == 0 => Ok((Buffer::empty(), position)),
        Some(_) => Ok((buffer.buffer(size, Predefined::Byte.datatype())?.slice(position, len), position + len)),
    }
}

/// The size of an array in `datarep`.
fn external_size(datarep: &str, count: usize, datatype: &Datatype) -> Result<usize> {
    if datarep != "external32" {
        return Err(error!(UnsupportedDatarep, "datarep is {datarep:?}, but must be \"external32\""));
    }
    datatype.size_of(count).map(|_| count * datatype.external_size())
}

/// Appends data to a buffer of packed bytes.
pub fn MPI_Pack(
    inbuf: ConstAddress,
    incount: Count,
    datatype: &Arc<Datatype>,
    outbuf: Address,
    outsize: Count,
    position: InOut<Count>,
    _comm: CommMeta,
) -> Result<()> {
    let data = inbuf.buffer(incount, datatype)?;
    let (packed, end) = stretch(outbuf, outsize, position.get()?, data.len())?;
    packed.copy_from(&data);
    position.set(end)
}

/// Takes the next data from a buffer of packed bytes.
pub fn MPI_Unpack(
    inbuf: ConstAddress,
    insize: Count,
    position: InOut<Count>,
    outbuf: Address,
    outcount: Count,
    datatype: &Arc<Datatype>,
    _comm: CommMeta,
) -> Result<()> {
    let data = outbuf.buffer(outcount, datatype)?;
    let (packed, end) = stretch(inbuf, insize, position.get()?, data.len())?;
    data.copy_from(&packed);
    position.set(end)
}

/// Gets the bytes that packing some data takes, or `MPI_UNDEFINED` if they overflow the result.
pub fn MPI_Pack_size(incount: Count, datatype: &Arc<Datatype>, _comm: CommMeta, size: Out<Count>) -> Result<()> {
    size.set_or_undefined(datatype.size_of(incount).ok())
}

/// Appends data to a buffer of external32.
pub fn MPI_Pack_external(
    datarep: String,
    inbuf: ConstAddress,
    incount: Count,
    datatype: &Arc<Datatype>,
    outbuf: Address,
    outsize: Extent,
    position: InOut<Extent>,
) -> Result<()> {
    let (position, len) = (position.cast::<usize>(), external_size(&datarep, incount, datatype)?);
    let (packed, end) = stretch(outbuf, usize::load(outsize, "outsize")?, position.get()?, len)?;
    datatype.export(&inbuf.buffer(incount, datatype)?, &packed);
    position.set(end)
}

/// Takes the next data from a buffer of external32.
pub fn MPI_Unpack_external(
    datarep: String,
    inbuf: ConstAddress,
    insize: Extent,
    position: InOut<Extent>,
    outbuf: Address,
    outcount: Count,
    datatype: &Arc<Datatype>,
) -> Result<()> {
    let (position, len) = (position.cast::<usize>(), external_size(&datarep, outcount, datatype)?);
    let (packed, end) = stretch(inbuf, usize::load(insize, "insize")?, position.get()?, len)?;
    datatype.import(&packed, &outbuf.buffer(outcount, datatype)?);
    position.set(end)
}

/// Gets the bytes that some data takes in external32.
pub fn MPI_Pack_external_size(
    datarep: String,
    incount: Count,
    datatype: &Arc<Datatype>,
    size: Out<Extent>,
) -> Result<()> {
    size.cast().set(external_size(&datarep, incount, datatype)?)
}
