//! A file's own communicator. It keeps the file's collective calls in order, and has the ranks agree on their outcome.

use std::collections::HashMap;
use std::sync::OnceLock;

use parking_lot::Mutex;

use crate::base::error::{Error, Result};
use crate::coll::{Collective, Failure, Kind};
use crate::comm::Comm;
use crate::datatype::Buffer;
use crate::op::Builtin;
use crate::request::{Request, Status};

/// More aggregators than this on one node only contend for its path to the storage.
const AGGREGATORS_PER_NODE: u32 = 4;
/// The bytes of one rank's error message that are passed to the others.
const MESSAGE: usize = 400;

/// The kinds of point-to-point message between the ranks of a file.
#[derive(Clone, Copy)]
pub enum Tag {
    /// The length of the next kind.
    Length,
    /// The layout of a rank's bytes in an aggregator's file domains.
    Layout,
    /// Those bytes.
    Data,
    /// The sender has released a lock that the receiver waits for.
    Unlocked,
}

pub struct FileComm {
    /// A duplicate of the communicator that opened the file.
    pub inner: Comm,
    /// All ranks, in the order in which they become aggregators: each node's first, then each node's second, and so on.
    /// It is made for the first access that has any.
    candidates: OnceLock<Box<[u32]>>,
    pub default_aggregators: usize,
    /// Completes when the most recent collective call has finished.
    latest: Mutex<Request>,
}

/// For each rank of `comm`, how many lower ones are on its node.
fn places_on_nodes(comm: &Comm) -> impl Iterator<Item = u32> {
    let (mut seen, layout) = (HashMap::new(), comm.group().layout());
    (0..comm.size()).map(move |rank| *seen.entry(layout.node_of(rank)).and_modify(|place| *place += 1).or_insert(0))
}

impl FileComm {
    pub fn new(comm: &Comm) -> Result<FileComm> {
        let latest = Mutex::new(Request::done());
        let default_aggregators = places_on_nodes(comm).filter(|&place| place < AGGREGATORS_PER_NODE).count();
        let inner = comm.dup()?;
        inner.health().make_fragile();
        Ok(FileComm { inner, candidates: OnceLock::new(), default_aggregators, latest })
    }

    /// The rank of the aggregator that has this `index`.
    pub fn aggregator(&self, index: usize) -> usize {
        let candidates = self.candidates.get_or_init(|| {
            let places = Vec::from_iter(places_on_nodes(&self.inner));
            let mut ranks = Box::from_iter(0..places.len() as u32);
            ranks.sort_unstable_by_key(|&rank| (places[rank as usize], rank));
            ranks
        });
        candidates[index] as usize
    }

    pub fn rank(&self) -> usize {
        self.inner.rank()
    }

    pub fn size(&self) -> usize {
        self.inner.size()
    }

    pub fn is_root(&self) -> bool {
        self.rank() == 0
    }

    /// Runs `call` after all earlier collective calls. Later ones wait for it, so the future must not be dropped early.
    pub fn in_order<F: Future>(&self, call: F) -> impl Future<Output = F::Output> + use<F> {
        let (finished, promise) = Request::promise();
        let before = std::mem::replace(&mut *self.latest.lock(), finished);
        async move {
            before.outcome().await;
            let output = call.await;
            promise.complete(Status::EMPTY);
            output
        }
    }

    pub async fn allreduce<const N: usize>(&self, operator: Builtin, words: [usize; N]) -> Result<[usize; N]> {
        Ok(self.inner.team().iallreduce(operator, words.map(|word| word as u64)).await?.map(|word| word as usize))
    }

    /// Combines the `words` of the ranks before this one. Rank 0 gets zeroes.
    pub async fn exscan<const N: usize>(&self, operator: Builtin, words: [usize; N]) -> Result<[usize; N]> {
        Ok(self.inner.team().iexscan(operator, words.map(|word| word as u64)).await?.map(|word| word as usize))
    }

    /// A barrier that fails everywhere if `outcome` is a failure anywhere.
    pub async fn agree<T>(&self, outcome: Result<T>) -> Result<T> {
        self.agree_and_reduce(outcome, 0).await.map(|(value, _)| value)
    }

    /// The same, which also gives the greatest `word` of any rank.
    pub async fn agree_and_reduce<T>(&self, outcome: Result<T>, word: usize) -> Result<(T, usize)> {
        let words = [Failure::operand(self.rank(), &outcome), word as u64];
        let [failed, word] = self.inner.team().iallreduce(Builtin::Max, words).await?;
        let Some(Failure { rank: root, class }) = Failure::of(failed) else { return Ok((outcome?, word as usize)) };
        let mut message = outcome.as_ref().map_or_else(|error| error.message().into(), |_| Vec::new());
        message.resize(MESSAGE, b' ');
        let data = Buffer::from_vec(message);
        self.inner.team().start(Kind::Internal, Collective::Bcast { data: data.clone(), root }).await?;
        let message = data.to_vec();
        outcome.and(Err(Error::new(
            class,
            format_args!("at rank {root}: {}", String::from_utf8_lossy(&message).trim_end()),
        )))
    }

    /// Checks that all ranks gave the same `values` for the arguments in `names`. Rank 0 then runs `action`, and all
    /// ranks get its outcome.
    pub async fn at_root<const N: usize>(
        &self,
        names: &str,
        values: [usize; N],
        action: impl FnOnce() -> Result<()>,
    ) -> Result<()> {
        let roots = self.allreduce(Builtin::Max, if self.is_root() { values } else { [0; N] }).await?;
        let [not_rank] = self.allreduce(Builtin::Max, [if values == roots { 0 } else { !self.rank() }]).await?;
        if not_rank != 0 {
            let rank = !not_rank;
            return Err(crate::error!(NotSame, "{names} must be the same everywhere, but ranks 0 and {rank} differ"));
        }
        self.agree(if self.is_root() { action() } else { Ok(()) }).await
    }
}
