//! Collective communication. Each definition gives the blocking, nonblocking and persistent forms of its function.

mod arguments;
pub mod fast_path;
pub mod movement;
pub mod neighbourhood;
pub mod reduction;
mod staging;
