//! What every layer uses. Nothing here imports another folder.

pub mod call;
#[expect(unsafe_code, reason = "an allocator")]
pub mod collections;
pub mod error;
pub mod events;
pub mod leniency;
pub mod per_process;
pub mod settings;
