//! Receives.

use std::ffi::c_void;

use super::{Incoming, Usual};
use crate::abi::{MPI_Comm, MPI_Datatype, MPI_Request};
use crate::capi::prelude::*;
use crate::capi::request::fill;
use crate::comm::Comm;
use crate::datatype::Datatype;
use crate::request::{Request, Status};

/// # Safety
/// The arguments are as the standard requires.
#[inline(always)]
pub unsafe fn try_MPI_Recv(
    buf: *mut c_void,
    count: i32,
    datatype: MPI_Datatype,
    source: i32,
    tag: i32,
    comm: MPI_Comm,
    status: *mut MPI_Status,
) -> Option<()> {
    let ignored = status as isize == abi::MPI_STATUS_IGNORE;
    // SAFETY: the caller's promise.
    let status = if ignored { None } else { Some(unsafe { status.as_mut() }?) };
    // SAFETY: the caller's promise.
    let Usual { buffer, peer, channel } = unsafe { Usual::new(buf, count, datatype, source, tag, comm) }?;
    channel
        .receive_at_once(buffer, peer, tag)
        .map(|bytes| fill(status, Status { source, tag, bytes, cancelled: false }))
}

/// # Safety
/// The arguments are as the standard requires.
#[inline(always)]
pub unsafe fn try_MPI_Irecv(
    buf: *mut c_void,
    count: i32,
    datatype: MPI_Datatype,
    source: i32,
    tag: i32,
    comm: MPI_Comm,
    request: *mut MPI_Request,
) -> Option<()> {
    // SAFETY: the caller's promise.
    let request = unsafe { request.as_mut() }?;
    // SAFETY: the caller's promise.
    let Usual { buffer, peer, channel } = unsafe { Usual::new(buf, count, datatype, source, tag, comm) }?;
    *request = abi::request_handle(channel.irecv(buffer.into(), Some(peer), Some(tag)).into_key().0);
    Some(())
}

/// Receives a message.
pub fn MPI_Recv(
    buf: Address,
    count: Count,
    datatype: Option<&Arc<Datatype>>,
    source: i32,
    tag: i32,
    comm: &Arc<Comm>,
    status: Option<&mut MPI_Status>,
) -> Result<()> {
    Incoming::new(buf, count, datatype, source, tag, comm)?.complete(&comm.channel, status)
}

/// Starts a receive.
pub fn MPI_Irecv(
    buf: Address,
    count: Count,
    datatype: Option<&Arc<Datatype>>,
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
    datatype: Option<&Arc<Datatype>>,
    source: i32,
    tag: i32,
    comm: &Arc<Comm>,
    request: Out<Request>,
) -> Result<()> {
    let (receive, channel) = (Incoming::new(buf, count, datatype, source, tag, comm)?, comm.channel.clone());
    let start = move || Ok(receive.clone().start(&channel));
    request.set(Request::persistent(start).in_context(comm.channel.context().to_bits()))
}
