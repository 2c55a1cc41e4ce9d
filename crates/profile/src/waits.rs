//! Finds out why threads were stalled, by following at each sampled instant who waited for whom.
//!
//! A stalled thread names the rank that it waits for. If that one is stalled too, the chain goes on. It ends at a rank that
//! is *late*, since it computes or is busy with others, or at one that is moving the very data that is awaited.

use std::collections::HashMap;
use std::ops::Range;

use crate::record::{Profile, Sample, State, Thread};
use crate::sampling;

/// How many ranks of a chain are kept for showing it.
const SHOWN: usize = 4;

/// A thread by its place among all the profile's, and an index in its calls.
pub type CallsId = (usize, u16);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Cause {
    /// The data was on its way.
    Transfer,
    /// `call` is the one that the rank was in or made next.
    Late {
        rank: u32,
        call: Option<CallsId>,
        is_indirect: bool,
    },
    /// The chain was a cycle or all threads were stalled, and that lasted until the job was stopped.
    Deadlock,
    Unknown,
}

#[derive(Default)]
pub struct Stalls {
    /// How many samples found these calls stalled in this way, for this cause.
    pub counts: HashMap<(CallsId, State, Cause), u32>,
    /// For each late rank, the length of the longest chain that led to it, and the first ranks of that.
    pub chains: HashMap<u32, (u32, Vec<u32>)>,
}

/// All threads at one instant.
struct Moment<'a> {
    profile: &'a Profile,
    /// Each with its rank.
    threads: Vec<(u32, &'a Thread)>,
    /// The threads of each of the profile's ranks.
    of_rank: Vec<Range<usize>>,
    /// Each with whether it is the thread's last state.
    samples: Vec<(Sample, bool)>,
    visits: Vec<Visit>,
}

#[derive(Clone, Copy)]
enum Visit {
    Not,
    OnPath,
    /// With the number of steps to the late rank.
    Done(Cause, u32),
}

pub fn trace(profile: &Profile) -> Stalls {
    let mut moment = Moment { profile, threads: Vec::new(), of_rank: Vec::new(), samples: vec![], visits: vec![] };
    for rank in &profile.ranks {
        let first = moment.threads.len();
        moment.threads.extend(rank.threads.iter().map(|thread| (rank.rank, thread)));
        moment.of_rank.push(first..moment.threads.len());
    }
    let (ended, capacity) = (profile.ended(), sampling::capacity(profile.size) as u64);
    let lowest = profile.threads().map(|thread| thread.level).max().unwrap_or(0);
    let level = (lowest..).find(|&level| sampling::slots(level, ended) <= capacity).unwrap_or(lowest);
    let mut stalls = Stalls::default();
    for index in 0..sampling::slots(level, ended) {
        moment.samples = moment.threads.iter().map(|(_, thread)| thread.sample(level, index)).collect();
        let visit = if moment.is_standstill() { Visit::Done(Cause::Deadlock, 0) } else { Visit::Not };
        moment.visits = vec![visit; moment.threads.len()];
        for thread in 0..moment.threads.len() {
            let Sample(state, Some(call), _) = moment.sample(thread) else { continue };
            if !state.is_stalled() {
                continue;
            }
            let (cause, steps) = moment.cause(thread);
            *stalls.counts.entry(((thread, call), state, cause)).or_default() += 1;
            if let Cause::Late { rank, is_indirect: true, .. } = cause
                && stalls.chains.get(&rank).is_none_or(|(longest, _)| steps > *longest)
            {
                stalls.chains.insert(rank, (steps, moment.chain(thread, rank)));
            }
        }
    }
    stalls
}

