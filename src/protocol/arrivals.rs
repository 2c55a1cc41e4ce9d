//! What becomes of the frames that arrive: a message ends a receive, or waits for one.

use std::mem::ManuallyDrop;

use smallvec::SmallVec;

use super::flow::FlowControl;
use super::frames::{EAGER, Frame, Offer};
use super::matching::{Posted, Unexpected};
use super::rendezvous::{Receive, Sent, Transfers, outcome, reply};
use super::{Envelope, Pattern};
use crate::completion::{Pending, Status};
use crate::fatal::fatal;
use crate::process::Process;
use crate::transport::shm::Incoming;
use crate::transport::{Backlog, Flow, Header, INLINE, Payload};

/// A message that came before its receive.
pub struct Arrival {
    pub(super) from: Process,
    pub(super) envelope: Envelope,
    pub(super) content: Content,
}

pub enum Content {
    /// With the sender's number for it, if the sender waits for the match.
    Here(SmallVec<[u8; INLINE]>, Option<u32>),
    Announced(Offer, u32),
}

impl Arrival {
    pub fn status(&self) -> Status {
        self.envelope.status(match &self.content {
            Content::Here(bytes, _) => bytes.len(),
            Content::Announced(offer, _) => offer.len,
        })
    }

    pub fn context(&self) -> u64 {
        self.envelope.context
    }

    fn send(&self) -> Option<u32> {
        match self.content {
            Content::Here(_, send) => send,
            Content::Announced(_, send) => Some(send),
        }
    }
}

/// All that a frame's handler may touch.
pub struct State {
    pub posted: Posted<Receive>,
    pub unexpected: Unexpected<Arrival>,
    /// The blocking probes that have found nothing yet.
    pub probes: Posted<Pending>,
    pub received: u64,
    pub transfers: Transfers,
    pub flow: FlowControl,
}

/// Ends the oldest receives, for as long as the next small messages on `lane` are just what they name. Returns how many.
#[inline(never)]
pub fn complete_run(lane: &mut Incoming, posted: &mut Posted<Receive>) -> u32 {
    lane.take_run(
        EAGER,
        #[inline(always)]
        |[context, label], payload| {
            let envelope = Envelope { context, label };
            complete_oldest(posted, |pattern| pattern == envelope.pattern(0), envelope, payload)
        },
    )
}

/// The usual end of a receive, kept in registers: it is the oldest, its pattern `matches`, and its bytes are plain.
#[inline(always)]
fn complete_oldest(
    posted: &mut Posted<Receive>,
    matches: impl FnOnce(Pattern) -> bool,
    envelope: Envelope,
    payload: Payload,
) -> bool {
    let fits = |receive: &Receive| receive.buffer.span().is_some_and(|span| payload.size() <= span.size());
    let Some(Receive { buffer, pending }) = posted.take_oldest(|pattern, receive| matches(pattern) && fits(receive))
    else {
        return false;
    };
    // A buffer that is a span has nothing to drop.
    ManuallyDrop::new(buffer).span().inspect(|&span| payload.copy_into(span));
    pending.complete(envelope.status(payload.size()));
    true
}

/// Ends a receive whose whole message is at hand.
#[inline(always)]
pub fn complete(
    receive: Receive,
    from: Process,
    envelope: Envelope,
    payload: Payload,
    send: Option<u32>,
    backlog: &mut Backlog<Sent>,
) {
    payload.unpack(&receive.buffer, 0);
    receive.pending.complete(outcome(envelope, payload.size(), receive.buffer.len()));
    if let Some(send) = send {
        reply(backlog, from, Frame::Release { send, bytes: payload.size() as u64 });
    }
}

impl State {
    #[inline(always)]
    pub fn handle(&mut self, from: Process, header: Header, payload: Payload, backlog: &mut Backlog<Sent>) -> Flow {
        if header.kind == EAGER {
            let envelope = Envelope { context: header.words[0], label: header.words[1] };
            if complete_oldest(&mut self.posted, |pattern| pattern.matches(envelope), envelope, payload) {
                self.received += 1;
                return self.flow_after_match();
            }
            return self.arrive(from, envelope, payload, None, backlog);
        }
        // Built anew, so that only this branch puts the header in memory.
        let Header { kind, words: [first, second, third] } = header;
        self.handle_other(from, Header { kind, words: [first, second, third] }, payload, backlog).unwrap_or_else(|| {
            fatal(format_args!("rank {} sent a frame of kind {kind} that breaks the protocol", from.0))
        })
    }

