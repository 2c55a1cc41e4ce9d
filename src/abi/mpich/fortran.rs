//! What Fortran's libraries and the C library agree on in MPICH's ABI. Volley's Fortran library includes this file.

use std::ffi::c_void;

// How an attribute is set or read: as C's pointer, or as one of Fortran's two kinds of integer.
pub const AS_POINTER: i32 = 0;
pub const AS_ADDRESS: i32 = 1;
pub const AS_INT: i32 = 3;

/// Calls a copy callback in its own language. It gets that callback, the handle, the key, the extra state, how the
/// attribute was set, its value, and places for the copy and the flag.
pub type CopyProxy = unsafe extern "C" fn(*const (), i32, i32, isize, i32, isize, &mut isize, &mut i32) -> i32;
/// It gets the delete callback, the handle, the key, how the attribute was set, its value and the extra state.
pub type DeleteProxy = unsafe extern "C" fn(*const (), i32, i32, i32, isize, isize) -> i32;

// The common blocks of `mpif.h` and two variables of `mpi_f08`. The loader picks one of their definitions for all.
unsafe extern "C" {
    static mut mpipriv1_: u8;
    static mut mpipriv2_: u8;
    static mut mpiprivc_: u8;
    static mut mpifcmb5_: u8;
    static mut mpifcmb9_: u8;
    static mut mpifcmba_: u8;
    static mut MPIR_F08_MPI_STATUS_IGNORE_OBJ: u8;
    static mut MPIR_F08_MPI_STATUSES_IGNORE_OBJ: u8;
}

/// The variables whose addresses Fortran passes where C has special pointers.
#[derive(Clone, Copy)]
pub enum Sentinel {
    Bottom,
    InPlace,
    BufferAutomatic,
    Status,
    Statuses,
    F08Status,
    F08Statuses,
    Errcodes,
    Argv,
    Argvs,
    Unweighted,
    WeightsEmpty,
}

impl Sentinel {
    #[inline]
    pub fn address(self) -> *mut c_void {
        let (block, offset) = match self {
            Sentinel::Bottom => (&raw mut mpipriv1_, 0),
            Sentinel::InPlace => (&raw mut mpipriv1_, 4),
            Sentinel::Status => (&raw mut mpipriv1_, 8),
            Sentinel::Statuses => (&raw mut mpipriv2_, 0),
            Sentinel::Errcodes => (&raw mut mpipriv2_, 20),
            Sentinel::Argvs => (&raw mut mpiprivc_, 0),
            Sentinel::Argv => (&raw mut mpiprivc_, 1),
            Sentinel::Unweighted => (&raw mut mpifcmb5_, 0),
            Sentinel::WeightsEmpty => (&raw mut mpifcmb9_, 0),
            Sentinel::BufferAutomatic => (&raw mut mpifcmba_, 0),
            Sentinel::F08Status => (&raw mut MPIR_F08_MPI_STATUS_IGNORE_OBJ, 0),
            Sentinel::F08Statuses => (&raw mut MPIR_F08_MPI_STATUSES_IGNORE_OBJ, 0),
        };
        block.wrapping_add(offset).cast()
    }
}