impl Moment<'_> {
    fn sample(&self, thread: usize) -> Sample {
        self.samples[thread].0
    }

    fn is_standstill(&self) -> bool {
        let is_stuck =
            |&(Sample(state, ..), is_last): &(Sample, bool)| is_last && (state.is_stalled() || state == State::Absent);
        self.profile.stopped.is_some() && self.profile.is_whole() && self.samples.iter().all(is_stuck)
    }

    fn function(&self, thread: usize) -> Option<&str> {
        let calls = self.threads[thread].1.calls[usize::from(self.sample(thread).1?)];
        Some(&self.profile.sites[calls.site as usize].function)
    }

    /// Whether the call that `other` is in, or makes next, seems to be the one that `waiter` needs.
    fn serves(&self, other: usize, waiter: usize) -> bool {
        // These calls go one way, so the same call cannot be their other end.
        let is_one_way = matches!(self.function(waiter), Some("MPI_Recv" | "MPI_Probe" | "MPI_Send" | "MPI_Ssend"));
        self.sample(other).2 == Some(self.threads[waiter].0)
            || (self.function(other) == self.function(waiter) && !is_one_way)
    }

    /// The thread, of the rank that `waiter` waits for, that is most likely to end the wait.
    fn awaited(&self, waiter: usize) -> Option<usize> {
        let threads = self.of_rank[self.profile.position(self.sample(waiter).2?)?].clone();
        threads.filter(|&other| other != waiter && self.sample(other).0 != State::Absent).max_by_key(|&other| {
            let Sample(state, _, partner) = self.sample(other);
            let talks_to_waiter = partner == Some(self.threads[waiter].0);
            // A main thread often only waits for the others to end.
            let has_more_to_do = self.function(other).is_some_and(|function| function != "MPI_Finalize");
            (
                self.serves(other, waiter),
                state == State::Working && talks_to_waiter,
                has_more_to_do,
                !state.is_stalled(),
            )
        })
    }

    /// Follows the chain from the stalled thread `first`, and then settles each of its threads from the far end.
    fn cause(&mut self, first: usize) -> (Cause, u32) {
        let (mut path, mut next) = (Vec::new(), Some(first));
        while let Some(thread) =
            next.filter(|&thread| self.sample(thread).0.is_stalled() && matches!(self.visits[thread], Visit::Not))
        {
            self.visits[thread] = Visit::OnPath;
            path.push(thread);
            next = self.awaited(thread);
        }
        if let Some(start) = next.and_then(|next| path.iter().position(|&thread| thread == next)) {
            let never_ended = self.profile.stopped.is_some() && path[start..].iter().all(|&on| self.samples[on].1);
            let cause = if never_ended { Cause::Deadlock } else { Cause::Transfer };
            path.drain(start..).for_each(|thread| self.visits[thread] = Visit::Done(cause, 0));
        }
        for waiter in path.into_iter().rev() {
            let (cause, steps) = self.step(waiter, next);
            (self.visits[waiter], next) = (Visit::Done(cause, steps), Some(waiter));
        }
        let Visit::Done(cause, steps) = self.visits[first] else { unreachable!("the path began there") };
        (cause, steps)
    }

    /// Why `waiter` is stalled, given that the thread which it waits for is settled or not stalled.
    fn step(&self, waiter: usize, awaited: Option<usize>) -> (Cause, u32) {
        let Some(rank) = self.sample(waiter).2 else { return (Cause::Unknown, 0) };
        let call = awaited.and_then(|other| Some((other, self.sample(other).1?)));
        let late = (Cause::Late { rank, call, is_indirect: false }, 1);
        let Some(other) = awaited.filter(|&other| self.sample(other).0 != State::Outside) else { return late };
        match self.visits[other] {
            Visit::Done(Cause::Late { rank, call, is_indirect }, steps) => {
                // The path that a collective's data takes is the library's own affair.
                let is_within = [waiter, other].iter().all(|&one| self.sample(one).0 == State::AwaitsCollective)
                    && self.function(other) == self.function(waiter);
                (Cause::Late { rank, call, is_indirect: is_indirect || !is_within }, steps + 1)
            }
            Visit::Done(Cause::Deadlock, _) => (Cause::Deadlock, 0),
            Visit::Done(Cause::Unknown, _) => late,
            _ if self.serves(other, waiter) => (Cause::Transfer, 0),
            _ => late,
        }
    }

    /// The first ranks on the way from `waiter` to the rank that is `late`.
    fn chain(&self, waiter: usize, late: u32) -> Vec<u32> {
        let threads = std::iter::successors(Some(waiter), |&thread| self.awaited(thread));
        threads.map(|thread| self.threads[thread].0).take_while(|&rank| rank != late).take(SHOWN).collect()
    }
}
