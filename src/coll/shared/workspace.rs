//! One rank's view of a workspace, and how the ranks of a node come to have one.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use super::flags::{Cursor, STEP_MASK};
use super::memory::{CHUNKS, FLAGS, Memory, Scratch};
use crate::base::error::Result;
use crate::coll::collective::{Blocks, Collective};
use crate::coll::messages;
use crate::coll::plan::{CHUNK, Ranks};
use crate::coll::point_to_point::PointToPoint;
use crate::coll::signature::{Signature, mix};
use crate::coll::subteam::Subteam;
use crate::coll::tree::temporaries;
use crate::coll::words::{read_word, word};
use crate::datatype::Buffer;
use crate::job::{Peers, Process};
use crate::node::Node;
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
    pub(super) scratch: Scratch,
    pub(super) stores: StoreChooser,
    /// A hash of the signatures of all calls so far.
    history: AtomicU64,
    /// For each rank here, its rank in the communicator and its process.
    members: Box<[(usize, Process)]>,
    others: Box<[&'static Doorbell]>,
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
        let created =
            p2p.node().filter(|_| rank == 0).and_then(|(node, _)| Memory::create(node, size, P::MOST_WORKSPACES));
        let data = word(created.as_ref().map_or(0, Memory::offset));
        messages::perform(team, &Collective::Bcast { data: data.clone(), root: 0 }).await?;
        let offset = read_word(&data);
        if offset == 0 {
            return Ok(None);
        }

        let workspace = p2p.node().and_then(|(node, peers)| {
            let members = Box::from_iter((0..size).map(|rank| team.outer(rank)).map(|rank| (rank, p2p.process(rank))));
            let others = members.iter().filter(|&&(rank, _)| rank != p2p.rank());
            let others = others.map(|&(_, process)| Some(node.doorbells.of(node.local_rank_of(process)?)));
            Some(Workspace {
                memory: created.or_else(|| Memory::attach(node, offset, size, P::MOST_WORKSPACES))?,
                cursor: Cursor::default(),
                rank,
                size,
                oversubscribed: team.ranks().oversubscribed,
                scratch: Scratch::new(temporaries(size) * CHUNK)?,
                stores: StoreChooser::default(),
                history: AtomicU64::new(0),
                others: others.collect::<Option<_>>()?,
                members,
                node,
                peers,
            })
        });
        let votes = Buffer::scratch(size)?;
        let send = Buffer::from_vec(vec![workspace.is_some().into()]);
        let receive = Blocks::Even { whole: votes.clone(), each: 1 };
        messages::perform(team, &Collective::Allgather { send, receive }).await?;
        Ok(workspace.filter(|_| !votes.to_vec().contains(&0)))
    }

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
    pub(super) fn set_flag(&self, step: u64, stamp: u64, signature: Signature) {
        let (flag, next) = (self.memory.flag(self.rank, step), self.memory.flag(self.rank, step + 1));
        flag.set(stamp, [signature.word, signature.size]);
        next.prepare();
        prefetch_to_write(std::ptr::from_ref(self.memory.flag(self.rank, step + FLAGS_AHEAD)).cast());
        for doorbell in &self.others {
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
        reported.store(1, Release);
        Err(mine.mismatch(self.outer(rank), theirs))
    }
}
