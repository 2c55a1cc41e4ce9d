//! Receives.

use super::Incoming;
use crate::capi::prelude::*;
use crate::comm::Comm;
use crate::datatype::Datatype;
use crate::request::Request;

/// Receives a message.
#[inline(always)]
pub fn MPI_Recv(
    buf: Address,
    count: Count,
    datatype: Option<&Arc<Datatype>>,
    source: i32,
    tag: i32,
    comm: &Arc<Comm>,
    status: Option<&mut MPI_Status>,
) -> Result<()> {
    Incoming::new(buf, count, datatype, source, tag, comm)?.complete("MPI_Recv", &comm.channel, status)
}

/// Starts a receive.
#[inline(always)]
pub fn MPI_Irecv(
    buf: Address,
    count: Count,
    datatype: Option<&Arc<Datatype>>,
    source: i32,
    tag: i32,
    comm: &Arc<Comm>,
    request: Out<Request>,
) -> Result<()> {
    request.set(Incoming::new(buf, count, datatype, source, tag, comm)?.start_in_background(&comm.channel))
}

/// Makes a persistent request for a receive.
pub fn MPI_Recv_init(
    buf: Address,
    count: Count,
    datatype: Option<&Arc<Datatype>>,
    source: i32,
    tag: i32,
    comm: &Arc<Comm>,
    request: Out<Request>,
) -> Result<()> {
    let (receive, channel) = (Incoming::new(buf, count, datatype, source, tag, comm)?, comm.channel.clone());
    let start = move || Ok(receive.clone().start_in_background(&channel));
    request.set(Request::persistent(start).in_context(comm.channel.context().to_bits()))
}
