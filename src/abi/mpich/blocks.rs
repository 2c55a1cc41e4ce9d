//! Where Fortran's sentinels lie in MPICH's ABI. Volley's Fortran library includes this file.

use std::ffi::c_void;

use super::Sentinel;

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

/// The common blocks of `mpif.h`, and two variables of `mpi_f08`. A process may have several copies of each.
#[derive(Clone, Copy)]
pub enum Block {
    Priv1,
    Priv2,
    PrivC,
    Unweighted,
    WeightsEmpty,
    BufferAutomatic,
    F08Status,
    F08Statuses,
}

impl Block {
    #[allow(dead_code, reason = "only the Fortran library goes through them")]
    pub const ALL: [Block; 8] = {
        use Block::*;
        [Priv1, Priv2, PrivC, Unweighted, WeightsEmpty, BufferAutomatic, F08Status, F08Statuses]
    };

    /// The copy that the loader has picked for this library.
    #[inline]
    pub fn address(self) -> *mut c_void {
        let first = match self {
            Block::Priv1 => &raw mut mpipriv1_,
            Block::Priv2 => &raw mut mpipriv2_,
            Block::PrivC => &raw mut mpiprivc_,
            Block::Unweighted => &raw mut mpifcmb5_,
            Block::WeightsEmpty => &raw mut mpifcmb9_,
            Block::BufferAutomatic => &raw mut mpifcmba_,
            Block::F08Status => &raw mut MPIR_F08_MPI_STATUS_IGNORE_OBJ,
            Block::F08Statuses => &raw mut MPIR_F08_MPI_STATUSES_IGNORE_OBJ,
        };
        first.cast()
    }
}

impl Sentinel {
    /// Its block, and its offset there.
    #[inline]
    pub fn place(self) -> (Block, usize) {
        match self {
            Sentinel::Bottom => (Block::Priv1, 0),
            Sentinel::InPlace => (Block::Priv1, 4),
            Sentinel::Status => (Block::Priv1, 8),
            Sentinel::Statuses => (Block::Priv2, 0),
            Sentinel::Errcodes => (Block::Priv2, 20),
            Sentinel::Argvs => (Block::PrivC, 0),
            Sentinel::Argv => (Block::PrivC, 1),
            Sentinel::Unweighted => (Block::Unweighted, 0),
            Sentinel::WeightsEmpty => (Block::WeightsEmpty, 0),
            Sentinel::BufferAutomatic => (Block::BufferAutomatic, 0),
            Sentinel::F08Status => (Block::F08Status, 0),
            Sentinel::F08Statuses => (Block::F08Statuses, 0),
        }
    }
}
