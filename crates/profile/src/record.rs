//! What the ranks of a job have recorded. These types are the file's format, so their fields keep their names and meanings.
//!
//! Times are in nanoseconds. Points in time count from the start of the job, on a clock that all its nodes share.

use std::collections::{BTreeSet, HashMap};

use serde::{Deserialize, Serialize};

use crate::sampling;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Profile {
    pub program: String,
    /// When the job began, in microseconds of the Unix epoch. The parts of one run agree on it.
    pub started: u64,
    /// The size of `MPI_COMM_WORLD`.
    pub size: u32,
    /// Why the job ended early, if it did.
    pub stopped: Option<String>,
    pub sites: Vec<Site>,
    /// In ascending order. Some may be missing.
    pub ranks: Vec<Rank>,
}

/// A place in the program that calls an MPI function.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Site {
    pub function: String,
    /// The program or library that has the call, and its address there. The name is empty if that is not known.
    pub object: String,
    pub address: u64,
    pub caller: Option<String>,
    pub file: Option<String>,
    pub line: Option<u32>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Rank {
    pub rank: u32,
    pub host: String,
    /// How many of the program's threads wanted a CPU for much of the time, and the CPUs that those may use.
    pub busy_threads: u32,
    pub cpus: Vec<u32>,
    /// How long the program's threads ran, and how long they were ready to run but had no CPU.
    pub ran: u64,
    pub delayed: u64,
    /// An RDMA device of its node, if it talks to other nodes by TCP all the same.
    pub idle_device: Option<String>,
    pub sent: Vec<Traffic>,
    /// The messages that it has sent, by the number of bits in their size.
    pub sizes: Vec<u64>,
    pub threads: Vec<Thread>,
}

/// A receiver, and the messages and bytes sent to it. `None` is all those that are not listed.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Traffic(pub Option<u32>, pub u64, pub u64);

/// A thread that has called MPI, or several that have done so one after another.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Thread {
    pub calls: Vec<Calls>,
    /// The time outside MPI after its last call.
    pub after: u64,
    /// Its state at the [instants](sampling::instant) of this level.
    pub level: u32,
    pub samples: Vec<Sample>,
    /// Its state from the last sample until it `ended`.
    pub last: Sample,
    pub ended: u64,
    pub timeline: Option<Timeline>,
}

/// The sums over one thread's calls from one site.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Calls {
    pub site: u32,
    pub count: u64,
    pub time: u64,
    /// The part of `time` in which there was nothing to do but wait.
    pub stalled: u64,
    /// The time outside MPI that came before them.
    pub before: u64,
    /// The messages sent and received, collectives and accesses, and their bytes.
    pub operations: u64,
    pub bytes: u64,
    /// The time, less stalls, of the calls that met a long queue of unexpected messages, and the longest such queue.
    pub queued: u64,
    pub longest_queue: u64,
}

/// A thread's state, the index in its `calls` of the call that it is in or makes next, and the rank that the call waits
/// for or talks to.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Sample(pub State, pub Option<u16>, pub Option<u32>);

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(into = "u8", try_from = "u8")]
pub enum State {
    /// The thread has not made its first call, or has made its last.
    #[default]
    Absent,
    Outside,
    /// In a call, and not stalled.
    Working,
    AwaitsSender,
    AwaitsReceiver,
    AwaitsCollective,
    AwaitsOther,
}

impl State {
    pub fn is_stalled(self) -> bool {
        self >= State::AwaitsSender
    }
}

impl From<State> for u8 {
    fn from(state: State) -> u8 {
        state as u8
    }
}

impl TryFrom<u8> for State {
    type Error = String;

    fn try_from(number: u8) -> Result<State, String> {
        use State::*;
        let states = [Absent, Outside, Working, AwaitsSender, AwaitsReceiver, AwaitsCollective, AwaitsOther];
        states.get(usize::from(number)).copied().ok_or_else(|| format!("there is no state {number}"))
    }
}

/// A thread's first calls and messages.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Timeline {
    pub slices: Vec<Slice>,
    pub sends: Vec<Message>,
    pub receives: Vec<Message>,
    /// Whether there was no room for later ones.
    pub is_cut: bool,
}

/// An index in the thread's `calls`, and the start and the end of one such call.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Slice(pub u16, pub u64, pub u64);

