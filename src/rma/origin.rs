//! What an origin remembers of its frames: for each target, how many it has sent, and which answers are to come.
//!
//! A target whose program is waiting in the library answers within a microsecond. One that owes us something for much
//! longer has its helper thread summoned. A summons covers all that was sent before it.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use super::frames::Frame;
use crate::base::collections::{HashMap, HashSet};
use crate::datatype::{Buffer, Span};
use crate::job::{Peer, Peers, Route};
use crate::node::Node;
use crate::request::Promise;
use crate::transport::Router;
use crate::transport::{Activity, Body, Header, INLINE};
use crate::worker::Server;

/// About what it costs to wake a thread.
const PATIENCE: Duration = Duration::from_micros(15);
/// Where ranks share cores, even a target that is waiting takes a while to get one.
const PATIENCE_IF_CROWDED: Duration = Duration::from_micros(100);
/// About how many bytes of answers one target may owe, and so may have to hold.
const OWED: usize = 4 << 20;
/// What an answer costs its target beyond its bytes.
const OVERHEAD: usize = 128;

/// Has the progress thread of a local `peer` serve what we have sent. That of another node is woken by its network.
pub fn wake_progress_thread(node: &Node, peers: &Peers, peer: Peer) {
    if let Route::Local(local_rank) = peers.route(peer) {
        node.doorbells.progress_thread_of(local_rank).wake();
    }
}

/// What becomes of an answer.
#[derive(Default)]
pub struct Expected {
    pub into: Buffer,
    pub promise: Option<Promise>,
    /// Whether a later answer's promise stands for this one too.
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
enum Chase {
    #[default]
    NotBegun,
    Since(Instant),
    Summoned,
}

/// Frames count from 1.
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
    /// What those answers cost.
    owed: usize,
    /// How many calls wait for room.
    blocked: u32,
    /// Whether it is in `Origin::unsettled`.
    listed: bool,
    /// Whether the last echo came from the helper thread.
    away: bool,
    pinged: bool,
    chase: Chase,
}

impl Link {
    /// Comes with each try to send.
    #[inline(always)]
    fn enlist(&mut self, to: Peer, unsettled: &mut Vec<Peer>) {
        if !std::mem::replace(&mut self.listed, true) {
            unsettled.push(to);
        }
        if self.chase == Chase::Summoned {
            self.chase = Chase::NotBegun;
        }
    }

    /// Counts a frame that has left.
    #[inline(always)]
    fn count(&mut self, expected: Option<Expected>) {
        self.sent += 1;
        if let Some(expected) = expected {
            self.owed += expected.into.len() + OVERHEAD;
            if !expected.into.is_empty() {
                self.fetching = self.sent;
            }
            self.expected.push_back((self.sent, expected));
        }
    }
}

/// How far a call wants its accesses to have come.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Completion {
    /// The origin's buffers are the program's again.
    Local,
    Remote,
}

#[derive(Default)]
pub struct Origin {
    links: HashMap<Peer, Link>,
    /// Includes every target with frames that are not known to be done.
    unsettled: Vec<Peer>,
    /// Whether one of those may need a summons.
    chasing: bool,
    granted: HashSet<(u64, Peer)>,
    serials: u64,
}

