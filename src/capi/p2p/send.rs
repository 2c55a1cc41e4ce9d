//! Sends in standard, synchronous and ready mode. A ready send is a standard one.

use super::{Outgoing, usual};
use crate::call;
use crate::capi::prelude::*;
use crate::comm::Comm;
use crate::datatype::Datatype;
use crate::p2p::Mode;
use crate::request::Request;

#[inline(always)]
fn express(buf: Address, count: usize, datatype: &Datatype, dest: i32, tag: i32, comm: &Comm) -> bool {
    let Some((buffer, dest)) = usual(buf, count, datatype, dest, tag, comm) else { return false };
    comm.channel.send_express(buffer, dest, tag)
}

#[inline(never)]
fn start(
    buf: Address,
    count: usize,
    datatype: &Arc<Datatype>,
    dest: i32,
    tag: i32,
    comm: &Comm,
    mode: Mode,
) -> Result<Request> {
    Ok(Outgoing::new(buf, count, datatype, dest, tag, comm)?.start(&comm.channel, mode))
}

#[inline(never)]
fn complete(request: Request, name: &'static str) -> Result<()> {
    if !request.is_complete() {
        call::within(name, || request.settle());
    }
    request.wait().map(drop)
}

fn persistent(send: Outgoing, comm: &Comm, mode: Mode) -> Request {
    let channel = comm.channel.clone();
    Request::persistent(move || Ok(send.start(&channel, mode))).in_context(comm.channel.context().to_bits())
}

/// Sends a message, and returns once its buffer may be reused.
#[inline(always)]
pub fn MPI_Send(
    buf: ConstAddress,
    count: Count,
    datatype: &Arc<Datatype>,
    dest: i32,
    tag: i32,
    comm: &Arc<Comm>,
) -> Result<()> {
    if express(buf, count, datatype, dest, tag, comm) {
        return Ok(());
    }
    complete(start(buf, count, datatype, dest, tag, comm, Mode::Standard)?, "MPI_Send")
}

/// Sends a message, and returns once a receive has matched it.
pub fn MPI_Ssend(
    buf: ConstAddress,
    count: Count,
    datatype: &Arc<Datatype>,
    dest: i32,
    tag: i32,
    comm: &Arc<Comm>,
) -> Result<()> {
    complete(start(buf, count, datatype, dest, tag, comm, Mode::Synchronous)?, "MPI_Ssend")
}

/// Sends a message whose receive is already posted.
pub fn MPI_Rsend(
    buf: ConstAddress,
    count: Count,
    datatype: &Arc<Datatype>,
    dest: i32,
    tag: i32,
    comm: &Arc<Comm>,
) -> Result<()> {
    complete(start(buf, count, datatype, dest, tag, comm, Mode::Standard)?, "MPI_Rsend")
}

/// Starts a send.
#[inline(always)]
pub fn MPI_Isend(
    buf: ConstAddress,
    count: Count,
    datatype: &Arc<Datatype>,
    dest: i32,
    tag: i32,
    comm: &Arc<Comm>,
    request: Out<Request>,
) -> Result<()> {
    if express(buf, count, datatype, dest, tag, comm) {
        return request.set(Request::done());
    }
    request.set(start(buf, count, datatype, dest, tag, comm, Mode::Standard)?)
}

/// Starts a send that completes once a receive has matched it.
pub fn MPI_Issend(
    buf: ConstAddress,
    count: Count,
    datatype: &Arc<Datatype>,
    dest: i32,
    tag: i32,
    comm: &Arc<Comm>,
    request: Out<Request>,
) -> Result<()> {
    request.set(start(buf, count, datatype, dest, tag, comm, Mode::Synchronous)?)
}

/// Starts a send whose receive is already posted.
pub fn MPI_Irsend(
    buf: ConstAddress,
    count: Count,
    datatype: &Arc<Datatype>,
    dest: i32,
    tag: i32,
    comm: &Arc<Comm>,
    request: Out<Request>,
) -> Result<()> {
    request.set(start(buf, count, datatype, dest, tag, comm, Mode::Standard)?)
}

/// Makes a persistent request for a send in standard mode.
pub fn MPI_Send_init(
    buf: ConstAddress,
    count: Count,
    datatype: &Arc<Datatype>,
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
    datatype: &Arc<Datatype>,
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
    datatype: &Arc<Datatype>,
    dest: i32,
    tag: i32,
    comm: &Arc<Comm>,
    request: Out<Request>,
) -> Result<()> {
    request.set(persistent(Outgoing::new(buf, count, datatype, dest, tag, comm)?, comm, Mode::Standard))
}
