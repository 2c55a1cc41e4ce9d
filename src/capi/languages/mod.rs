//! What the Fortran and C++ libraries of MPICH's family need of the C library, beyond the standard's functions.
//!
//! A prebuilt program keeps its vendor's libraries, some of which bind every name as they load. Volley's own Fortran
//! library uses the same hooks.

#[cfg_attr(any(feature = "standard-abi", feature = "open-mpi-abi"), expect(dead_code, reason = "no hook declares one"))]
mod convention;

#[cfg(not(any(feature = "standard-abi", feature = "open-mpi-abi")))]
mod hooks;
#[cfg(not(any(feature = "standard-abi", feature = "open-mpi-abi")))]
mod vendors;

pub use convention::*;
