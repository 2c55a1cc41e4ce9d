//! One rank's view of a workspace, and how the ranks of a node come to have one.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use super::flags::{Cursor, STEP_MASK};
use super::hierarchy::Hierarchy;
use super::memory::{CHUNKS, FLAGS, Memory, Scratch, Witness};
use super::traffic;
use crate::base::error::Result;
use crate::coll::collective::{Blocks, Collective};
use crate::coll::messages;
use crate::coll::plan::{CHUNK, Ranks, needs_hierarchy};
use crate::coll::point_to_point::PointToPoint;
use crate::coll::signature::{Signature, mix};
use crate::coll::subteam::Subteam;
use crate::coll::tree::temporaries;
use crate::coll::words::{read_word, word};
use crate::datatype::Buffer;
use crate::error;
use crate::job::{Peers, Process};
use crate::node::{Location, Node};
use crate::sys::cache::prefetch_to_write;
use crate::sys::copy::StoreChooser;
use crate::sys::doorbell::Doorbell;

/// A rank takes the line of a flag this far ahead, so that one which never waits, as in a scan, is not held up by each.
const FLAGS_AHEAD: u64 = 4;

/// The most ranks for which a chunk has a cache line each.
const MOST_RANKS: usize = CHUNK / 64;

pub struct Workspace {
    pub(super) memory: Memory,
    pub(super) cursor: Cursor<FLAGS, CHUNKS>,
    pub(super) rank: usize,
    pub(super) size: usize,
    pub(super) oversubscribed: bool,
    /// Only a large workspace has one.
    pub(super) hierarchy: Option<Hierarchy>,
    /// How many rounds have used a large workspace's second bank.
    pub(super) rounds: AtomicU64,
    pub(super) scratch: Scratch,
    pub(super) stores: StoreChooser,
    /// A hash of the signatures of all calls so far.
    history: AtomicU64,
    /// For each rank here, its rank in the communicator and its process.
    members: Box<[(usize, Process)]>,
    /// Those of all other ranks, or of the hierarchy's neighbours.
    pub(super) others: Box<[&'static Doorbell]>,
    node: &'static Node,
    peers: &'static Peers,
}

impl Workspace {
    /// Sets up a workspace for ranks of one node. All of them get one, or none does.
    pub async fn negotiate<P: PointToPoint>(team: &Subteam<'_, P>, p2p: &P) -> Result<Option<Workspace>> {
        let Subteam { rank, size, .. } = *team;
        if size == 1 || size > MOST_RANKS {
            return Ok(None);
        }
        let oversubscribed = team.ranks().oversubscribed;
        let locations = Vec::from_iter((0..size).map(|rank| p2p.location(team.outer(rank)).unwrap_or_default()));
        let apart = size > Location::MATTERS_ABOVE && locations.iter().any(|&location| location != locations[0]);
        let hierarchy = needs_hierarchy(size, apart, oversubscribed).then(|| Hierarchy::new(&locations, rank));
        let (banks, held) = if hierarchy.is_some() { (2, 1) } else { (1, 0) };
        let create = |(node, _)| Memory::create(node, banks * size, P::MOST_WORKSPACES);
        let created = p2p.node().filter(|_| rank == 0).and_then(create);
        let data = word(created.as_ref().map_or(0, Memory::offset));
        messages::perform(team, &Collective::Bcast { data: data.clone(), root: 0 }).await?;
        let offset = read_word(&data);
        if offset == 0 {
            return Ok(None);
        }

        let workspace = p2p.node().and_then(|(node, peers)| {
            let members = Box::from_iter((0..size).map(|rank| team.outer(rank)).map(|rank| (rank, p2p.process(rank))));
            let others: Vec<usize> = match &hierarchy {
                Some(hierarchy) => hierarchy.all_neighbours().iter().map(|&other| other.into()).collect(),
                None => (0..size).filter(|&other| other != rank).collect(),
            };
            let others = others.iter().map(|&other| Some(node.doorbells.of(node.local_rank_of(members[other].1)?)));
            Some(Workspace {
                memory: created.or_else(|| Memory::attach(node, offset, banks * size, P::MOST_WORKSPACES))?,
                cursor: Cursor::default(),
                rank,
                size,
                oversubscribed,
                hierarchy,
                rounds: AtomicU64::new(0),
                scratch: Scratch::new((temporaries(size) + held) * CHUNK)?,
                stores: StoreChooser::default(),
                history: AtomicU64::new(0),
                others: others.collect::<Option<_>>()?,
                members,
                node,
                peers,
            })
        });
        #[cfg(test)]
        workspace.iter().for_each(|workspace| workspace.memory.count_traffic_at(locations[rank]));
        let votes = Buffer::scratch(size)?;
        let send = Buffer::from_vec(vec![workspace.is_some().into()]);
        let receive = Blocks::Even { whole: votes.clone(), each: 1 };
        messages::perform(team, &Collective::Allgather { send, receive }).await?;
        Ok(workspace.filter(|_| !votes.to_vec().contains(&0)))
    }

