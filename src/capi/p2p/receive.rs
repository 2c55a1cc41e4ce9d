//! Receives.

use super::{Incoming, usual};
use crate::call;
use crate::capi::prelude::*;
use crate::capi::request::{deliver, fill};
use crate::comm::Comm;
use crate::datatype::Datatype;
use crate::request::Request;

#[inline(never)]
fn start(buf: Address, count: usize, datatype: &Arc<Datatype>, source: i32, tag: i32, comm: &Comm) -> Result<Request> {
    Ok(Incoming::new(buf, count, datatype, source, tag, comm)?.start(&comm.channel))
}

#[inline(never)]
pub(super) fn complete(request: Request, status: Option<&mut MPI_Status>, name: &'static str) -> Result<()> {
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
    if let Some((buffer, source)) = usual(buf, count, datatype, source, tag, comm)
        && let Some(received) = comm.channel.receive_express(buffer, source, Some(tag))
    {
        fill(status, received);
        return Ok(());
    }
    complete(start(buf, count, datatype, source, tag, comm)?, status, "MPI_Recv")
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
    request.set(match usual(buf, count, datatype, source, tag, comm) {
        Some((buffer, source)) => comm.channel.irecv(buffer.into(), Some(source), Some(tag)),
        None => start(buf, count, datatype, source, tag, comm)?,
    })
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
