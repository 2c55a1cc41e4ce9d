//! Fortran's sentinels, and the variables through which C and the Fortran libraries of MPICH's family find them.
//!
//! A program or one of those libraries may define any of these too, so they are filled in at run time, in whichever
//! copy the loader has picked.

use std::ffi::c_void;
use std::ptr::null_mut;
use std::sync::atomic::{AtomicPtr, Ordering::Relaxed};

use super::{Sentinel, UNWEIGHTED, WEIGHTS_EMPTY};
use crate::abi;

blocks! {
    mpipriv1_: 28,
    mpipriv2_: 24,
    mpiprivc_: 2,
    mpifcmb5_: 4,
    mpifcmb9_: 4,
    mpifcmba_: 4,
    MPIR_F08_MPI_STATUS_IGNORE_OBJ: 20,
    MPIR_F08_MPI_STATUSES_IGNORE_OBJ: 20,
}

macro_rules! pointers {
    ($($name:ident = $value:expr,)*) => {
        $(#[unsafe(no_mangle)] static $name: AtomicPtr<c_void> = AtomicPtr::new(null_mut());)*

        fn fill_private_pointers() {
            $($name.store($value, Relaxed);)*
        }
    };
}

pointers! {
    MPIR_F_MPI_BOTTOM = Sentinel::Bottom.address(),
    MPIR_F_MPI_IN_PLACE = Sentinel::InPlace.address(),
    MPIR_F_MPI_BUFFER_AUTOMATIC = Sentinel::BufferAutomatic.address(),
    MPIR_F_MPI_UNWEIGHTED = Sentinel::Unweighted.address(),
    MPIR_F_MPI_WEIGHTS_EMPTY = Sentinel::WeightsEmpty.address(),
    MPI_F_ERRCODES_IGNORE = Sentinel::Errcodes.address(),
    MPI_F_ARGV_NULL = Sentinel::Argv.address(),
    MPI_F_ARGVS_NULL = Sentinel::Argvs.address(),
    MPIR_C_MPI_UNWEIGHTED = UNWEIGHTED as _,
    MPIR_C_MPI_WEIGHTS_EMPTY = WEIGHTS_EMPTY as _,
}

fn fill_pointers() {
    fill_private_pointers();
    abi::fill_ignored_statuses();
}

/// Runs when MPI starts. This ABI serves every program.
pub fn admit_program() -> crate::base::error::Result<()> {
    fill_pointers();
    Ok(())
}

/// The Fortran libraries call this before they first look for a sentinel.
#[unsafe(no_mangle)]
extern "C" fn mpirinitf_() {
    fill_pointers();
}
