//! The origin's state: for each target, how many frames it has sent, and which answers are still to come.
//!
//! A target whose program is waiting in the library answers within a microsecond. If an answer takes much longer, the
//! origin wakes the target's progress thread. One wake-up covers all the frames sent before it.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use super::claims::Claims;
use super::frames::Frame;
use crate::base::collections::HashMap;
use crate::datatype::{Buffer, Span};
use crate::job::{Peer, Peers, Route};
use crate::node::Node;
use crate::request::{Promise, Request};
use crate::sys::clock;
use crate::transport::{Activity, Body, Header, INLINE, Router};
use crate::worker::Server;

/// How long to wait for an answer before waking the progress thread. It is about what the wake-up costs.
const WAKE_DELAY: Duration = Duration::from_micros(15);
/// Where ranks share cores, even a target that is waiting takes a while to get one.
const WAKE_DELAY_IF_OVERSUBSCRIBED: Duration = Duration::from_micros(100);
/// Limits the bytes of the answers outstanding from one target, which may have to buffer them all.
const MAX_OUTSTANDING: usize = 4 << 20;
/// What an answer costs its target beyond its bytes.
const ANSWER_OVERHEAD: usize = 128;

/// Has the progress thread of a local `peer` serve what we have sent. That of another node is woken by its network.
pub fn wake_progress_thread(node: &'static Node, peers: &Peers, peer: Peer) {
    match peers.route(peer) {
        Route::Local(local_rank) => node.doorbells.progress_thread_of(local_rank).wake(),
        Route::ForeignLocal => _ = node.neighbour(peers.process(peer)).inspect(|it| it.wake_progress_thread()),
        Route::Network | Route::ForeignNetwork => {}
    }
}

/// The promise of a request, and the window whose error handler gets its error.
pub struct WindowPromise {
    pub promise: Promise,
    pub window: u64,
}

impl WindowPromise {
    pub fn new(window: u64) -> (Request, WindowPromise) {
        let (request, promise) = Request::promise();
        (request, WindowPromise { promise, window })
    }
}

/// An answer that is still to come: where its bytes go, and which request it completes.
#[derive(Default)]
pub struct Expected {
    pub into: Buffer,
    pub promise: Option<WindowPromise>,
    /// Whether a later frame of the same access carries the promise, and so reports any error.
    pub covered: bool,
}

impl Expected {
    pub fn bytes(into: Buffer) -> Self {
        Expected { into, ..Expected::default() }
    }
}

/// What one call remembers between its tries to send a frame.
#[derive(Default)]
pub struct Attempt {
    /// Taken when the frame leaves.
    pub expected: Option<Expected>,
    /// Whether only an answer to this frame or a later one shows that it went well.
    pub needs_answer: bool,
    pub blocked: bool,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum WakeTimer {
    #[default]
    Stopped,
    Running(Instant),
    Fired,
}

/// The frames to one target. They are numbered from 1.
#[derive(Default)]
struct Link {
    sent: u64,
    /// The last frame that was answered. All before it are done too.
    done: u64,
    /// The last frame whose answer has bytes for the program.
    fetching: u64,
    /// The last frame that [needs an answer](Attempt::needs_answer).
    needing_answer: u64,
    expected: VecDeque<(u64, Expected)>,
    /// The bytes of those answers, plus `ANSWER_OVERHEAD` for each.
    outstanding: usize,
    /// How many calls wait for room.
    blocked: u32,
    /// Whether it is in `Origin::incomplete`.
    listed: bool,
    /// Whether the last pong came from the progress thread.
    is_computing: bool,
    pinged: bool,
    timer: WakeTimer,
}

impl Link {
    /// Lists the target as incomplete, and lets its wake-up timer run again. Every try to send calls this.
    #[inline(always)]
    fn mark_incomplete(&mut self, to: Peer, incomplete: &mut Vec<Peer>) {
        if !std::mem::replace(&mut self.listed, true) {
            incomplete.push(to);
        }
        if self.timer == WakeTimer::Fired {
            self.timer = WakeTimer::Stopped;
        }
    }

