//! The sequence of collective calls on one communicator, or of the starts of one persistent collective.
//!
//! All ranks make the same calls in the same order, so counting them gives each a [`Ticket`] that all agree on. Calls
//! *take turns*, one finishing before the next begins, which lets them use the board and check every message's tag.
//! The exception is a nonblocking call that crosses nodes: there, calls gain from overlapping, so each has its own tag.

use std::future::poll_fn;
use std::sync::OnceLock;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::task::{Poll, Waker};

use parking_lot::Mutex;

use super::board::{Board, Brief};
use super::call::Call;
use super::collective::Collective;
use super::inter::Groups;
use super::net::Net;
use super::party::{Party, Tagging};
use super::signature::{Kind, Signature};
use crate::base::error::Result;
use crate::base::leniency::{self, Bending};
use crate::group::Layout;

/// A board costs tens of microseconds to set up, so it waits until a communicator has made this many calls. If there
/// is no room for it then, it is tried again each time that the number has doubled.
const CALLS_BEFORE_BOARD: u32 = 32;

/// The plane of the calls that take turns within one group.
pub const IN_TURN_PLANE: u8 = 1;

/// The plane of those that overlap, each with a tag of its own.
pub const OVERLAPPING_PLANE: u8 = 2;

/// Set in the tags of persistent collectives.
const PERSISTENT: i32 = 1 << 30;
/// The tag by which a rank says that its last barrier has failed. No call has it.
pub const GAVE_UP: i32 = i32::MAX;

/// Which ranks of an intercommunicator take part in a call.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Scope {
    LocalGroup,
    BothGroups,
}

/// The program orders its calls on a communicator, so the counters that they advance need no atomic updates.
pub struct Sequence<N> {
    pub local: N,
    pub remote: Option<Box<N>>,
    layout: Layout,
    board: OnceLock<Box<Board>>,
    /// The tag of all messages, for a persistent collective.
    fixed_tag: Option<i32>,
    calls: AtomicU32,
    /// Those calls that involve a remote group.
    crossings: AtomicU32,
    persistent: AtomicU32,
    turns_given: AtomicU32,
    turns_over: AtomicU32,
    /// The calls that wait for their turns. The one before them is nonblocking, or they could not have been made.
    waiting: Mutex<Vec<Waker>>,
}

/// A call's place in its sequence. Every ticket must be performed, or the later turns never come.
#[derive(Clone, Copy)]
pub struct Ticket {
    pub signature: Signature,
    number: u32,
    turn: Option<u32>,
    crossing: Option<u32>,
    nonblocking: bool,
}

#[inline]
fn advance(counter: &AtomicU32) -> u32 {
    let count = counter.load(Relaxed);
    counter.store(count.wrapping_add(1), Relaxed);
    count
}

impl<N: Net> Sequence<N> {
    pub fn new(local: N, remote: Option<N>, layout: Layout) -> Self {
        Sequence {
            local,
            remote: remote.map(Box::new),
            layout,
            board: OnceLock::new(),
            fixed_tag: None,
            calls: AtomicU32::new(0),
            crossings: AtomicU32::new(0),
            persistent: AtomicU32::new(0),
            turns_given: AtomicU32::new(0),
            turns_over: AtomicU32::new(0),
            waiting: Mutex::default(),
        }
    }

    /// A sequence for the starts of a new persistent collective, which ranks may start in any order among other calls.
    pub fn for_persistent(&self) -> Self {
        let tag = PERSISTENT | (advance(&self.persistent) % (GAVE_UP - PERSISTENT) as u32) as i32;
        let fresh = Sequence::new(self.local.clone(), self.remote.as_deref().cloned(), self.layout.clone());
        Sequence { fixed_tag: Some(tag), ..fresh }
    }

    #[inline(always)]
    pub fn ticket(&self, kind: Kind, nonblocking: bool, scope: Scope, collective: &Collective) -> Ticket {
        let number = advance(&self.calls);
        let in_turn = !nonblocking || self.fixed_tag.is_some() || matches!(self.layout, Layout::OneNode);
        Ticket {
            signature: Signature::new(kind, nonblocking, number, collective),
            number,
            turn: in_turn.then(|| advance(&self.turns_given)),
            crossing: (self.remote.is_some() && scope == Scope::BothGroups).then(|| advance(&self.crossings)),
            nonblocking,
        }
    }

    /// Whether an earlier call has yet to finish before this one can begin.
    #[inline]
    pub fn is_early(&self, ticket: Ticket) -> bool {
        ticket.turn.is_some_and(|turn| self.turns_over.load(Acquire) != turn)
    }

    fn poll_turn(&self, ticket: Ticket, waker: &Waker) -> Poll<()> {
        // A call ends its turn before it takes this lock, so either it finds the waker or this finds the turn over.
        let mut waiting = self.waiting.lock();
        if !self.is_early(ticket) {
            return Poll::Ready(());
        }
        if !waiting.iter().any(|known| known.will_wake(waker)) {
            waiting.push(waker.clone());
        }
        Poll::Pending
    }

