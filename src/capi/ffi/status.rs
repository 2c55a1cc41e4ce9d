//! Statuses as parameters: required, optional, and in arrays.

use super::{FromC, null_pointer};
use crate::abi::{self, MPI_Status};
use crate::base::error::Result;
use crate::base::leniency::{self, Bending};
use crate::error;

/// Null is `MPI_STATUS_IGNORE` in some ABIs, so programs give it in all.
#[inline(always)]
fn is_ignored(raw: *mut MPI_Status) -> bool {
    if raw.is_null() && abi::MPI_STATUS_IGNORE != 0 {
        leniency::accept(Bending::NullStatus);
    }
    raw.is_null() || raw as isize == abi::MPI_STATUS_IGNORE
}

impl FromC<*mut MPI_Status> for Option<&mut MPI_Status> {
    #[inline]
    unsafe fn from_c(raw: *mut MPI_Status, _: &'static str) -> Result<Self> {
        // SAFETY: the caller's promise.
        Ok((!is_ignored(raw)).then(|| unsafe { &mut *raw }))
    }
}

impl FromC<*mut MPI_Status> for &mut MPI_Status {
    #[inline]
    unsafe fn from_c(raw: *mut MPI_Status, name: &'static str) -> Result<Self> {
        // SAFETY: the caller's promise.
        unsafe { <&MPI_Status>::from_c(raw.cast_const(), name).map(|_| &mut *raw) }
    }
}

impl FromC<*const MPI_Status> for &MPI_Status {
    #[inline]
    unsafe fn from_c(raw: *const MPI_Status, name: &'static str) -> Result<Self> {
        if raw as isize == abi::MPI_STATUS_IGNORE {
            return Err(error!(Arg, "{name} is MPI_STATUS_IGNORE, but must be a status"));
        }
        // SAFETY: the caller's promise.
        unsafe { raw.as_ref() }.ok_or_else(|| null_pointer(name))
    }
}

/// An array of statuses, or `MPI_STATUSES_IGNORE`.
pub struct Statuses(*mut MPI_Status);

impl FromC<*mut MPI_Status> for Statuses {
    #[inline]
    unsafe fn from_c(raw: *mut MPI_Status, _: &'static str) -> Result<Self> {
        Ok(Statuses(raw))
    }
}

impl Statuses {
    /// The first `len` statuses, or none at all if they are ignored: use `get_mut` on the result.
    #[inline]
    pub fn slice_mut(&mut self, len: usize) -> Result<&mut [MPI_Status]> {
        if len == 0 || is_ignored(self.0) {
            return Ok(&mut []);
        }
        // SAFETY: the caller of `from_c` vouched for as many statuses as the standard has the call use.
        Ok(unsafe { std::slice::from_raw_parts_mut(self.0, len) })
    }
}
