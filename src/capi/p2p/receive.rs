//! Receives.

use super::Incoming;
use crate::call;
use crate::capi::prelude::*;
use crate::capi::request::{deliver, fill};
use crate::comm::Comm;
use crate::datatype::Datatype;
use crate::request::Request;

#[inline(never)]
pub(super) fn complete(
    receive: Incoming,
    comm: &Comm,
    status: Option<&mut MPI_Status>,
    name: &'static str,
) -> Result<()> {
    let request = receive.start(&comm.channel);
    if !request.is_complete() {
        call::within(name, || request.settle());
    }
    deliver(request.finish(), status)
}

/// Receives a message.
#[inline(always)]
pub fn MPI_Recv(
    buf: Address,
    count: Count,
    datatype: &Arc<Datatype>,
    source: i32,
    tag: i32,
    comm: &Arc<Comm>,
    status: Option<&mut MPI_Status>,
) -> Result<()> {
    let receive = Incoming::new(buf, count, datatype, source, tag, comm)?;
    let Some(received) = receive.express(&comm.channel) else { return complete(receive, comm, status, "MPI_Recv") };
    fill(status, received);
    Ok(())
}

/// Starts a receive.
#[inline(always)]
pub fn MPI_Irecv(
    buf: Address,
    count: Count,
    datatype: &Arc<Datatype>,
    source: i32,
    tag: i32,
    comm: &Arc<Comm>,
    request: Out<Request>,
) -> Result<()> {
    request.set(Incoming::new(buf, count, datatype, source, tag, comm)?.start(&comm.channel))
}

/// Makes a persistent request for a receive.
pub fn MPI_Recv_init(
    buf: Address,
    count: Count,
    datatype: &Arc<Datatype>,
    source: i32,
    tag: i32,
    comm: &Arc<Comm>,
    request: Out<Request>,
) -> Result<()> {
    let (receive, channel) = (Incoming::new(buf, count, datatype, source, tag, comm)?, comm.channel.clone());
    let start = move || Ok(receive.clone().start(&channel));
    request.set(Request::persistent(start).in_context(comm.channel.context().to_bits()))
}
