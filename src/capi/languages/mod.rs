//! What the Fortran and C++ libraries of MPICH's family need of the C library, beyond the standard's functions.
//!
//! A prebuilt program keeps its vendor's libraries, some of which bind every name as they load. Volley's own Fortran
//! library uses the same hooks.

mod hooks;
mod vendors;