/// A time, the receiver, a hash of the communicator, source and tag, and the bytes.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Message(pub u64, pub u32, pub u64, pub u64);

impl Profile {
    pub fn ended(&self) -> u64 {
        self.threads().map(|thread| thread.ended).max().unwrap_or(0)
    }

    pub fn threads(&self) -> impl Iterator<Item = &Thread> {
        self.ranks.iter().flat_map(|rank| &rank.threads)
    }

    pub fn is_whole(&self) -> bool {
        self.ranks.len() == self.size as usize
    }

    pub fn has_timeline(&self) -> bool {
        self.threads().any(|thread| thread.timeline.is_some())
    }

    /// Where a rank is in `ranks`.
    pub fn position(&self, rank: u32) -> Option<usize> {
        let usual = self.ranks.get(rank as usize).filter(|found| found.rank == rank).map(|_| rank as usize);
        usual.or_else(|| self.ranks.binary_search_by_key(&rank, |found| found.rank).ok())
    }

    /// Adds the ranks of other `parts` of the same run, except those that are here already.
    pub fn join(&mut self, parts: impl IntoIterator<Item = Profile>) -> Result<(), String> {
        let key = |site: &Site| (site.function.clone(), site.object.clone(), site.address);
        let mut known: HashMap<_, u32> = self.sites.iter().map(key).zip(0..).collect();
        let mut present: BTreeSet<u32> = self.ranks.iter().map(|rank| rank.rank).collect();
        let joined = parts.into_iter().try_for_each(|part| {
            if (part.started, part.size) != (self.started, self.size) {
                return Err("the profiles are of different runs".to_string());
            }
            let mut enter = |site: Site| {
                *known.entry(key(&site)).or_insert_with(|| {
                    self.sites.push(site);
                    self.sites.len() as u32 - 1
                })
            };
            let indices = Vec::from_iter(part.sites.into_iter().map(&mut enter));
            for mut rank in part.ranks.into_iter().filter(|rank| present.insert(rank.rank)) {
                let calls = rank.threads.iter_mut().flat_map(|thread| &mut thread.calls);
                calls.for_each(|calls| calls.site = indices[calls.site as usize]);
                self.ranks.push(rank);
            }
            self.stopped = self.stopped.take().or(part.stopped);
            Ok(())
        });
        self.ranks.sort_by_key(|rank| rank.rank);
        joined
    }

    /// Checks all that the analysis takes for granted.
    pub fn check(&self) -> Result<(), String> {
        let require = |holds: bool, fault: &str| if holds { Ok(()) } else { Err(fault.to_string()) };
        let is_rank = |rank: u32| rank < self.size;
        require(!self.ranks.is_empty(), "it has no ranks")?;
        require(self.ranks.is_sorted_by(|one, next| one.rank < next.rank), "its ranks are out of order")?;
        for rank in &self.ranks {
            let receivers = rank.sent.iter().filter_map(|traffic| traffic.0);
            require(receivers.chain([rank.rank]).all(is_rank), "it names a rank that the job does not have")?;
            require(rank.sizes.len() <= 1 + u64::BITS as usize, "it has a size that no message can have")?;
        }
        self.threads().try_for_each(|thread| {
            let has_site = |calls: &Calls| (calls.site as usize) < self.sites.len();
            require(thread.calls.iter().all(has_site), "it names a call site that it does not list")?;
            require(thread.level <= sampling::HIGHEST_LEVEL, "its samples are too far apart")?;
            let samples = || thread.samples.iter().chain([&thread.last]);
            require(samples().filter_map(|sample| sample.2).all(is_rank), "a sample names no rank of the job")?;
            let slices = thread.timeline.iter().flat_map(|timeline| &timeline.slices).map(|slice| slice.0);
            let mut calls = samples().filter_map(|sample| sample.1).chain(slices);
            require(calls.all(|call| usize::from(call) < thread.calls.len()), "it names a call that it does not list")
        })
    }
}

impl Thread {
    /// Its state at an instant of `level`, which is its own or higher. Also says whether it never left that state.
    pub fn sample(&self, level: u32, index: u64) -> (Sample, bool) {
        match self.samples.get(sampling::descend(level, index, self.level) as usize) {
            Some(&sample) => (sample, false),
            None if sampling::instant(level, index) < self.ended => (self.last, true),
            None => (Sample::default(), false),
        }
    }
}
