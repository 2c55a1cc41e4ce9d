//! The hidden part of a status: the message's length in bytes, and whether it was cancelled.
//!
//! Each ABI gives it two ints. They are filled as MPICH fills them, since MPICH's Fortran library copies statuses.

use super::{MPI_F_STATUS_SIZE, MPI_Fint, MPI_Status};

impl MPI_Status {
    /// Fortran's array, which has the same layout.
    pub fn to_integers(self) -> [MPI_Fint; MPI_F_STATUS_SIZE] {
        // SAFETY: a status is ints with no padding.
        unsafe { std::mem::transmute(self) }
    }

    pub fn from_integers(integers: [MPI_Fint; MPI_F_STATUS_SIZE]) -> Self {
        // SAFETY: any ints make a status.
        unsafe { std::mem::transmute(integers) }
    }

    /// Fills in all but `MPI_ERROR`, which only calls that complete several requests may change.
    #[inline]
    pub fn fill(&mut self, source: i32, tag: i32, bytes: usize, cancelled: bool) {
        self.MPI_SOURCE = source;
        self.MPI_TAG = tag;
        self.length = [bytes as u32, ((bytes >> 32) as u32) << 1 | u32::from(cancelled)];
    }

    #[inline]
    pub fn bytes(&self) -> usize {
        self.length[0] as usize | (self.length[1] as usize >> 1) << 32
    }

    #[inline]
    pub fn cancelled(&self) -> bool {
        self.length[1] & 1 != 0
    }

    pub fn set_bytes(&mut self, bytes: usize) {
        self.fill(self.MPI_SOURCE, self.MPI_TAG, bytes, self.cancelled());
    }

    pub fn set_cancelled(&mut self, cancelled: bool) {
        self.fill(self.MPI_SOURCE, self.MPI_TAG, self.bytes(), cancelled);
    }
}
