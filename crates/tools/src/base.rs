//! The library's own errors and settings.

#![allow(dead_code, reason = "the tools use only a part of each file")]

#[path = "../../../src/base/error.rs"]
pub mod error;
#[path = "../../../src/base/settings.rs"]
pub mod settings;
