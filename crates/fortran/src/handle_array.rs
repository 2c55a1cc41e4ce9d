//! Arrays of handles in Open MPI's ABI, where C's are twice as wide as Fortran's.

use smallvec::{SmallVec, smallvec};

use crate::handle::{ToC, ToFortran, UNSET};
use crate::procedures::PMPI_Comm_f2c;
use crate::{Pointer, Sentinel, read, startup};

/// The requests of a usual exchange with neighbours need no allocation.
type Handles = SmallVec<[isize; 32]>;

unsafe extern "C" {
    safe fn MPII_Comm_degrees(comm: isize, neighbours: bool, degrees: &mut [usize; 2]);
}

/// Handles that the call only reads.
pub unsafe fn input(array: Pointer, len: usize, to_c: ToC) -> Handles {
    // SAFETY: the caller's promise.
    (0..len).map(|at| to_c(unsafe { *array.cast::<i32>().add(at) })).collect()
}

/// Handles that the call makes, as many as it likes.
pub unsafe fn results(array: Pointer, len: usize, to_fortran: ToFortran) -> LentArray<impl Fn(usize, isize)> {
    LentArray(smallvec![UNSET; len], move |at, handle| {
        if handle != UNSET {
            // SAFETY: the caller's promise.
            unsafe { *array.cast::<i32>().add(at) = to_fortran(handle) }
        }
    })
}

/// Requests. A call changes one only by making it null. The others are not written, since they may be constants.
pub unsafe fn requests(array: Pointer, len: usize, to_c: ToC) -> LentArray<impl Fn(usize, isize)> {
    const NULL: i32 = 0;
    let null = to_c(NULL);
    // SAFETY: the caller's promise.
    unsafe {
        LentArray(input(array, len, to_c), move |at, handle| {
            let request = array.cast::<i32>().add(at);
            if handle == null && *request != NULL {
                *request = NULL;
            }
        })
    }
}

/// The array that C gets in place of Fortran's, and what hands each element back when it is dropped.
pub struct LentArray<F: Fn(usize, isize)>(Handles, F);

impl<F: Fn(usize, isize)> LentArray<F> {
    pub fn pass(&mut self) -> Pointer {
        self.0.as_mut_ptr().cast()
    }
}

impl<F: Fn(usize, isize)> Drop for LentArray<F> {
    fn drop(&mut self) {
        self.0.iter().enumerate().for_each(|(at, &handle)| (self.1)(at, handle));
    }
}

/// The length of `sendtypes` in an all-to-all with all peers or with `neighbours`. In place, it may be anything.
pub unsafe fn sendtypes(comm: Pointer, neighbours: bool, sendbuf: Pointer) -> usize {
    // SAFETY: the caller's promise.
    if !neighbours && startup::is(Sentinel::InPlace, sendbuf) { 0 } else { unsafe { degrees(comm, neighbours)[0] } }
}

pub unsafe fn recvtypes(comm: Pointer, neighbours: bool) -> usize {
    // SAFETY: the caller's promise.
    unsafe { degrees(comm, neighbours)[1] }
}

unsafe fn degrees(comm: Pointer, neighbours: bool) -> [usize; 2] {
    let mut degrees = [0; 2];
    // SAFETY: the caller's promise.
    MPII_Comm_degrees(PMPI_Comm_f2c(unsafe { read(comm) }), neighbours, &mut degrees);
    degrees
}
