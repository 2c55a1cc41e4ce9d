//! Sends in buffered mode, and the buffers of the process, of a session and of a communicator.

use super::Outgoing;
use crate::capi::prelude::*;
use crate::comm::Comm;
use crate::datatype::{Buffer, Datatype};
use crate::group::session::Session;
use crate::p2p::SendBuffer;
use crate::request::Request;

/// The buffer of communicators that have none of their own and none from their session.
static PROCESS_BUFFER: SendBuffer = SendBuffer::new();

pub fn send_through_buffer(comm: &Comm, data: &Buffer, dest: usize, tag: i32) -> Result<()> {
    let mut nearer = [&comm.send_buffer].into_iter().chain(comm.session().map(|session| &session.send_buffer));
    nearer.find(|buffer| buffer.is_attached()).unwrap_or(&PROCESS_BUFFER).send(&comm.channel, data, dest, tag)
}

fn send(send: &Outgoing, comm: &Comm) -> Result<Request> {
    send.dest.map_or(Ok(()), |dest| send_through_buffer(comm, &send.buffer, dest, send.tag)).map(|()| Request::done())
}

fn attach(to: &SendBuffer, buffer: Address, size: isize) -> Result<()> {
    if buffer.is_automatic() {
        return to.attach(buffer.as_ptr() as usize, None);
    }
    let size = usize::try_from(size).map_err(|_| error!(Arg, "size is {size}, but must not be negative"))?;
    to.attach(buffer.as_ptr() as usize, Some(buffer.bytes(size)?.len()))
}

fn detach(from: &SendBuffer, buffer_addr: Out<Opaque>, size: Out<Count>) -> Result<()> {
    let (address, len) = from.detach().unwrap_or_default();
    buffer_addr.set(Opaque(address))?;
    size.set_or_undefined(Some(len.unwrap_or(0)))
}

/// Sends a message through the attached buffer, without waiting for its receiver.
pub fn MPI_Bsend(
    buf: ConstAddress,
    count: Count,
    datatype: Option<&Arc<Datatype>>,
    dest: i32,
    tag: i32,
    comm: &Arc<Comm>,
) -> Result<()> {
    send(&Outgoing::new(buf, count, datatype, dest, tag, comm)?, comm).map(drop)
}

/// Starts a send in buffered mode.
pub fn MPI_Ibsend(
    buf: ConstAddress,
    count: Count,
    datatype: Option<&Arc<Datatype>>,
    dest: i32,
    tag: i32,
    comm: &Arc<Comm>,
    request: Out<Request>,
) -> Result<()> {
    request.set(send(&Outgoing::new(buf, count, datatype, dest, tag, comm)?, comm)?)
}

/// Makes a persistent request for a send in buffered mode.
pub fn MPI_Bsend_init(
    buf: ConstAddress,
    count: Count,
    datatype: Option<&Arc<Datatype>>,
    dest: i32,
    tag: i32,
    comm: &Arc<Comm>,
    request: Out<Request>,
) -> Result<()> {
    let (outgoing, kept) = (Outgoing::new(buf, count, datatype, dest, tag, comm)?, comm.clone());
    request.set(Request::persistent(move || send(&outgoing, &kept)).in_context(comm.channel.context().to_bits()))
}

/// Gives the process a buffer for sends in buffered mode.
pub fn MPI_Buffer_attach(buffer: Address, size: SignedCount) -> Result<()> {
    attach(&PROCESS_BUFFER, buffer, size)
}

/// Takes the process's buffer back, once its messages have left.
pub fn MPI_Buffer_detach(buffer_addr: Out<Opaque>, size: Out<Count>) -> Result<()> {
    detach(&PROCESS_BUFFER, buffer_addr, size)
}

/// Waits until the messages in the process's buffer have left.
pub fn MPI_Buffer_flush() -> Result<()> {
    PROCESS_BUFFER.flush().wait().map(drop)
}

/// Starts to wait until the messages in the process's buffer have left.
pub fn MPI_Buffer_iflush(request: Out<Request>) -> Result<()> {
    request.set(PROCESS_BUFFER.flush())
}

/// Gives a communicator a buffer of its own for sends in buffered mode.
pub fn MPI_Comm_attach_buffer(comm: &Arc<Comm>, buffer: Address, size: SignedCount) -> Result<()> {
    attach(&comm.send_buffer, buffer, size)
}

/// Takes a communicator's buffer back, once its messages have left.
pub fn MPI_Comm_detach_buffer(comm: &Arc<Comm>, buffer_addr: Out<Opaque>, size: Out<Count>) -> Result<()> {
    detach(&comm.send_buffer, buffer_addr, size)
}

/// Waits until the messages in a communicator's buffer have left.
pub fn MPI_Comm_flush_buffer(comm: &Arc<Comm>) -> Result<()> {
    comm.send_buffer.flush().wait().map(drop)
}

/// Starts to wait until the messages in a communicator's buffer have left.
pub fn MPI_Comm_iflush_buffer(comm: &Arc<Comm>, request: Out<Request>) -> Result<()> {
    request.set(comm.send_buffer.flush())
}

/// Gives a session a buffer of its own for sends in buffered mode.
pub fn MPI_Session_attach_buffer(session: &Arc<Session>, buffer: Address, size: SignedCount) -> Result<()> {
    attach(&session.send_buffer, buffer, size)
}

/// Takes a session's buffer back, once its messages have left.
pub fn MPI_Session_detach_buffer(session: &Arc<Session>, buffer_addr: Out<Opaque>, size: Out<Count>) -> Result<()> {
    detach(&session.send_buffer, buffer_addr, size)
}

/// Waits until the messages in a session's buffer have left.
pub fn MPI_Session_flush_buffer(session: &Arc<Session>) -> Result<()> {
    session.send_buffer.flush().wait().map(drop)
}

/// Starts to wait until the messages in a session's buffer have left.
pub fn MPI_Session_iflush_buffer(session: &Arc<Session>, request: Out<Request>) -> Result<()> {
    request.set(session.send_buffer.flush())
}
