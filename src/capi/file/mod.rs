//! MPI-IO.

pub mod access;
pub mod collective_access;
pub mod datarep;
pub mod manipulation;

use super::prelude::*;
use crate::base::call;
use crate::base::events::Event;
use crate::datatype::Datatype;
use crate::io::{File, FileAccess, FilePosition, IoDirection, Memory};
use crate::request::Status;

// SAFETY: no other type is of this kind.
unsafe impl Object for File {
    const KIND: Kind = Kind::File;

    fn meta(&self) -> Option<&Meta> {
        Some(&self.meta)
    }
}

fn natural(value: Offset, name: &str) -> Result<usize> {
    usize::load(value as isize, name)
}

fn at(offset: Offset) -> FilePosition {
    FilePosition::At(offset as isize)
}

fn reading(position: FilePosition, buf: Address, count: Count, datatype: &Arc<Datatype>) -> Result<FileAccess> {
    let memory = Memory { buffer: buf.buffer(count, datatype)?, datatype: datatype.clone(), address: buf.origin() };
    call::note(|| Event::Moved { bytes: memory.buffer.len() });
    Ok(FileAccess { direction: IoDirection::Read, position, memory })
}

fn writing(position: FilePosition, buf: ConstAddress, count: Count, datatype: &Arc<Datatype>) -> Result<FileAccess> {
    Ok(FileAccess { direction: IoDirection::Write, ..reading(position, buf, count, datatype)? })
}

fn report(outcome: Result<Status>, status: Option<&mut MPI_Status>) -> Result<()> {
    if let Some(status) = status {
        status.set_bytes(outcome.as_ref().map_or(0, |done| done.bytes));
        status.set_cancelled(false);
    }
    outcome.map(drop)
}