    #[inline]
    pub async fn perform(&self, ticket: Ticket, collective: &Collective) -> Result<()> {
        let note = |unfilled: usize| {
            if unfilled > 0 {
                leniency::accept(Bending::RoomyCount);
            }
        };
        let Some(turn) = ticket.turn else { return Box::pin(self.in_general(ticket, collective)).await.map(note) };
        if self.is_early(ticket) {
            poll_fn(|context| self.poll_turn(ticket, context.waker())).await;
        }
        let outcome = match self.common_board(ticket).filter(|board| board.suits(collective)) {
            Some(board) => board.begin(ticket.signature).perform(collective).await,
            None => Box::pin(self.in_general(ticket, collective)).await,
        };
        self.turns_over.store(turn.wrapping_add(1), Release);
        if ticket.nonblocking {
            let waiting = std::mem::take(&mut *self.waiting.lock());
            waiting.into_iter().for_each(Waker::wake);
            // Another thread may be asleep in the next call.
            self.local.node().inspect(|node| node.doorbells.own().wake());
        }
        outcome.map(note)
    }

    /// The number of the next call.
    #[inline(always)]
    pub fn calls(&self) -> u32 {
        self.calls.load(Relaxed)
    }

    /// Runs a blocking call with no ticket and no future, if it may begin and all its ranks are on a board. Otherwise
    /// changes nothing.
    #[inline(always)]
    pub fn express(&self, kind: Kind, brief: Brief, subject: isize) -> Option<Result<()>> {
        let board = self.board.get().filter(|_| matches!(self.layout, Layout::OneNode) && self.remote.is_none())?;
        let (number, turn) = (self.calls.load(Relaxed), self.turns_given.load(Relaxed));
        if self.turns_over.load(Acquire) != turn || !board.takes_at_once(brief) {
            return None;
        }
        self.calls.store(number.wrapping_add(1), Relaxed);
        self.turns_given.store(turn.wrapping_add(1), Relaxed);
        let outcome = board.begin(Signature::of_brief(kind, number, brief)).perform_brief(brief, subject);
        self.turns_over.store(turn.wrapping_add(1), Release);
        Some(outcome)
    }

    /// The board, if all the ranks of a call are on it.
    #[inline(always)]
    fn common_board(&self, ticket: Ticket) -> Option<&Board> {
        self.board.get().map(Box::as_ref).filter(|board| board.size() == self.local.size() && ticket.crossing.is_none())
    }

    /// The net and the tags of a call. Those in turn have a plane to themselves, since their receives take any tag.
    fn route(&self, net: &N, planes: [u8; 2], in_turn: bool, signature: Signature, number: u32) -> (N, Tagging) {
        match self.fixed_tag {
            None if in_turn => (net.plane(planes[0]), Tagging::InTurn),
            tag => (net.plane(planes[1]), Tagging::Exact(tag.unwrap_or_else(|| signature.numbered(number)))),
        }
    }

    fn board_is_due(&self, turn: u32, collective: &Collective) -> bool {
        let wanted = match self.fixed_tag {
            None => turn >= CALLS_BEFORE_BOARD || (turn == 0 && self.local.is_world()),
            Some(_) => turn >= CALLS_BEFORE_BOARD && collective.is_regular(),
        };
        wanted && self.board.get().is_none() && (turn == 0 || turn.is_power_of_two())
    }

    async fn in_general(&self, ticket: Ticket, collective: &Collective) -> Result<usize> {
        let Ticket { signature, number, turn, .. } = ticket;
        let (net, tagging) =
            self.route(&self.local, [IN_TURN_PLANE, OVERLAPPING_PLANE], turn.is_some(), signature, number);
        let mut call = Call { net: &net, layout: &self.layout, board: None, signature, tagging };
        if turn.is_some_and(|turn| self.board_is_due(turn, collective)) {
            // Ranks that disagree about this call set the board up all the same, and find out there.
            let setup = Call { signature: Signature::new(Kind::Internal, false, number, &Collective::Barrier), ..call };
            if let Some(board) = Box::pin(Board::negotiate(&setup.neighbours(), &net)).await? {
                self.board.get_or_init(|| Box::new(board));
            }
        }
        call.board = turn.and(self.board.get().map(Box::as_ref));

        let Some((remote, crossing)) = self.remote.as_deref().zip(ticket.crossing) else {
            return call.perform(collective).await;
        };
        let signature = signature.between_groups(crossing);
        let (remote, tagging) = self.route(remote, [3, 4], !ticket.nonblocking, signature, crossing);
        let groups = Groups { local: call, remote: Party::whole(&remote, signature, tagging) };
        Box::pin(groups.perform(collective)).await
    }
}
