//! The ways in which a program may bend the standard and still get what it plainly means.
//!
//! Real programs do these things, and other MPI libraries deliver. Every place that lets one pass calls [`accept`].

/// Something that the standard forbids and Volley accepts.
#[derive(Clone, Copy, Debug)]
pub enum Bending {
    /// A collective's receive count is larger than what is sent.
    RoomyCount,
    /// A collective's send buffer and receive buffer share memory, without `MPI_IN_PLACE`.
    AliasedBuffers,
    /// A graph has `MPI_PROC_NULL` as a neighbour.
    NullNeighbour,
    /// A count of zero comes with a datatype that is null, invalid or not committed.
    NoDatatype,
}

/// Marks the place where a call is found to bend the standard, and goes on.
#[inline(always)]
pub fn accept(_: Bending) {}
