//! The calls on one worker: sending, posting and cancelling receives, and progress.

use std::mem::ManuallyDrop;

use super::arrivals::{Arrival, Content, State, complete, complete_run};
use super::flow::FlowControl;
use super::frames::{EAGER, Frame, Offer};
use super::matching::{Posted, Unexpected};
use super::rendezvous::{Receive, Sent, Transfers};
use super::{Envelope, Pattern};
use crate::completion::{Awaited, Record, Records, Status, Watched};
use crate::datatype::{Buffer, Span};
use crate::error::Result;
use crate::process::Process;
use crate::transport::shm::{Lookout, Node};
use crate::transport::{Activity, Body, Wire, ucx};

/// A sender that never has to wait still looks at what has come after this many sends off the express path.
const SENDS_PER_POLL: u64 = 32;
/// About how many bytes of whole messages may wait to leave for one peer. Further ones are announced.
const PILE: usize = 4 << 20;
/// A receiver that never has to wait still moves the process's other communication after this many messages.
const RECEIVES_PER_SWEEP: u64 = 256;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mode {
    Standard,
    /// Completes only once a receive has matched.
    Synchronous,
}

#[derive(Clone, Copy)]
pub struct Limits {
    /// The cap of flow control, in bytes.
    pub unexpected: usize,
    /// The largest message that is not worth a single copy.
    pub double_copy: usize,
}

/// Counts since the start, and the present depths of the queues.
#[derive(Clone, Copy, Debug, Default)]
pub struct Statistics {
    pub sent: u64,
    pub received: u64,
    pub posted: usize,
    pub unexpected: usize,
    pub unexpected_bytes: usize,
}

pub struct Endpoint {
    wire: Wire<Sent>,
    records: Records,
    state: State,
    sent: u64,
    slow_sends: u64,
    /// The count of messages received at which the express path closes until there has been a sweep.
    next_sweep: u64,
}

impl Endpoint {
    pub fn new(node: &'static Node, worker: usize, limits: Limits) -> Self {
        let state = State {
            posted: Posted::default(),
            unexpected: Unexpected::default(),
            probes: Posted::default(),
            received: 0,
            transfers: Transfers::new(node, limits.double_copy),
            flow: FlowControl::new(limits.unexpected),
        };
        Endpoint {
            wire: Wire::new(node, worker),
            records: Records::new(Some(worker)),
            state,
            sent: 0,
            slow_sends: 0,
            next_sweep: 0,
        }
    }

    /// Sends a small standard message if that takes no more than writing one cache line.
    #[inline(always)]
    pub fn send_express(&mut self, to: Process, envelope: Envelope, buffer: Span) -> bool {
        let sent = self.wire.shm.send_express(to, EAGER, &[envelope.context, envelope.label], Body::Span(buffer));
        self.sent += u64::from(sent);
        sent
    }

    /// Starts a standard send of plain bytes, if they fit in one frame and nothing stands in its way.
    #[inline(always)]
    pub fn send_at_once(&mut self, to: Process, dest: i32, envelope: Envelope, buffer: Span) -> Option<Watched> {
        if (self.slow_sends + 1).is_multiple_of(SENDS_PER_POLL) || self.state.flow.is_throttled_by(to) {
            return None;
        }
        let (header, mut watched) = (Frame::Eager(envelope).into(), Watched::done());
        if self.wire.shm.is_express(to) {
            (self.state.transfers.is_copied_twice(buffer.size())
                && self.wire.shm.send(to, &header, Body::Span(buffer)))
            .then_some(())?;
            self.wire.shm.set_express(to, true);
        } else {
            let port = self
                .wire
                .ucx
                .as_mut()
                .filter(|port| buffer.size() <= port.max_payload() && self.wire.backlog.is_empty())?;
            let token = || {
                let pending;
                (watched, pending) = self.records.begin(envelope.context, Awaited::Send { dest, tag: envelope.tag() });
                Sent::Message(pending)
            };
            port.send_first(to, &header, buffer, token).then_some(())?;
        }
        (self.sent, self.slow_sends) = (self.sent + 1, self.slow_sends + 1);
        Some(watched)
    }

