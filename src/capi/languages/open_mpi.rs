//! What Volley's Fortran library needs in Open MPI's ABI, where it converts each handle.

use std::cell::Cell;
use std::sync::atomic::{AtomicI32, Ordering::Relaxed};

use super::hooks::on_object;
use crate::abi::{MPI_Comm, MPI_Request};
use crate::capi::prelude::*;
use crate::capi::recovery::start_to_shrink;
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

/// `MPIX_Comm_ishrink`, which sets Fortran's handle when the request completes.
#[unsafe(no_mangle)]
extern "C" fn MPII_Comm_ishrink(comm: MPI_Comm, newcomm: &'static AtomicI32, request: &Cell<MPI_Request>) -> i32 {
    let deliver = move |shrunk: Option<Comm>| {
        newcomm.store(abi::to_int(Kind::Comm, shrunk.map(Arc::new).store()?), Relaxed);
        Ok(())
    };
    on_object("MPIX_Comm_ishrink", Kind::Comm, comm, |_, _| {
        request.set(start_to_shrink(&*Handle::<Comm>::new(comm).get("comm")?, deliver).store()?);
        Ok(())
    })
}
