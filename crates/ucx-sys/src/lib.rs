//! The part of UCX's UCP interface that Volley uses. [`Ucp::new`] loads it at run time.
//!
//! `regenerate` makes the bindings from the headers of the oldest UCX that is supported. Later versions accept these
//! structures, because each says in a mask which of its fields are there.

#[allow(unsafe_op_in_unsafe_fn, clippy::missing_safety_doc, clippy::too_many_arguments, clippy::unused_unit)]
mod functions;
#[allow(non_camel_case_types)]
mod platform;
#[allow(non_camel_case_types)]
mod types;

pub use functions::Ucp;
pub use platform::*;
pub use types::*;