impl Origin {
    /// Sends a frame with an inline `operand`, if the express path is open. An answer is to go to `result`.
    #[inline(always)]
    pub fn send_express(
        &mut self,
        router: &mut Router,
        to: Peer,
        frame: Frame,
        operand: Span,
        result: Option<Span>,
    ) -> Option<()> {
        let link = self.links.get_mut(&to).filter(|link| link.owed <= OWED)?;
        let Header { kind, words } = frame.encode();
        (result.is_none_or(|result| result.size() <= INLINE) && router.inject(to, kind, &words, Body::Span(operand)))
            .then_some(())?;
        self.chasing = true;
        link.enlist(to, &mut self.unsettled);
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
        let blocked = (attempt.expected.is_some() && link.owed > OWED) || !router.try_send(to, &frame.encode(), body);
        let was_blocked = std::mem::replace(&mut attempt.blocked, blocked);
        link.enlist(to, &mut self.unsettled);
        if was_blocked && !blocked {
            link.chase = Chase::NotBegun;
        }
        (link.blocked, self.chasing) = (link.blocked + u32::from(blocked) - u32::from(was_blocked), true);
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

    /// Whether all frames to `to` are done, which shows in the ring of a neighbour that has nothing to say about them.
    /// `None` while that may yet come.
    #[inline]
    pub fn settle_silently(&mut self, router: &mut Router, to: Peer) -> Option<bool> {
        let Some(link) = self.links.get_mut(&to).filter(|link| link.done < link.sent) else { return Some(true) };
        if !link.expected.is_empty() || link.needing_answer > link.done {
            return Some(false);
        }
        let Some(acknowledged) = router.is_acknowledged(to) else { return Some(false) };
        acknowledged.then(|| link.done = link.sent).map(|()| true)
    }

    /// The number of the frame to `to` whose answer brings this `completion`, which is asked for if need be. `None` if
    /// there is no room to ask.
    #[inline]
    pub fn request(
        &mut self,
        router: &mut Router,
        to: Peer,
        completion: Completion,
        attempt: &mut Attempt,
    ) -> Option<u64> {
        let Some(link) = self.links.get(&to) else { return Some(0) };
        let is_asked = link.expected.back().map_or(link.done, |last| last.0) == link.sent;
        match completion {
            Completion::Local => Some(link.fetching),
            Completion::Remote if is_asked && !attempt.blocked => Some(link.sent),
            Completion::Remote => {
                attempt.expected = Some(Expected::default());
                self.send(router, to, Frame::Flush, Body::EMPTY, attempt)
            }
        }
    }

    #[inline]
    pub fn is_done(&self, to: Peer, number: u64) -> bool {
        self.links.get(&to).is_none_or(|link| link.done >= number)
    }

    /// The targets for which a flush may have something to do.
    pub fn unsettled(&mut self) -> &[Peer] {
        self.unsettled.retain(|process| {
            let link = self.links.entry(*process).or_default();
            link.listed = link.blocked > 0 || link.done < link.sent;
            link.listed
        });
        &self.unsettled
    }

    #[inline]
    pub fn awaits(&self, from: Peer) -> bool {
        self.links.get(&from).is_some_and(|link| !link.expected.is_empty())
    }

    /// Takes note of an answer, and returns what becomes of it. `None` if none was to come.
    #[inline]
    pub fn answered(&mut self, from: Peer) -> Option<Expected> {
        let link = self.links.get_mut(&from)?;
        let (number, expected) = link.expected.pop_front()?;
        (link.done, link.chase) = (number, Chase::NotBegun);
        link.owed -= expected.into.len() + OVERHEAD;
        self.chasing = true;
        Some(expected)
    }

    /// Summons the helpers of the targets that are overdue. It is stalled while one may yet become so.
    #[inline]
    pub fn chase(&mut self, node: &Node, peers: &Peers) -> Activity {
        if self.chasing {
            self.chase_each(node, peers);
        }
        if self.chasing { Activity::Stalled } else { Activity::Idle }
    }

    fn chase_each(&mut self, node: &Node, peers: &Peers) {
        let (patience, mut now) = (if node.cores.oversubscribed() { PATIENCE_IF_CROWDED } else { PATIENCE }, None);
        self.chasing = false;
        self.unsettled();
        for process in &self.unsettled {
            let link = self.links.entry(*process).or_default();
            // No bell says when there is room again.
            self.chasing |= link.blocked > 0;
            if link.chase == Chase::Summoned || link.expected.is_empty() && link.blocked == 0 {
                continue;
            }
            let now = *now.get_or_insert_with(Instant::now);
            let since = if let Chase::Since(since) = link.chase { since } else { now };
            if now - since >= patience {
                link.chase = Chase::Summoned;
                wake_progress_thread(node, peers, *process);
            } else {
                (link.chase, self.chasing) = (Chase::Since(since), true);
            }
        }
    }

    /// Asks whether the program of `to` is at hand, unless an earlier question is still open. Returns whether it did.
    pub fn ping(&mut self, router: &mut Router, to: Peer) -> bool {
        let link = self.links.entry(to).or_default();
        let asked = !link.pinged && router.try_send(to, &Frame::Ping.encode(), Body::EMPTY);
        link.pinged |= asked;
        asked
    }

    pub fn echoed(&mut self, from: Peer, server: Server) {
        let link = self.links.entry(from).or_default();
        (link.pinged, link.away) = (false, server == Server::ProgressThread);
    }

    /// Whether the program of `to` itself has answered the last ping.
    pub fn is_at_hand(&self, to: Peer) -> bool {
        self.links.get(&to).is_some_and(|link| !link.pinged && !link.away)
    }

    pub fn grant(&mut self, window: u64, from: Peer) {
        self.granted.insert((window, from));
    }

    pub fn take_grant(&mut self, window: u64, from: Peer) -> bool {
        self.granted.remove(&(window, from))
    }

    /// A name for a selection that this process has not used.
    pub fn new_serial(&mut self) -> u64 {
        self.serials += 1;
        self.serials
    }
}
