//! The ways in which a program may bend the standard and still get what it plainly means.
//!
//! Real programs do these things, and other MPI libraries deliver. Every place that lets one pass calls [`accept`].

use super::call;
pub use super::events::Bending;
use super::events::Event;

/// Marks the place where a call is found to bend the standard, and goes on.
///
/// Observers are told, except of the two that every call would have to test for. The checker finds those by itself.
#[inline(always)]
pub fn accept(bending: Bending) {
    if !matches!(bending, Bending::RoomyCount | Bending::NullStatus) {
        call::note(|| Event::Bent(bending));
    }
}
