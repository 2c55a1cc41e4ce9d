//! The ways in which a program may bend the standard and still get what it plainly means.
//!
//! Real programs do these things, and other MPI libraries deliver. Every place that lets one pass calls [`accept`].

use super::call;
use super::events::Event;

/// Something that the standard forbids and Volley accepts.
#[derive(Clone, Copy, Debug)]
pub enum Bending {
    /// A collective's receive count is larger than what is sent.
    RoomyCount,
    /// The send buffer and the receive buffer of a collective or a reduction share memory, without `MPI_IN_PLACE`.
    AliasedBuffers,
    /// A graph has `MPI_PROC_NULL` as a neighbour.
    NullNeighbour,
    /// A count of zero comes with a datatype that is null, invalid or not committed.
    NoDatatype,
    /// `MPI_Reduce` is given `MPI_IN_PLACE` away from the root.
    InPlaceAwayFromRoot,
    /// A null pointer stands for `MPI_STATUS_IGNORE` or `MPI_STATUSES_IGNORE`.
    NullStatus,
    /// A rank is excluded from a group twice.
    RepeatedRank,
    /// The color of a split is negative.
    NegativeColor,
    /// An array has room for fewer than all dimensions of a grid.
    FewDimensions,
    /// An attribute key is freed again while attributes have it.
    FreedKey,
}

/// Marks the place where a call is found to bend the standard, and goes on.
///
/// Observers are told, except of the two that every call would have to test for. The checker finds those by itself.
#[inline(always)]
pub fn accept(bending: Bending) {
    if !matches!(bending, Bending::RoomyCount | Bending::NullStatus) {
        call::note(|| Event::Bent(bending));
    }
}
