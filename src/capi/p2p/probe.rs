//! Probes, matched probes, and the receives of matched messages.

use parking_lot::Mutex;

use super::{Selector, typed};
use crate::capi::prelude::*;
use crate::capi::request::{blame_context, deliver, fill};
use crate::comm::Comm;
use crate::datatype::Datatype;
use crate::p2p;
use crate::request::{Request, Status};

/// What a message handle names. That of `MPI_MESSAGE_NO_PROC` holds nothing.
pub struct Message(Mutex<Option<p2p::Message>>);

impl Message {
    pub fn status(&self) -> Option<Status> {
        self.0.lock().as_ref().map(p2p::Message::status)
    }
}

const NO_PROC: &str = "MPI_MESSAGE_NO_PROC";

// SAFETY: no other type is of this kind.
unsafe impl Object for Message {
    const KIND: Kind = Kind::Message;

    fn predefined() -> Vec<(&'static str, Arc<Self>)> {
        vec![(NO_PROC, Arc::new(Message(Mutex::new(None))))]
    }
}

/// Returns whether there was a message.
fn probe(source: i32, tag: i32, comm: &Comm, block: bool, status: Option<&mut MPI_Status>) -> Result<bool> {
    let found = match Selector::new(source, tag, "tag", comm)? {
        Some(Selector { source, tag }) => comm.channel.probe(source, tag, block)?,
        None => Some(Status::FROM_NOBODY),
    };
    Ok(found.map(|found| fill(status, found)).is_some())
}

fn matched_probe(
    source: i32,
    tag: i32,
    comm: &Comm,
    block: bool,
    message: Out<Option<Arc<Message>>>,
    status: Option<&mut MPI_Status>,
) -> Result<bool> {
    let Some(Selector { source, tag }) = Selector::new(source, tag, "tag", comm)? else {
        fill(status, Status::FROM_NOBODY);
        return message.cast().set(Handle::<Message>::named(NO_PROC)).map(|()| true);
    };
    let Some(found) = comm.channel.matched_probe(source, tag, block)? else { return message.set(None).map(|()| false) };
    fill(status, found.status());
    message.set(Some(Arc::new(Message(Mutex::new(Some(found)))))).map(|()| true)
}

fn receive(
    buf: Address,
    count: usize,
    datatype: Option<&Arc<Datatype>>,
    message: InOut<Handle<Message>>,
) -> Result<Request> {
    let context = message.object()?.0.lock().as_ref().map_or(0, |message| message.context().to_bits());
    let count = buf.used_count(count, message.object()?.0.lock().is_some());
    let buffer = typed(buf, count, datatype).map_err(|error| blame_context(error, context))?;
    let matched = message.free()?.0.lock().take();
    Ok(matched.map_or_else(|| Request::finished(Status::FROM_NOBODY), |matched| matched.receive(buffer)))
}

/// Waits for a message, without receiving it.
pub fn MPI_Probe(source: i32, tag: i32, comm: &Arc<Comm>, status: Option<&mut MPI_Status>) -> Result<()> {
    probe(source, tag, comm, true, status).map(drop)
}

/// Tells whether a message could be received.
pub fn MPI_Iprobe(
    source: i32,
    tag: i32,
    comm: &Arc<Comm>,
    flag: Out<bool>,
    status: Option<&mut MPI_Status>,
) -> Result<()> {
    flag.set(probe(source, tag, comm, false, status)?)
}

/// Waits for a message, and sets it aside for `MPI_Mrecv`.
pub fn MPI_Mprobe(
    source: i32,
    tag: i32,
    comm: &Arc<Comm>,
    message: Out<Option<Arc<Message>>>,
    status: Option<&mut MPI_Status>,
) -> Result<()> {
    matched_probe(source, tag, comm, true, message, status).map(drop)
}

/// Sets a message aside for `MPI_Mrecv`, if there is one.
pub fn MPI_Improbe(
    source: i32,
    tag: i32,
    comm: &Arc<Comm>,
    flag: Out<bool>,
    message: Out<Option<Arc<Message>>>,
    status: Option<&mut MPI_Status>,
) -> Result<()> {
    flag.set(matched_probe(source, tag, comm, false, message, status)?)
}

/// Receives a message that a matched probe has set aside.
pub fn MPI_Mrecv(
    buf: Address,
    count: Count,
    datatype: Option<&Arc<Datatype>>,
    message: InOut<Handle<Message>>,
    status: Option<&mut MPI_Status>,
) -> Result<()> {
    let request = receive(buf, count, datatype, message)?;
    let context = request.context();
    request.settle();
    request.note_conclusion();
    deliver(request.finish(), status).map_err(|error| blame_context(error, context))
}

/// Starts to receive a message that a matched probe has set aside.
pub fn MPI_Imrecv(
    buf: Address,
    count: Count,
    datatype: Option<&Arc<Datatype>>,
    message: InOut<Handle<Message>>,
    request: Out<Request>,
) -> Result<()> {
    let bytes = datatype.map_or(0, |datatype| datatype.size().saturating_mul(count));
    request.set(receive(buf, count, datatype, message)?.in_background(bytes))
}