    /// `None` for a frame that no correct peer sends.
    #[inline(never)]
    fn handle_other(
        &mut self,
        from: Process,
        header: Header,
        payload: Payload,
        backlog: &mut Backlog<Sent>,
    ) -> Option<Flow> {
        match Frame::decode(header)? {
            Frame::Eager(envelope) => return Some(self.arrive(from, envelope, payload, None, backlog)),
            Frame::Synchronous { envelope, send } => {
                return Some(self.arrive(from, envelope, payload, Some(send), backlog));
            }
            Frame::Announce { envelope, send } => {
                let mut bytes = [0; 16];
                payload.read(&mut bytes);
                let offer = Offer::decode(bytes);
                self.received += 1;
                let Some(receive) = self.posted.take(envelope) else {
                    self.queue(Arrival { from, envelope, content: Content::Announced(offer, send) });
                    return Some(Flow::Continue);
                };
                self.transfers.accept(from, envelope, offer, send, receive, backlog);
            }
            Frame::Recall { envelope, send } => {
                let recalled = |arrival: &Arrival| arrival.from == from && arrival.send() == Some(send);
                if let Some(arrival) = self.unexpected.remove(envelope, recalled) {
                    self.count_out(&arrival, backlog);
                    let parcel = match arrival.content {
                        Content::Announced(offer, _) => self.transfers.parcel(from, offer),
                        Content::Here(..) => None,
                    };
                    reply(backlog, from, Frame::Recalled { send, parcel: parcel.unwrap_or(0) });
                }
            }
            Frame::Throttle(on) => self.flow.set_throttled_by(from, on),
            frame => self.transfers.handle(from, frame, payload, backlog)?,
        }
        Some(self.flow_after_match())
    }

    /// What follows may be the next message, for which the program is about to post a receive.
    #[inline(always)]
    pub fn flow_after_match(&self) -> Flow {
        if self.posted.len() == 0 { Flow::Pause } else { Flow::Continue }
    }

    #[inline(never)]
    fn arrive(
        &mut self,
        from: Process,
        envelope: Envelope,
        payload: Payload,
        send: Option<u32>,
        backlog: &mut Backlog<Sent>,
    ) -> Flow {
        self.received += 1;
        let Some(receive) = self.posted.take(envelope) else {
            self.keep(from, envelope, payload, send, backlog);
            return Flow::Continue;
        };
        complete(receive, from, envelope, payload, send, backlog);
        self.flow_after_match()
    }

    /// Copies an unexpected message out of the transport.
    #[inline(never)]
    fn keep(
        &mut self,
        from: Process,
        envelope: Envelope,
        payload: Payload,
        send: Option<u32>,
        backlog: &mut Backlog<Sent>,
    ) {
        let bytes = if payload.size() <= INLINE {
            let mut bytes = [0; INLINE];
            payload.read(&mut bytes);
            SmallVec::from_buf_and_len(bytes, payload.size())
        } else {
            SmallVec::from_vec(payload.to_vec())
        };
        if self.flow.hold(from, bytes.len()) {
            reply(backlog, from, Frame::Throttle(true));
        }
        self.queue(Arrival { from, envelope, content: Content::Here(bytes, send) });
    }

    fn queue(&mut self, arrival: Arrival) {
        while let Some(probe) = self.probes.take(arrival.envelope) {
            probe.complete(Status::EMPTY);
        }
        self.unexpected.push(arrival.envelope, arrival);
    }

    /// Tells flow control that `arrival` has left the queue.
    #[inline]
    pub fn count_out(&mut self, arrival: &Arrival, backlog: &mut Backlog<Sent>) {
        if let Content::Here(bytes, _) = &arrival.content {
            self.flow.release(bytes.len(), |sender| reply(backlog, sender, Frame::Throttle(false)));
        }
    }
}
