//! What C sees of Fortran's ignored statuses. They are set when MPI starts, or by the Fortran library in use.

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

/// Points them at the copies of the sentinels that the loader has picked.
#[cfg(not(feature = "standard-abi"))]
pub(super) fn fill_ignored_statuses() {
    use std::sync::atomic::Ordering::Relaxed;

    use super::fortran::Sentinel;

    MPI_F_STATUS_IGNORE.store(Sentinel::Status.address().cast(), Relaxed);
    MPI_F_STATUSES_IGNORE.store(Sentinel::Statuses.address().cast(), Relaxed);
    MPI_F08_STATUS_IGNORE.store(Sentinel::F08Status.address().cast(), Relaxed);
    MPI_F08_STATUSES_IGNORE.store(Sentinel::F08Statuses.address().cast(), Relaxed);
}
