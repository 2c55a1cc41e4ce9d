//! What C sees of Fortran's ignored statuses. The Fortran library in use sets them.

use std::ptr::null_mut;
use std::sync::atomic::AtomicPtr;

use super::{MPI_F08_status, MPI_Fint};

#[unsafe(no_mangle)]
pub static MPI_F_STATUS_IGNORE: AtomicPtr<MPI_Fint> = AtomicPtr::new(null_mut());
#[unsafe(no_mangle)]
pub static MPI_F_STATUSES_IGNORE: AtomicPtr<MPI_Fint> = AtomicPtr::new(null_mut());
#[unsafe(no_mangle)]
pub static MPI_F08_STATUS_IGNORE: AtomicPtr<MPI_F08_status> = AtomicPtr::new(null_mut());
#[unsafe(no_mangle)]
pub static MPI_F08_STATUSES_IGNORE: AtomicPtr<MPI_F08_status> = AtomicPtr::new(null_mut());
