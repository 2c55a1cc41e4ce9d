//! A send and a receive in one call.

use super::{Incoming, Outgoing};
use crate::base::call;
use crate::capi::prelude::*;
use crate::capi::request::deliver;
use crate::comm::Comm;
use crate::datatype::{Buffer, Datatype};
use crate::p2p::Mode;
use crate::request::{self, Outcome, Request};

fn exchange(send: Outgoing, receive: Incoming, comm: &Comm, status: Option<&mut MPI_Status>) -> Result<()> {
    let sent = send.start(&comm.channel, Mode::Standard);
    let received = if sent.is_complete() {
        receive.complete(call::current(), &comm.channel, status)
    } else {
        // The send needs progress, which a receive without a request does not make.
        let received = receive.start(&comm.channel);
        received.settle();
        received.note_conclusion();
        deliver(received.finish(), status)
    };
    sent.wait().and(received)
}

fn start(send: Outgoing, receive: Incoming, comm: &Comm) -> Request {
    let bytes = send.buffer.len().max(receive.buffer.len());
    let (received, sent) = (receive.start(&comm.channel), send.start(&comm.channel, Mode::Standard));
    if sent.is_done() {
        return received.in_background(bytes);
    }
    let (both, promise) = Request::promise();
    drop(request::spawn(bytes, async {
        let (sent, Outcome { status, error }) = (sent.await, received.outcome().await);
        promise.complete(Outcome { status, error: error.or(sent.err()) });
        Ok(status)
    }));
    both.in_context(comm.channel.context().to_bits())
}

/// The same send from a copy, so that the receive may overwrite its buffer.
fn set_aside(send: Outgoing) -> Result<Outgoing> {
    let buffer = Buffer::scratch(send.buffer.len())?;
    buffer.copy_from(&send.buffer);
    Ok(Outgoing { buffer, ..send })
}

/// Sends one message and receives another.
pub fn MPI_Sendrecv(
    sendbuf: ConstAddress,
    sendcount: Count,
    sendtype: Option<&Arc<Datatype>>,
    dest: i32,
    sendtag: i32,
    recvbuf: Address,
    recvcount: Count,
    recvtype: Option<&Arc<Datatype>>,
    source: i32,
    recvtag: i32,
    comm: &Arc<Comm>,
    status: Option<&mut MPI_Status>,
) -> Result<()> {
    let send = Outgoing::new(sendbuf, sendcount, sendtype, dest, sendtag, comm)?;
    exchange(send, Incoming::new(recvbuf, recvcount, recvtype, source, recvtag, comm)?, comm, status)
}

/// Sends a buffer and receives into it.
pub fn MPI_Sendrecv_replace(
    buf: Address,
    count: Count,
    datatype: Option<&Arc<Datatype>>,
    dest: i32,
    sendtag: i32,
    source: i32,
    recvtag: i32,
    comm: &Arc<Comm>,
    status: Option<&mut MPI_Status>,
) -> Result<()> {
    let send = set_aside(Outgoing::new(buf, count, datatype, dest, sendtag, comm)?)?;
    exchange(send, Incoming::new(buf, count, datatype, source, recvtag, comm)?, comm, status)
}

/// Starts a send and a receive under one request.
pub fn MPI_Isendrecv(
    sendbuf: ConstAddress,
    sendcount: Count,
    sendtype: Option<&Arc<Datatype>>,
    dest: i32,
    sendtag: i32,
    recvbuf: Address,
    recvcount: Count,
    recvtype: Option<&Arc<Datatype>>,
    source: i32,
    recvtag: i32,
    comm: &Arc<Comm>,
    request: Out<Request>,
) -> Result<()> {
    let send = Outgoing::new(sendbuf, sendcount, sendtype, dest, sendtag, comm)?;
    request.set(start(send, Incoming::new(recvbuf, recvcount, recvtype, source, recvtag, comm)?, comm))
}

/// Starts to send a buffer and to receive into it.
pub fn MPI_Isendrecv_replace(
    buf: Address,
    count: Count,
    datatype: Option<&Arc<Datatype>>,
    dest: i32,
    sendtag: i32,
    source: i32,
    recvtag: i32,
    comm: &Arc<Comm>,
    request: Out<Request>,
) -> Result<()> {
    let send = set_aside(Outgoing::new(buf, count, datatype, dest, sendtag, comm)?)?;
    request.set(start(send, Incoming::new(buf, count, datatype, source, recvtag, comm)?, comm))
}