    /// Starts a send to the process `to`, whose rank is `dest`. Returns its request unless it is already complete.
    pub fn send(&mut self, to: Process, dest: i32, envelope: Envelope, buffer: &Buffer, mode: Mode) -> Option<Watched> {
        self.sent += 1;
        self.slow_sends += 1;
        if self.slow_sends.is_multiple_of(SENDS_PER_POLL) {
            self.progress();
        }
        // What piles up here would arrive whatever the receiver's flow control says later.
        let throttled =
            self.state.flow.is_throttled_by(to) || self.wire.frames_waiting(to).saturating_mul(buffer.len()) > PILE;
        let address = self.state.transfers.address_to_offer(to, buffer);
        let eager =
            !throttled && buffer.len() <= self.wire.max_payload(to) && !self.state.transfers.prefers_copy(address);
        if eager
            && mode == Mode::Standard
            && self.wire.try_send(to, &Frame::Eager(envelope).into(), Body::whole(buffer))
        {
            self.wire.shm.set_express(to, true);
            return None;
        }

        let (watched, pending) = self.records.begin(envelope.context, Awaited::Send { dest, tag: envelope.tag() });
        if eager && mode == Mode::Standard {
            self.wire.backlog.push(to, Frame::Eager(envelope).into(), buffer.clone(), Sent::Message(pending));
            return self.leave_to_backlog(watched);
        }
        let send = self.state.transfers.keep_send(to, envelope, buffer.clone(), pending);
        if self.wire.is_remote(to) && buffer.len() > self.wire.max_payload(to) {
            let (header, token) =
                (Frame::Announce { envelope, send }.into(), Sent::Stream { send, bytes: buffer.len() });
            self.wire.backlog.push_parcel(to, header, buffer.clone(), token);
            return self.leave_to_backlog(watched);
        }
        let offer = Offer { len: buffer.len(), address }.encode();
        let (frame, body) = match eager {
            true => (Frame::Synchronous { envelope, send }, Body::whole(buffer)),
            false => (Frame::Announce { envelope, send }, Body::Bytes(&offer)),
        };
        if !self.wire.try_send(to, &frame.into(), body) {
            let body = if eager { buffer.clone() } else { Buffer::from_vec(offer.into()) };
            self.wire.backlog.push(to, frame.into(), body, Sent::Nothing);
            return self.leave_to_backlog(watched);
        }
        Some(watched)
    }

    /// Sorts the send behind others for its peer, so that it holds up no other peer's. To another node, it leaves now.
    #[inline]
    fn leave_to_backlog(&mut self, watched: Watched) -> Option<Watched> {
        self.work();
        Some(watched)
    }

    /// Gives this worker a port to other nodes, or takes it away.
    pub fn set_port(&mut self, network: Option<&'static ucx::Network>, worker: usize) -> Result<()> {
        self.wire.set_port(network, worker)
    }

    /// See [`Wire::traffic`].
    pub fn traffic(&self) -> Option<ucx::Traffic> {
        self.wire.traffic()
    }

    /// See [`Wire::watch`].
    pub fn watch(&mut self) -> Activity {
        self.wire.watch()
    }

    /// Whether the caller is to sweep all workers before it receives.
    #[inline(always)]
    pub fn takes_sweep(&mut self) -> bool {
        let due = self.state.received >= self.next_sweep;
        if due {
            self.next_sweep = self.state.received + RECEIVES_PER_SWEEP;
        }
        due
    }

    /// Receives with no request, if nothing else waits here and the next frame from `from` is a whole message that
    /// is `wanted` and fits. If that frame has yet to come, the error says where it will.
    #[inline(always)]
    pub fn receive_express(
        &mut self,
        from: Process,
        wanted: impl FnOnce(Envelope, usize) -> bool,
        buffer: Span,
    ) -> std::result::Result<Status, Option<Lookout>> {
        if self.state.posted.len() | self.state.unexpected.len() != 0 || self.state.received >= self.next_sweep {
            return Err(None);
        }
        let envelope = |[context, label]: [u64; 2]| Envelope { context, label };
        self.wire.shm.lane(from).ok_or(None)?.take(
            #[inline(always)]
            |kind, words, len| kind == EAGER && wanted(envelope(words), len) && len <= buffer.size(),
            #[inline(always)]
            |words, payload| {
                self.state.received += 1;
                payload.copy_into(buffer);
                envelope(words).status(payload.size())
            },
        )
    }

    /// [`receive`](Self::receive) without a call, if no message waits and no memory is needed.
    #[inline(always)]
    pub fn post_express(&mut self, pattern: Pattern, buffer: Span) -> Option<Watched> {
        if self.state.unexpected.len() != 0 {
            return None;
        }
        let mut begun = ManuallyDrop::new(None);
        self.state.posted.push_within(
            pattern,
            #[inline(always)]
            || {
                let (watched, pending) = self.records.begin_next(pattern.context(), pattern.awaited())?;
                begun = ManuallyDrop::new(Some(watched));
                Some(Receive { buffer: buffer.into(), pending })
            },
        )?;
        ManuallyDrop::into_inner(begun)
    }

    #[inline(always)]
    pub fn receive(&mut self, pattern: Pattern, buffer: Buffer) -> Watched {
        let (watched, pending) = self.records.begin(pattern.context(), pattern.awaited());
        if self.state.unexpected.len() == 0 {
            self.state.posted.push(pattern, Receive { buffer, pending });
        } else {
            self.match_or_post(pattern, Receive { buffer, pending });
        }
        watched
    }