    #[inline(always)]
    pub fn is_small(&self) -> bool {
        self.hierarchy.is_none()
    }

    /// The ranks, as the schedules of a small workspace see them.
    #[inline(always)]
    pub fn ranks(&self) -> Ranks {
        Ranks::on_one_node(self.size, true, self.oversubscribed)
    }

    /// The communicator's number for a rank here.
    #[inline(always)]
    pub(super) fn outer(&self, rank: usize) -> usize {
        self.members[rank].0
    }

    /// Adds a call to the history, and gives the bits that its stamps have of that.
    #[inline(always)]
    pub(super) fn record(&self, signature: Signature) -> u64 {
        let history = mix(mix(self.history.load(Relaxed), signature.word), signature.size);
        self.history.store(history, Relaxed);
        history & !STEP_MASK
    }

    #[inline(always)]
    pub(super) fn set_flag(&self, step: u64, stamp: u64, signature: Signature, readers: &[&Doorbell]) {
        let (flag, next) = (self.memory.flag(self.rank, step), self.memory.flag(self.rank, step + 1));
        flag.set(stamp, [signature.word, signature.size]);
        traffic::note_write(flag.data(), 1);
        next.prepare();
        prefetch_to_write(std::ptr::from_ref(self.memory.flag(self.rank, step + FLAGS_AHEAD)).cast());
        for doorbell in readers {
            doorbell.notify();
        }
        self.node.doorbells.stay_awake();
    }

    /// The signature in the flag of `rank` for `step`.
    #[inline(always)]
    pub(super) fn signature(&self, rank: usize, step: u64) -> Signature {
        let [word, size] = self.memory.flag(rank, step).signature();
        Signature { word, size }
    }

    /// The cause of the failure of `rank`, if it has failed.
    #[inline]
    pub(super) fn health(&self, rank: usize) -> Result<()> {
        if self.peers.any_failed() { self.peers.health(self.peers.peer(self.members[rank].1)) } else { Ok(()) }
    }

    pub(super) fn health_of_all(&self) -> Result<()> {
        if self.peers.any_failed() { (0..self.size).try_for_each(|rank| self.health(rank)) } else { Ok(()) }
    }

    /// Gives a large workspace up, since a call of this rank has failed halfway. The ranks are then at different steps,
    /// and most of them cannot see that. So all waits end, and all later calls fail.
    #[cold]
    pub(super) fn abandon(&self, signature: Signature) {
        self.abandon_for([(self.rank, signature); 2]);
    }

    fn abandon_for(&self, witnesses: [Witness; 2]) {
        if !self.is_small() && self.memory.abandon(witnesses) {
            let local_ranks = self.members.iter().filter_map(|&(_, process)| self.node.local_rank_of(process));
            local_ranks.for_each(|local_rank| self.node.doorbells.of(local_rank).wake());
        }
    }

    pub(super) fn check_not_abandoned(&self, signature: Signature) -> Result<()> {
        let Some(witnesses @ [(first, _), _]) = self.memory.witnesses() else { return Ok(()) };
        self.health_of_all()?;
        Err(match witnesses.into_iter().find(|(_, theirs)| !signature.agrees_with(*theirs)) {
            Some((rank, theirs)) => signature.mismatch(self.outer(rank), theirs),
            None => error!(Other, "rank {} has failed in this collective call", self.outer(first)),
        })
    }

    /// Explains why the stamp of `rank` for `step` is not this rank's. Once a mismatch has been reported the histories
    /// differ for good, and only a step whose data is `needed` has to agree.
    #[cold]
    pub(super) fn compare(&self, rank: usize, step: u64, needed: bool) -> Result<()> {
        let reported = self.memory.mismatch_reported();
        let first = match reported.load(Acquire) {
            0 => step.saturating_sub(FLAGS as u64 - 1).max(1),
            _ => step + u64::from(!needed),
        };
        let signature = |rank, step| {
            let signature = self.signature(rank, step);
            (self.memory.flag(rank, step).stamp() & STEP_MASK == step & STEP_MASK).then_some(signature)
        };
        let both = (first..=step).filter_map(|step| signature(self.rank, step).zip(signature(rank, step)));
        let Some((mine, theirs)) = both.into_iter().find(|(mine, theirs)| !mine.agrees_with(*theirs)) else {
            return Ok(());
        };
        self.abandon_for([(self.rank, mine), (rank, theirs)]);
        reported.store(self.is_small().into(), Release);
        Err(mine.mismatch(self.outer(rank), theirs))
    }
}
