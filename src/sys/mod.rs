//! Thin, safe wrappers around the operating system.

pub mod inherited;
pub mod pmix;