    /// Counts a frame that has left.
    #[inline(always)]
    fn count(&mut self, expected: Option<Expected>) {
        self.sent += 1;
        if let Some(expected) = expected {
            self.outstanding += expected.into.len() + ANSWER_OVERHEAD;
            if !expected.into.is_empty() {
                self.fetching = self.sent;
            }
            self.expected.push_back((self.sent, expected));
        }
    }
}

/// Where a flush completes accesses.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum FlushKind {
    /// At the origin: the program may use its buffers again.
    Local,
    Remote,
}

#[derive(Default)]
pub struct Origin {
    links: HashMap<Peer, Link>,
    /// Includes every target with frames that are not known to be done.
    incomplete: Vec<Peer>,
    /// Whether one of those may need its progress thread woken.
    has_timers: bool,
    pub claims: Claims,
    serials: u64,
}

impl Origin {
    /// Sends a frame with an inline `operand`, if it can be injected. Any answer goes to `result`.
    #[inline(always)]
    pub fn try_send(
        &mut self,
        router: &mut Router,
        to: Peer,
        frame: Frame,
        operand: Span,
        result: Option<Span>,
    ) -> Option<()> {
        let link = self.links.get_mut(&to).filter(|link| link.outstanding <= MAX_OUTSTANDING)?;
        let Header { kind, words } = frame.encode();
        (result.is_none_or(|result| result.size() <= INLINE) && router.inject(to, kind, &words, Body::Span(operand)))
            .then_some(())?;
        self.has_timers = true;
        link.mark_incomplete(to, &mut self.incomplete);
        link.count(result.map(|result| Expected::bytes(result.into())));
        Some(())
    }

    /// Sends a frame if there is room, and returns its number.
    #[inline]
    pub fn send(
        &mut self,
        router: &mut Router,
        to: Peer,
        frame: Frame,
        body: Body,
        attempt: &mut Attempt,
    ) -> Option<u64> {
        let link = self.links.entry(to).or_default();
        let blocked = (attempt.expected.is_some() && link.outstanding > MAX_OUTSTANDING)
            || !router.try_send(to, &frame.encode(), body);
        let was_blocked = std::mem::replace(&mut attempt.blocked, blocked);
        link.mark_incomplete(to, &mut self.incomplete);
        if was_blocked && !blocked {
            link.timer = WakeTimer::Stopped;
        }
        (link.blocked, self.has_timers) = (link.blocked + u32::from(blocked) - u32::from(was_blocked), true);
        if blocked {
            return None;
        }
        router.allow_injection(to);
        link.count(attempt.expected.take());
        if attempt.needs_answer {
            link.needing_answer = link.sent;
        }
        Some(link.sent)
    }

    /// Completes the frames to a local peer without a `Flush`, by seeing that it has consumed them. Returns false if
    /// only an answer can show that, and `None` if the peer has not consumed them yet.
    #[inline]
    pub fn complete_by_acknowledgement(&mut self, router: &mut Router, to: Peer) -> Option<bool> {
        let Some(link) = self.links.get_mut(&to).filter(|link| link.done < link.sent) else { return Some(true) };
        if !link.expected.is_empty() || link.needing_answer > link.done {
            return Some(false);
        }
        let Some(acknowledged) = router.is_acknowledged(to) else { return Some(false) };
        acknowledged.then(|| link.done = link.sent).map(|()| true)
    }

    /// The number of the frame whose answer completes a flush of this `kind`. It sends a `Flush` if need be, and
    /// returns `None` if there is no room for that.
    #[inline]
    pub fn request(&mut self, router: &mut Router, to: Peer, kind: FlushKind, attempt: &mut Attempt) -> Option<u64> {
        let Some(link) = self.links.get(&to) else { return Some(0) };
        let is_asked = link.expected.back().map_or(link.done, |last| last.0) == link.sent;
        let number = match kind {
            FlushKind::Local => Some(link.fetching),
            FlushKind::Remote if is_asked && !attempt.blocked => Some(link.sent),
            FlushKind::Remote => {
                attempt.expected = Some(Expected::default());
                self.send(router, to, Frame::Flush, Body::EMPTY, attempt)
            }
        };
        router.push();
        number
    }

