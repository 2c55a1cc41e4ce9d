//! A file's own communicator. It keeps the file's collective calls in order, and has the ranks agree on their outcome.

use std::collections::HashMap;

use parking_lot::Mutex;

use crate::base::error::{Class, Error, Result};
use crate::coll::{Blocks, Collective, Kind, to_bytes, to_words};
use crate::comm::Comm;
use crate::datatype::Buffer;
use crate::job;
use crate::request::{Request, Status};

/// More aggregators than this on one node only contend for its path to the storage.
const AGGREGATORS_PER_NODE: usize = 4;
/// The bytes of one rank's error message that are passed to the others.
const MESSAGE: usize = 400;

/// The kinds of point-to-point message between the ranks of a file.
#[derive(Clone, Copy)]
pub enum Tag {
    /// The layout of a rank's bytes in an aggregator's file domain.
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
    pub candidates: Vec<usize>,
    pub default_aggregators: usize,
    /// Completes when the most recent collective call has finished.
    latest: Mutex<Request>,
}

impl FileComm {
    pub fn new(comm: &Comm) -> Result<FileComm> {
        let (job, mut seen) = (job::get()?, HashMap::new());
        let place_on_node = |process| *seen.entry(job.node_of(process)).and_modify(|place| *place += 1).or_insert(0);
        let places: Vec<usize> = comm.peers().iter().map(place_on_node).collect();
        let mut candidates: Vec<usize> = (0..places.len()).collect();
        candidates.sort_by_key(|&rank| places[rank]);
        let default_aggregators = places.iter().filter(|&&place| place < AGGREGATORS_PER_NODE).count();
        Ok(FileComm { inner: comm.dup()?, candidates, default_aggregators, latest: Mutex::new(Request::done()) })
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

    async fn receive_words(&self, count: usize, collective: impl FnOnce(Blocks) -> Collective) -> Result<Vec<usize>> {
        let each = count * size_of::<usize>();
        let whole = Buffer::scratch(each * self.size())?;
        self.inner.team().start(Kind::Internal, collective(Blocks::Even { whole: whole.clone(), each })).await?;
        Ok(to_words(&whole.to_vec()).map(|word| word as usize).collect())
    }

    pub async fn allgather<const N: usize>(&self, words: [usize; N]) -> Result<Vec<[usize; N]>> {
        let all = self.receive_words(N, |receive| Collective::Allgather { send: buffer_of(&words), receive }).await?;
        Ok(all.as_chunks().0.to_vec())
    }

    /// Sends one word to each rank.
    pub async fn alltoall(&self, words: &[usize]) -> Result<Vec<usize>> {
        let send = Some(Blocks::Even { whole: buffer_of(words), each: size_of::<usize>() });
        self.receive_words(1, |receive| Collective::Alltoall { send, receive }).await
    }

    /// A barrier that fails everywhere if `outcome` is a failure anywhere.
    pub async fn agree<T>(&self, outcome: Result<T>) -> Result<T> {
        let all =
            self.allgather([outcome.as_ref().map_or_else(|error| error.class() as usize, |_| usize::MAX)]).await?;
        let failed = all.iter().enumerate().find_map(|(rank, [class])| Some((rank, *Class::ALL.get(*class)?)));
        let Some((root, class)) = failed else { return outcome };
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
        let all = self.allgather(values).await?;
        if let Some(rank) = all.iter().position(|theirs| *theirs != all[0]) {
            return Err(crate::error!(NotSame, "{names} must be the same everywhere, but ranks 0 and {rank} differ"));
        }
        self.agree(if self.is_root() { action() } else { Ok(()) }).await
    }
}

fn buffer_of(words: &[usize]) -> Buffer {
    Buffer::from_vec(to_bytes(words.iter().map(|&word| word as u64)))
}
