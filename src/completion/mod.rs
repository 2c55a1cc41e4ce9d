//! The record behind each request, and how it completes.
//!
//! Two sides hold a record: the one that does the work ([`Pending`]) and the one that waits ([`Watched`]).
//! Each handle is unique and is consumed when its part is over, so use after free does not compile. Records are never
//! unmapped, so a program's stale handle leads to an error and not to a wild pointer.

mod key;
mod record;
mod state;
mod status;
mod table;
mod waiter;

pub use key::Key;
pub use record::{Awaited, Pending, Record, Watched};
pub use status::{Outcome, Status};
pub use table::{Records, find};
pub use waiter::{Cause, Waiter, poll_again};
