//! The functions that Volley does not have yet: dynamic processes.
//!
//! They are written out so that they have prototypes, and so that their errors reach the right handler.

use std::ffi::c_char;

use super::prelude::*;
use crate::abi::*;

fn no_dynamic_processes() -> Result<()> {
    Err(error!(UnsupportedOperation, "Volley cannot start or connect to other jobs"))
}

/// Not implemented.
pub fn MPI_Comm_spawn(
    _command: &CStr,
    _argv: *mut *mut c_char,
    _maxprocs: i32,
    _info: MPI_Info,
    _root: i32,
    _comm: CommMeta,
    _intercomm: Out<MPI_Comm>,
    _array_of_errcodes: ArrayOut<i32>,
) -> Result<()> {
    no_dynamic_processes()
}

/// Not implemented.
pub fn MPI_Comm_spawn_multiple(
    _count: i32,
    _array_of_commands: *mut *mut c_char,
    _array_of_argv: *mut *mut *mut c_char,
    _array_of_maxprocs: Array<i32>,
    _array_of_info: Array<MPI_Info>,
    _root: i32,
    _comm: CommMeta,
    _intercomm: Out<MPI_Comm>,
    _array_of_errcodes: ArrayOut<i32>,
) -> Result<()> {
    no_dynamic_processes()
}

/// Not implemented.
pub fn MPI_Comm_accept(
    _port_name: &CStr,
    _info: MPI_Info,
    _root: i32,
    _comm: CommMeta,
    _newcomm: Out<MPI_Comm>,
) -> Result<()> {
    no_dynamic_processes()
}

/// Not implemented.
pub fn MPI_Comm_connect(
    _port_name: &CStr,
    _info: MPI_Info,
    _root: i32,
    _comm: CommMeta,
    _newcomm: Out<MPI_Comm>,
) -> Result<()> {
    no_dynamic_processes()
}

/// Not implemented.
pub fn MPI_Comm_join(_fd: i32, _intercomm: Out<MPI_Comm>) -> Result<()> {
    no_dynamic_processes()
}

/// Not implemented.
pub fn MPI_Open_port(_info: MPI_Info, _port_name: TextOut) -> Result<()> {
    no_dynamic_processes()
}

/// Not implemented.
pub fn MPI_Close_port(_port_name: &CStr) -> Result<()> {
    no_dynamic_processes()
}
