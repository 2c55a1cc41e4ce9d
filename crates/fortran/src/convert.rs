//! The arguments that differ between Fortran and C, other than handles, strings and arrays with descriptors.

use std::ptr::null_mut;

use crate::constants::MPI_UNDEFINED;
use crate::linkage::Sentinel;
use crate::procedures::{MPI_BUFFER_AUTOMATIC, MPI_IN_PLACE, MPI_STATUS_IGNORE};
use crate::{Lent, Pointer, read, startup, write};

cfg_select! {
    feature = "open-mpi-abi" => {
        const MPI_UNWEIGHTED: isize = 2;
        const MPI_WEIGHTS_EMPTY: isize = 3;
    }
    _ => {
        unsafe extern "C" {
            safe static MPI_UNWEIGHTED: isize;
            safe static MPI_WEIGHTS_EMPTY: isize;
        }
    }
}

/// C's form of an argument that may be one of the sentinels.
#[inline]
fn translate<const N: usize>(argument: Pointer, sentinels: [(Sentinel, isize); N]) -> Pointer {
    let found = sentinels.into_iter().find(|&(sentinel, _)| startup::is(sentinel, argument));
    found.map_or(argument, |(_, in_c)| in_c as Pointer)
}

#[inline]
pub fn buffer(buffer: Pointer) -> Pointer {
    let automatic = (Sentinel::BufferAutomatic, MPI_BUFFER_AUTOMATIC);
    translate(buffer, [(Sentinel::Bottom, 0), (Sentinel::InPlace, MPI_IN_PLACE), automatic])
}

/// A status, or an array of them.
#[inline]
pub fn status(status: Pointer) -> Pointer {
    let ignored = [Sentinel::Status, Sentinel::Statuses, Sentinel::F08Status, Sentinel::F08Statuses];
    translate(status, ignored.map(|sentinel| (sentinel, MPI_STATUS_IGNORE)))
}

pub fn weights(weights: Pointer) -> Pointer {
    translate(weights, [(Sentinel::Unweighted, MPI_UNWEIGHTED), (Sentinel::WeightsEmpty, MPI_WEIGHTS_EMPTY)])
}

pub fn errcodes(errcodes: Pointer) -> Pointer {
    translate(errcodes, [(Sentinel::Errcodes, 0)])
}

/// The address of a buffer that has been detached. Only `mpi_f08` has a variable that can hold it.
pub unsafe fn detached(result: Pointer, wanted: bool) -> Lent<Pointer, impl FnMut(&Pointer)> {
    Lent(null_mut(), move |&buffer: &Pointer| {
        let automatic = buffer as isize == MPI_BUFFER_AUTOMATIC;
        if wanted {
            // SAFETY: the caller's promise.
            unsafe { write(result, if automatic { Sentinel::BufferAutomatic.address() } else { buffer }) }
        }
    })
}

/// An address or an attribute, of which MPI-1's default integer takes the low bits.
pub unsafe fn narrowed(result: Pointer) -> Lent<isize, impl FnMut(&isize)> {
    // SAFETY: the caller's promise.
    unsafe { Lent(read::<i32>(result) as isize, move |&wide| write(result, wide as i32)) }
}

/// MPI-1's displacements, as addresses.
pub unsafe fn widened(array: Pointer, count: i32) -> Vec<isize> {
    // SAFETY: the caller's promise.
    (0..count as isize).map(|at| unsafe { *array.cast::<i32>().offset(at) } as isize).collect()
}

/// The index of a request, which counts from 1.
pub unsafe fn index(result: Pointer) -> Lent<i32, impl FnMut(&i32)> {
    // SAFETY: the caller's promise.
    Lent(MPI_UNDEFINED, move |&index: &i32| unsafe { write(result, index + i32::from(index != MPI_UNDEFINED)) })
}

/// As many indices of requests as the call says in `outcount`.
pub struct Indices {
    array: Pointer,
    outcount: Pointer,
}

pub unsafe fn indices(array: Pointer, outcount: Pointer) -> Indices {
    // SAFETY: the caller's promise. A call that fails early leaves the zero.
    unsafe { write(outcount, 0_i32) };
    Indices { array, outcount }
}

impl Indices {
    pub fn pass(&self) -> Pointer {
        self.array
    }
}

impl Drop for Indices {
    fn drop(&mut self) {
        // SAFETY: the call has written that many indices. `MPI_UNDEFINED` is negative.
        unsafe { (0..read::<i32>(self.outcount) as isize).for_each(|at| *self.array.cast::<i32>().offset(at) += 1) }
    }
}
