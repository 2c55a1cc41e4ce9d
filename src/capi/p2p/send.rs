//! Sends in standard, synchronous and ready mode. A ready send is a standard one.

use std::ffi::c_void;

use super::{Outgoing, Usual};
use crate::abi::{MPI_Comm, MPI_Datatype, MPI_Request};
use crate::capi::prelude::*;
use crate::comm::Comm;
use crate::datatype::Datatype;
use crate::p2p::Mode;
use crate::request::Request;

/// # Safety
/// The arguments are as the standard requires.
#[inline(always)]
pub unsafe fn try_MPI_Send(
    buf: *const c_void,
    count: i32,
    datatype: MPI_Datatype,
    dest: i32,
    tag: i32,
    comm: MPI_Comm,
) -> Option<()> {
    // SAFETY: the caller's promise.
    let Usual { buffer, peer, channel } = unsafe { Usual::new(buf, count, datatype, dest, tag, comm) }?;
    channel.send_express(buffer, peer, tag).then_some(())
}

/// # Safety
/// The arguments are as the standard requires.
#[inline(always)]
pub unsafe fn try_MPI_Isend(
    buf: *const c_void,
    count: i32,
    datatype: MPI_Datatype,
    dest: i32,
    tag: i32,
    comm: MPI_Comm,
    request: *mut MPI_Request,
) -> Option<()> {
    // SAFETY: the caller's promise.
    let request = unsafe { request.as_mut() }?;
    // SAFETY: the caller's promise.
    unsafe { try_MPI_Send(buf, count, datatype, dest, tag, comm) }?;
    *request = abi::request_handle(Request::done().into_key().0);
    Some(())
}

fn persistent(send: Outgoing, comm: &Comm, mode: Mode) -> Request {
    let channel = comm.channel.clone();
    Request::persistent(move || Ok(send.start(&channel, mode))).in_context(comm.channel.context().to_bits())
}

/// Sends a message, and returns once its buffer may be reused.
pub fn MPI_Send(
    buf: ConstAddress,
    count: Count,
    datatype: Option<&Arc<Datatype>>,
    dest: i32,
    tag: i32,
    comm: &Arc<Comm>,
) -> Result<()> {
    Outgoing::new(buf, count, datatype, dest, tag, comm)?.start(&comm.channel, Mode::Standard).wait().map(drop)
}

/// Sends a message, and returns once a receive has matched it.
pub fn MPI_Ssend(
    buf: ConstAddress,
    count: Count,
    datatype: Option<&Arc<Datatype>>,
    dest: i32,
    tag: i32,
    comm: &Arc<Comm>,
) -> Result<()> {
    Outgoing::new(buf, count, datatype, dest, tag, comm)?.start(&comm.channel, Mode::Synchronous).wait().map(drop)
}

/// Sends a message whose receive is already posted.
pub fn MPI_Rsend(
    buf: ConstAddress,
    count: Count,
    datatype: Option<&Arc<Datatype>>,
    dest: i32,
    tag: i32,
    comm: &Arc<Comm>,
) -> Result<()> {
    Outgoing::new(buf, count, datatype, dest, tag, comm)?.start(&comm.channel, Mode::Standard).wait().map(drop)
}

/// Starts a send.
pub fn MPI_Isend(
    buf: ConstAddress,
    count: Count,
    datatype: Option<&Arc<Datatype>>,
    dest: i32,
    tag: i32,
    comm: &Arc<Comm>,
    request: Out<Request>,
) -> Result<()> {
    request.set(Outgoing::new(buf, count, datatype, dest, tag, comm)?.start(&comm.channel, Mode::Standard))
}

/// Starts a send that completes once a receive has matched it.
pub fn MPI_Issend(
    buf: ConstAddress,
    count: Count,
    datatype: Option<&Arc<Datatype>>,
    dest: i32,
    tag: i32,
    comm: &Arc<Comm>,
    request: Out<Request>,
) -> Result<()> {
    request.set(Outgoing::new(buf, count, datatype, dest, tag, comm)?.start(&comm.channel, Mode::Synchronous))
}

/// Starts a send whose receive is already posted.
pub fn MPI_Irsend(
    buf: ConstAddress,
    count: Count,
    datatype: Option<&Arc<Datatype>>,
    dest: i32,
    tag: i32,
    comm: &Arc<Comm>,
    request: Out<Request>,
) -> Result<()> {
    request.set(Outgoing::new(buf, count, datatype, dest, tag, comm)?.start(&comm.channel, Mode::Standard))
}

/// Makes a persistent request for a send in standard mode.
pub fn MPI_Send_init(
    buf: ConstAddress,
    count: Count,
    datatype: Option<&Arc<Datatype>>,
    dest: i32,
    tag: i32,
    comm: &Arc<Comm>,
    request: Out<Request>,
) -> Result<()> {
    request.set(persistent(Outgoing::new(buf, count, datatype, dest, tag, comm)?, comm, Mode::Standard))
}

/// Makes a persistent request for a send in synchronous mode.
pub fn MPI_Ssend_init(
    buf: ConstAddress,
    count: Count,
    datatype: Option<&Arc<Datatype>>,
    dest: i32,
    tag: i32,
    comm: &Arc<Comm>,
    request: Out<Request>,
) -> Result<()> {
    request.set(persistent(Outgoing::new(buf, count, datatype, dest, tag, comm)?, comm, Mode::Synchronous))
}

/// Makes a persistent request for a send in ready mode.
pub fn MPI_Rsend_init(
    buf: ConstAddress,
    count: Count,
    datatype: Option<&Arc<Datatype>>,
    dest: i32,
    tag: i32,
    comm: &Arc<Comm>,
    request: Out<Request>,
) -> Result<()> {
    request.set(persistent(Outgoing::new(buf, count, datatype, dest, tag, comm)?, comm, Mode::Standard))
}
