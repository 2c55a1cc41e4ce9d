//! The names of communicators, datatypes and windows.

use super::prelude::*;
use crate::abi::{MPI_Comm, MPI_Datatype, MPI_Win, Word};
use crate::datatype::Datatype;

/// Trailing spaces do not count, and a name that is too long is cut.
fn set(object: &Meta, name: &str) -> Result<()> {
    object.set_name(name[..name.floor_char_boundary(abi::MPI_MAX_OBJECT_NAME - 1)].trim_end_matches(' '));
    Ok(())
}

/// A null handle has the name of its constant.
fn get<M: Load>(kind: Kind, handle: Word, parameter: &str, name_of: fn(M) -> String) -> Result<String> {
    match abi::name_of(kind, handle) {
        Some(constant) if handle == abi::null(kind) => Ok(constant.into()),
        _ => M::load(handle, parameter).map(name_of),
    }
}

/// Names a communicator.
pub fn MPI_Comm_set_name(comm: CommMeta, comm_name: String) -> Result<()> {
    set(&comm, &comm_name)
}

/// Gets the name of a communicator.
pub fn MPI_Comm_get_name(comm: MPI_Comm, comm_name: TextOut, resultlen: Out<usize>) -> Result<()> {
    let name = get(Kind::Comm, comm as Word, "comm", |comm: CommMeta| comm.name())?;
    resultlen.set(comm_name.set(&name, abi::MPI_MAX_OBJECT_NAME)?)
}

/// Names a datatype.
pub fn MPI_Type_set_name(datatype: &Arc<Datatype>, type_name: String) -> Result<()> {
    set(&datatype.meta, &type_name)
}

/// Gets the name of a datatype.
pub fn MPI_Type_get_name(datatype: MPI_Datatype, type_name: TextOut, resultlen: Out<usize>) -> Result<()> {
    let name = get(Kind::Datatype, datatype as Word, "datatype", |datatype: Pinned<Datatype>| datatype.meta.name())?;
    resultlen.set(type_name.set(&name, abi::MPI_MAX_OBJECT_NAME)?)
}

/// Names a window.
pub fn MPI_Win_set_name(win: WinMeta, win_name: String) -> Result<()> {
    set(&win, &win_name)
}

/// Gets the name of a window.
pub fn MPI_Win_get_name(win: MPI_Win, win_name: TextOut, resultlen: Out<usize>) -> Result<()> {
    let name = get(Kind::Win, win as Word, "win", |win: WinMeta| win.name())?;
    resultlen.set(win_name.set(&name, abi::MPI_MAX_OBJECT_NAME)?)
}