    #[inline(never)]
    fn match_or_post(&mut self, pattern: Pattern, receive: Receive) {
        match self.state.unexpected.take(pattern) {
            Some(arrival) => {
                self.state.count_out(&arrival, &mut self.wire.backlog);
                self.deliver(arrival, receive);
            }
            None => self.state.posted.push(pattern, receive),
        }
    }

    /// A request that is complete.
    pub fn finished(&mut self, context: u64, status: Status) -> Watched {
        let (watched, pending) = self.records.begin(context, Awaited::Other);
        pending.complete(status);
        watched
    }

    /// The status of the message that a receive with `pattern` would get now.
    pub fn probe(&mut self, pattern: Pattern) -> Option<Status> {
        self.state.unexpected.peek(pattern).map(Arrival::status)
    }

    /// A request that completes when a message for `pattern` next has to wait here.
    pub fn await_arrival(&mut self, pattern: Pattern) -> Watched {
        let (watched, pending) = self.records.begin(pattern.context(), pattern.awaited());
        self.state.probes.push(pattern, pending);
        watched
    }

    /// Takes that message out of matching, for [`receive_arrival`](Self::receive_arrival).
    pub fn take(&mut self, pattern: Pattern) -> Option<Arrival> {
        let arrival = self.state.unexpected.take(pattern)?;
        self.state.count_out(&arrival, &mut self.wire.backlog);
        self.work();
        Some(arrival)
    }

    pub fn receive_arrival(&mut self, arrival: Arrival, buffer: Buffer) -> Watched {
        let (watched, pending) = self.records.begin(arrival.context(), arrival.envelope.pattern(0).awaited());
        self.deliver(arrival, Receive { buffer, pending });
        watched
    }

    #[inline]
    fn deliver(&mut self, Arrival { from, envelope, content }: Arrival, receive: Receive) {
        let backlog = &mut self.wire.backlog;
        match content {
            Content::Here(bytes, send) => complete(receive, from, envelope, bytes[..].into(), send, backlog),
            Content::Announced(offer, send) => {
                self.state.transfers.accept(from, envelope, offer, send, receive, backlog)
            }
        }
        self.work();
    }

    /// Cancels a receive that is not matched yet, or asks for an unmatched message back.
    pub fn cancel(&mut self, record: &Record) {
        if record.is_complete() {
            return;
        }
        if let Awaited::Receive { source, tag } = record.awaited() {
            let pattern = Pattern::new(record.context(), source, tag);
            if let Some(receive) = self.state.posted.remove(pattern, |receive| receive.pending.is_for(record)) {
                receive.pending.complete(Status::CANCELLED);
            }
        } else {
            self.state.transfers.recall(record, &mut self.wire.backlog);
            self.work();
            // A process answers its own recall at once, so that no later probe finds the message. The bound is for
            // a recall from a busy peer while others keep sending.
            const POLLS: usize = 64;
            for _ in 0..POLLS {
                if record.is_complete() || self.progress() != Activity::Moved {
                    break;
                }
            }
        }
    }

    /// Handles the frames that have come, and does a bounded share of the work that waits.
    #[inline]
    pub fn progress(&mut self) -> Activity {
        let state = &mut self.state;
        let mut activity = Activity::Idle;
        if state.posted.len() > 1 {
            self.wire.shm.visit_lanes(|lane| {
                let completed = complete_run(lane, &mut state.posted);
                state.received += u64::from(completed);
                activity |= if completed > 0 { Activity::Moved } else { Activity::Idle };
                state.flow_after_match()
            });
        }
        activity |= self.wire.poll(
            #[inline(always)]
            |from, header, payload, backlog| state.handle(from, header, payload, backlog),
        );
        activity |= self.work();
        activity
    }

    /// Whether there is work that no arriving frame will prompt.
    #[inline(always)]
    pub fn has_work(&self) -> bool {
        !self.wire.backlog.is_empty() || self.state.transfers.has_parts()
    }

    #[inline(always)]
    fn work(&mut self) -> Activity {
        if self.has_work() { self.state.transfers.work(&mut self.wire) } else { Activity::Idle }
    }

    pub fn records(&self) -> &Records {
        &self.records
    }

    pub fn unexpected(&self) -> impl Iterator<Item = &Arrival> {
        self.state.unexpected.iter()
    }

    pub fn statistics(&self) -> Statistics {
        Statistics {
            sent: self.sent,
            received: self.state.received,
            posted: self.state.posted.len(),
            unexpected: self.state.unexpected.len(),
            unexpected_bytes: self.state.flow.held(),
        }
    }
}