    #[inline]
    pub fn is_done(&self, to: Peer, number: u64) -> bool {
        self.links.get(&to).is_none_or(|link| link.done >= number)
    }

    /// The targets for which a flush may have something to do.
    pub fn incomplete(&mut self) -> &[Peer] {
        self.incomplete.retain(|peer| {
            let link = self.links.entry(*peer).or_default();
            link.listed = link.blocked > 0 || link.done < link.sent;
            link.listed
        });
        &self.incomplete
    }

    #[inline]
    pub fn awaits(&self, from: Peer) -> bool {
        self.links.get(&from).is_some_and(|link| !link.expected.is_empty())
    }

    /// What the answers that are still to come from a target amount to, in bytes.
    pub fn outstanding(&self, from: Peer) -> usize {
        self.links.get(&from).map_or(0, |link| link.outstanding)
    }

    pub fn awaits_any(&self) -> bool {
        self.incomplete.iter().any(|&peer| self.awaits(peer))
    }

    /// Counts an answer, and returns what it is for. `None` if none was expected.
    #[inline]
    pub fn answered(&mut self, from: Peer) -> Option<Expected> {
        let link = self.links.get_mut(&from)?;
        let (number, expected) = link.expected.pop_front()?;
        (link.done, link.timer) = (number, WakeTimer::Stopped);
        link.outstanding -= expected.into.len() + ANSWER_OVERHEAD;
        self.has_timers = true;
        Some(expected)
    }

    /// Forgets the frames to a peer that has failed, so that no late answer reaches a buffer. Returns their promises.
    pub fn forget(&mut self, peer: Peer) -> impl Iterator<Item = WindowPromise> + use<> {
        self.incomplete.retain(|&other| other != peer);
        self.links.remove(&peer).into_iter().flat_map(|link| link.expected).filter_map(|(_, expected)| expected.promise)
    }

    /// Wakes the progress threads of the targets that are overdue. Returns `Stalled` while a timer is running.
    #[inline]
    pub fn wake_overdue(&mut self, node: &'static Node, peers: &Peers) -> Activity {
        if self.has_timers {
            self.check_timers(node, peers);
        }
        if self.has_timers { Activity::Stalled } else { Activity::Idle }
    }

    fn check_timers(&mut self, node: &'static Node, peers: &Peers) {
        let (delay, mut now) =
            (if node.cores.oversubscribed() { WAKE_DELAY_IF_OVERSUBSCRIBED } else { WAKE_DELAY }, None);
        self.has_timers = false;
        self.incomplete();
        for peer in &self.incomplete {
            let link = self.links.entry(*peer).or_default();
            // No doorbell tells us when there is room again.
            self.has_timers |= link.blocked > 0;
            if link.timer == WakeTimer::Fired || link.expected.is_empty() && link.blocked == 0 {
                continue;
            }
            let now = *now.get_or_insert_with(clock::now);
            let since = if let WakeTimer::Running(since) = link.timer { since } else { now };
            if now - since >= delay {
                link.timer = WakeTimer::Fired;
                wake_progress_thread(node, peers, *peer);
            } else {
                (link.timer, self.has_timers) = (WakeTimer::Running(since), true);
            }
        }
    }

    /// Pings `to`, unless an earlier ping is unanswered. Returns whether it did.
    pub fn ping(&mut self, router: &mut Router, to: Peer) -> bool {
        let link = self.links.entry(to).or_default();
        let asked = !link.pinged && router.try_send(to, &Frame::Ping.encode(), Body::EMPTY);
        link.pinged |= asked;
        asked
    }

    pub fn note_pong(&mut self, from: Peer, server: Server) {
        if let Some(link) = self.links.get_mut(&from) {
            (link.pinged, link.is_computing) = (false, server == Server::ProgressThread);
        }
    }

    /// Whether the program of `to` itself has answered the last ping.
    pub fn is_polling(&self, to: Peer) -> bool {
        self.links.get(&to).is_some_and(|link| !link.pinged && !link.is_computing)
    }

    /// A name for a selection that this process has not used.
    pub fn new_serial(&mut self) -> u64 {
        self.serials += 1;
        self.serials
    }
}
