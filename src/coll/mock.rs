//! A mock of point to point, for many ranks in one thread. Ranks run, and messages arrive, in a seeded random order.
//!
//! A send completes only once it is received, and its buffer is read only then, so an algorithm that counts on
//! buffering, or reuses a buffer early, fails here.

use std::cell::{Cell, RefCell};
use std::collections::VecDeque;
use std::pin::Pin;
use std::rc::Rc;
use std::sync::LazyLock;
use std::task::{Context, Poll, Waker};

use rustc_hash::FxHashMap;

use super::point_to_point::{Ended, PointToPoint};
use super::sequence::Sequence;
use super::signature::mix;
use crate::base::error::Result;
use crate::datatype::Buffer;
use crate::group::Layout;
use crate::job::{Peers, Process};
use crate::node::{Location, Node};
use crate::testing::local_peers;

static NODE: LazyLock<&'static Node> = LazyLock::new(|| Node::simulate(1, false)[0]);
static PEERS: LazyLock<&'static Peers> = LazyLock::new(|| local_peers(*NODE));

/// What a run cost, at the rank that paid most.
#[derive(Debug, Default, Clone, Copy)]
pub struct Cost {
    /// The longest chain of messages in which each was sent after the one before had been received.
    pub rounds: usize,
    pub bytes_sent: usize,
    /// The total of all ranks.
    pub messages_between_nodes: usize,
}

struct Posted {
    buffer: Buffer,
    tag: Option<i32>,
    round: usize,
    outcome: Rc<Cell<Option<(Ended, usize)>>>,
}

/// Sends and receives from one process to another on one plane.
#[derive(Default)]
struct Link {
    sends: VecDeque<Posted>,
    receives: VecDeque<Posted>,
}

pub struct World {
    nodes: Vec<u32>,
    /// Whether each process can have shared memory.
    memory: Vec<bool>,
    pub locations: RefCell<Vec<Location>>,
    links: RefCell<FxHashMap<(usize, usize, u8), Link>>,
    costs: RefCell<Vec<Cost>>,
    random: Cell<u64>,
}

#[derive(Clone)]
pub struct Simulated {
    world: Rc<World>,
    me: usize,
}

pub struct Transfer {
    world: Rc<World>,
    me: usize,
    outcome: Rc<Cell<Option<(Ended, usize)>>>,
}

impl Future for Transfer {
    type Output = Result<Ended>;

    fn poll(self: Pin<&mut Self>, _: &mut Context) -> Poll<Self::Output> {
        let Some((arrival, round)) = self.outcome.take() else { return Poll::Pending };
        let cost = &mut self.world.costs.borrow_mut()[self.me];
        cost.rounds = cost.rounds.max(round);
        Poll::Ready(Ok(arrival))
    }
}

impl Simulated {
    fn post(&self, plane: u8, buffer: Buffer, peer: usize, tag: Option<i32>, sending: bool) -> Transfer {
        let (world, outcome) = (&self.world, Rc::new(Cell::new(None)));
        let cost = &mut world.costs.borrow_mut()[self.me];
        let posted = Posted { buffer, tag, round: cost.rounds + 1, outcome: outcome.clone() };
        let mut links = world.links.borrow_mut();
        if sending {
            cost.bytes_sent += posted.buffer.len();
            cost.messages_between_nodes += usize::from(world.nodes[peer] != world.nodes[self.me]);
            links.entry((self.me, peer, plane)).or_default().sends.push_back(posted);
        } else {
            links.entry((peer, self.me, plane)).or_default().receives.push_back(posted);
        }
        Transfer { world: world.clone(), me: self.me, outcome }
    }
}

impl PointToPoint for Simulated {
    type Transfer = Transfer;

    const MOST_WORKSPACES: usize = usize::MAX;

    fn rank(&self) -> usize {
        self.me
    }

    fn size(&self) -> usize {
        self.world.nodes.len()
    }

    fn process(&self, _: usize) -> Process {
        NODE.me()
    }

    fn node(&self) -> Option<(&'static Node, &'static Peers)> {
        self.world.memory[self.me].then(|| (*NODE, *PEERS))
    }

    fn location(&self, rank: usize) -> Option<Location> {
        self.world.locations.borrow().get(rank).copied()
    }

    fn is_world(&self) -> bool {
        self.world.memory.contains(&true)
    }

