//! What Fortran and C++ libraries need of the C library, beyond the standard's functions.
//!
//! A program that was built for MPICH's family keeps its vendor's libraries, some of which bind every name as they load.
//! Volley's own Fortran libraries use the same hooks.

mod hooks;
#[cfg(feature = "open-mpi-abi")]
mod open_mpi;
#[cfg(not(feature = "open-mpi-abi"))]
mod vendors;
