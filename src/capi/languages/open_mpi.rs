//! What Volley's Fortran library needs in Open MPI's ABI, where it converts each handle of an array.

use crate::abi::MPI_Comm;
use crate::capi::prelude::*;
use crate::comm::Comm;

/// How many datatypes an all-to-all on `comm` takes for sending and for receiving, with all peers or with `neighbours`.
/// It is none if `comm` is unfit, which is left for the all-to-all itself to report.
#[unsafe(no_mangle)]
extern "C" fn MPII_Comm_degrees(comm: MPI_Comm, neighbours: bool, degrees: &mut [usize; 2]) {
    let of = |comm: Pinned<Comm>| match neighbours {
        true => comm.neighbours().ok().map(|found| [found.destinations.len(), found.sources.len()]),
        false => Some([comm.peers().len(); 2]),
    };
    *degrees = abi::lookup(comm).and_then(of).unwrap_or_default();
}