    fn send(&self, plane: u8, data: &Buffer, to: usize, tag: i32) -> Option<Transfer> {
        assert!(tag >= 0);
        Some(self.post(plane, data.clone(), to, Some(tag), true))
    }

    fn receive(&self, plane: u8, into: Buffer, from: usize, tag: Option<i32>) -> Transfer {
        self.post(plane, into, from, tag, false)
    }

    fn cancel(transfer: &Transfer) {
        let mut links = transfer.world.links.borrow_mut();
        for queue in links.values_mut().flat_map(|link| [&mut link.sends, &mut link.receives]) {
            if let Some(index) = queue.iter().position(|posted| Rc::ptr_eq(&posted.outcome, &transfer.outcome)) {
                queue.remove(index);
                transfer.outcome.set(Some((Ended { tag: 0, bytes: 0, cancelled: true }, 0)));
            }
        }
    }
}

impl World {
    /// Processes on these `nodes`, of which those with `memory` can make workspaces.
    pub fn new(nodes: Vec<u32>, memory: impl Fn(usize) -> bool, seed: u64) -> Rc<World> {
        let (memory, costs) = ((0..nodes.len()).map(memory).collect(), vec![Cost::default(); nodes.len()].into());
        let (locations, links) = Default::default();
        Rc::new(World { nodes, memory, locations, links, costs, random: Cell::new(seed) })
    }

    pub fn sequences(self: &Rc<Self>) -> Vec<Sequence<Simulated>> {
        let layout = Layout::of(self.nodes.iter().copied());
        let sequence = |me| Sequence::new(Simulated { world: self.clone(), me }, None, layout.clone(), true);
        (0..self.nodes.len()).map(sequence).collect()
    }

    fn toss(&self) -> bool {
        self.random.set(mix(self.random.get(), 1));
        self.random.get() >> 62 != 0
    }

    /// Delivers some of the messages that have a receive, and says whether there were any.
    fn deliver(&self) -> bool {
        let mut any = false;
        self.links.borrow_mut().retain(|_, link| {
            let receive_for = |send: &Posted| link.receives.iter().position(|r| r.tag.is_none() || r.tag == send.tag);
            let pair = link.sends.iter().enumerate().find_map(|(index, send)| Some((index, receive_for(send)?)));
            any |= pair.is_some();
            if let Some((send, receive)) = pair.filter(|_| self.toss()) {
                let (send, receive) = (link.sends.remove(send).unwrap(), link.receives.remove(receive).unwrap());
                receive.buffer.copy_from(&send.buffer);
                let arrival = || Ended { tag: send.tag.unwrap(), bytes: send.buffer.len(), cancelled: false };
                send.outcome.set(Some((arrival(), 0)));
                receive.outcome.set(Some((arrival(), send.round)));
            }
            !link.sends.is_empty() || !link.receives.is_empty()
        });
        any
    }

    /// Drives the tasks until they have ended or are stuck, and gives the outcomes of those that ended.
    pub fn run<T>(&self, tasks: impl Iterator<Item = impl Future<Output = T>>) -> Vec<Option<T>> {
        /// A workspace's progress is not seen from here, so a run is only given up after this many quiet passes.
        const PATIENCE: usize = 10_000;
        let mut tasks: Vec<_> = tasks.map(|task| (Box::pin(task), None)).collect();
        let mut quiet = 0;
        while quiet < PATIENCE && tasks.iter().any(|(_, outcome)| outcome.is_none()) {
            quiet = if self.deliver() { 0 } else { quiet + 1 };
            for (task, outcome) in tasks.iter_mut().filter(|(_, outcome)| outcome.is_none() && self.toss()) {
                if let Poll::Ready(value) = task.as_mut().poll(&mut Context::from_waker(Waker::noop())) {
                    (*outcome, quiet) = (Some(value), 0);
                }
            }
        }
        tasks.into_iter().map(|(_, outcome)| outcome).collect()
    }

    /// The cost since the last look. Nothing may be under way.
    pub fn take_cost(&self) -> Cost {
        assert!(self.links.borrow().values().all(|link| link.sends.is_empty() && link.receives.is_empty()));
        self.costs.borrow_mut().iter_mut().map(std::mem::take).fold(Cost::default(), |all, one| Cost {
            rounds: all.rounds.max(one.rounds),
            bytes_sent: all.bytes_sent.max(one.bytes_sent),
            messages_between_nodes: all.messages_between_nodes + one.messages_between_nodes,
        })
    }
}
