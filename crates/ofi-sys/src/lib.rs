//! The part of libfabric's interface that Volley uses. [`Libfabric::new`] loads it at run time.
//!
//! `regenerate` makes the bindings from the headers of the oldest libfabric that is supported. Later versions only add
//! fields at the ends of structures, so an `fi_info` must come from the library and never be built or copied here.

#[allow(unsafe_op_in_unsafe_fn, clippy::missing_safety_doc, clippy::too_many_arguments, clippy::unused_unit)]
mod functions;
mod inline;
#[allow(non_camel_case_types)]
mod types;

pub use functions::Libfabric;
pub use inline::*;
pub use types::*;
