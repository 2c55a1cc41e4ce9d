//! Point-to-point communication within a context: ranks become processes, and calls become a worker's operations.

mod buffered;
mod channel;
mod observed;
mod probe;

pub use buffered::SendBuffer;
pub use channel::Channel;
pub use probe::Message;

pub use crate::protocol::{Context, Mode};
