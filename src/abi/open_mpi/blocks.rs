//! Where Fortran's sentinels lie in Open MPI's ABI. Volley's Fortran library includes this file.

use std::ffi::c_void;

use super::Sentinel;

unsafe extern "C" {
    static mut mpi_fortran_bottom_: u8;
    static mut mpi_fortran_in_place_: u8;
    static mut mpi_fortran_buffer_automatic_: u8;
    static mut mpi_fortran_status_ignore_: u8;
    static mut mpi_fortran_statuses_ignore_: u8;
    static mut mpi_fortran_errcodes_ignore_: u8;
    static mut mpi_fortran_argv_null_: u8;
    static mut mpi_fortran_argvs_null_: u8;
    static mut mpi_fortran_unweighted_: u8;
    static mut mpi_fortran_weights_empty_: u8;
}

/// The common blocks, each of one sentinel. A process may have several copies of each.
#[derive(Clone, Copy)]
pub enum Block {
    Bottom,
    InPlace,
    BufferAutomatic,
    Status,
    Statuses,
    Errcodes,
    Argv,
    Argvs,
    Unweighted,
    WeightsEmpty,
}

impl Block {
    #[allow(dead_code, reason = "only the Fortran library goes through them")]
    pub const ALL: [Block; 10] = {
        use Block::*;
        [Bottom, InPlace, BufferAutomatic, Status, Statuses, Errcodes, Argv, Argvs, Unweighted, WeightsEmpty]
    };

    /// The copy that the loader has picked for this library.
    #[inline]
    pub fn address(self) -> *mut c_void {
        let first = match self {
            Block::Bottom => &raw mut mpi_fortran_bottom_,
            Block::InPlace => &raw mut mpi_fortran_in_place_,
            Block::BufferAutomatic => &raw mut mpi_fortran_buffer_automatic_,
            Block::Status => &raw mut mpi_fortran_status_ignore_,
            Block::Statuses => &raw mut mpi_fortran_statuses_ignore_,
            Block::Errcodes => &raw mut mpi_fortran_errcodes_ignore_,
            Block::Argv => &raw mut mpi_fortran_argv_null_,
            Block::Argvs => &raw mut mpi_fortran_argvs_null_,
            Block::Unweighted => &raw mut mpi_fortran_unweighted_,
            Block::WeightsEmpty => &raw mut mpi_fortran_weights_empty_,
        };
        first.cast()
    }
}

impl Sentinel {
    /// Its block, and its offset there. `mpi_f08` has the same ignored statuses as the older bindings.
    #[inline]
    pub fn place(self) -> (Block, usize) {
        let block = match self {
            Sentinel::Bottom => Block::Bottom,
            Sentinel::InPlace => Block::InPlace,
            Sentinel::BufferAutomatic => Block::BufferAutomatic,
            Sentinel::Status | Sentinel::F08Status => Block::Status,
            Sentinel::Statuses | Sentinel::F08Statuses => Block::Statuses,
            Sentinel::Errcodes => Block::Errcodes,
            Sentinel::Argv => Block::Argv,
            Sentinel::Argvs => Block::Argvs,
            Sentinel::Unweighted => Block::Unweighted,
            Sentinel::WeightsEmpty => Block::WeightsEmpty,
        };
        (block, 0)
    }
}
