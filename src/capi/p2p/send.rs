//! Sends in standard, synchronous and ready mode. A ready send is a standard one.

use super::{Outgoing, settle};
use crate::capi::prelude::*;
use crate::comm::Comm;
use crate::datatype::Datatype;
use crate::p2p::Mode;
use crate::request::Request;

fn persistent(send: Outgoing, comm: &Comm, mode: Mode) -> Request {
    let channel = comm.channel.clone();
    Request::persistent(move || Ok(send.start_in_background(&channel, mode)))
        .in_context(comm.channel.context().to_bits())
}

/// Sends a message, and returns once its buffer may be reused.
#[inline(always)]
pub fn MPI_Send(
    buf: ConstAddress,
    count: Count,
    datatype: Option<&Arc<Datatype>>,
    dest: i32,
    tag: i32,
    comm: &Arc<Comm>,
) -> Result<()> {
    let request = Outgoing::new(buf, count, datatype, dest, tag, comm)?.start(&comm.channel, Mode::Standard);
    settle("MPI_Send", &request);
    request.finish().into_result().map(drop)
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
#[inline(always)]
pub fn MPI_Isend(
    buf: ConstAddress,
    count: Count,
    datatype: Option<&Arc<Datatype>>,
    dest: i32,
    tag: i32,
    comm: &Arc<Comm>,
    request: Out<Request>,
) -> Result<()> {
    request
        .set(Outgoing::new(buf, count, datatype, dest, tag, comm)?.start_in_background(&comm.channel, Mode::Standard))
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
    request.set(
        Outgoing::new(buf, count, datatype, dest, tag, comm)?.start_in_background(&comm.channel, Mode::Synchronous),
    )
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
    request
        .set(Outgoing::new(buf, count, datatype, dest, tag, comm)?.start_in_background(&comm.channel, Mode::Standard))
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
