//! Proves a deadlock from the statuses of the processes.
//!
//! Whoever gives a process anything to do wakes its doorbell, which changes the doorbell's event count. A process's proof
//! holds while that count is unchanged. So if two passes over some processes find the same proofs holding, then at one
//! moment all of them slept with nothing under way. If they also need only each other, they will sleep for ever.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use super::rank_status::{Proof, WaitsFor};
use crate::job::{JobId, Process};

/// Processes that can never go on, each with its proof. They may be of several connected jobs.
pub struct Deadlock(pub BTreeMap<Process, Proof>);

impl Deadlock {
    /// Looks for a deadlock that holds `start`. `proof_of` gives a proof that holds now.
    pub fn find(
        start: Process,
        size_of: impl Fn(JobId) -> Option<u32>,
        proof_of: impl Fn(Process) -> Option<Proof>,
    ) -> Option<Deadlock> {
        let (mut stuck, mut next) = (BTreeMap::new(), vec![start]);
        // The jobs that must be stuck as a whole, each with the ranks that are still to be looked at.
        let mut whole = BTreeMap::<JobId, Range<u32>>::new();
        while let Some(process) =
            next.pop().or_else(|| whole.iter_mut().find_map(|(job, ranks)| Some(job.process(ranks.next()?))))
        {
            if stuck.contains_key(&process) {
                continue;
            }
            let proof = proof_of(process)?;
            match &proof.needs {
                WaitsFor::Nothing if process == start => return None,
                WaitsFor::Nothing => {}
                WaitsFor::OneOf(others) => next.extend(others.iter().copied().map(Process::from_bits)),
                WaitsFor::Anyone => {
                    for job in proof.connected.iter().copied().map(JobId).chain([process.job()]) {
                        whole.entry(job).or_insert(0..size_of(job)?);
                    }
                }
            }
            stuck.insert(process, proof);
        }
        stuck.iter().all(|(&process, proof)| proof_of(process).as_ref() == Some(proof)).then_some(Deadlock(stuck))
    }

    pub fn jobs(&self) -> BTreeSet<JobId> {
        self.0.keys().map(|process| process.job()).collect()
    }

    /// The process that is most likely to end it if its observer lets it go: one on a cycle, if there is such.
    pub fn held(&self) -> Option<Process> {
        let is_held = |process: &Process| self.0[process].is_held && !process.job().is_foreign();
        let next = |process: &Process| match &self.0[process].needs {
            WaitsFor::OneOf(others) => Some(Process::from_bits(others[0])),
            _ => None,
        };
        std::iter::successors(self.0.keys().copied().find(is_held), next).take(self.0.len()).filter(is_held).last()
    }

    /// The plainest explanation, in words. It does not depend on which process has found the deadlock.
    pub fn cause(&self) -> String {
        let mut seen = BTreeSet::new();
        self.0.keys().find_map(|&start| self.follow(start, &mut seen)).unwrap_or_else(|| {
            match self.0.iter().find(|(_, proof)| proof.needs == WaitsFor::Nothing) {
                Some((process, _)) => format!("{process} has called MPI_Finalize while others still wait"),
                None => "every rank waits, and no message is under way".to_string(),
            }
        })
    }

    /// Follows the first need of each process from `start`, if that leads to a cycle or to a process that has finished.
    fn follow(&self, start: Process, seen: &mut BTreeSet<Process>) -> Option<String> {
        const SHOWN: usize = 8;
        let (mut path, mut process) = (Vec::new(), start);
        while seen.insert(process) {
            let WaitsFor::OneOf(others) = &self.0[&process].needs else { return None };
            let other = Process::from_bits(others[0]);
            if self.0[&other].needs == WaitsFor::Nothing {
                return Some(format!("{process} waits for {other}, which has called MPI_Finalize"));
            }
            path.push(std::mem::replace(&mut process, other));
        }
        let mut cycle = path.split_off(path.iter().position(|&earlier| earlier == process)?);
        let lowest = (0..cycle.len()).min_by_key(|&index| cycle[index])?;
        cycle.rotate_left(lowest);
        let mut steps: Vec<_> = cycle.iter().take(SHOWN).map(Process::to_string).collect();
        steps.extend((cycle.len() > SHOWN).then(|| format!("{} more", cycle.len() - SHOWN)));
        Some(format!("the cycle is {} -> {}", steps.join(" -> "), cycle[0]))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn proof(needs: WaitsFor, connected: &[u64]) -> Proof {
        Proof { event_count: 1, needs, traffic: [0; 2], connected: connected.to_vec(), is_held: false }
    }

    /// `None` is a process that runs.
    fn cause(start: u32, job: &[Option<WaitsFor>]) -> Option<String> {
        let proof_of = |process: Process| Some(proof(job[process.rank() as usize].clone()?, &[]));
        Deadlock::find(JobId(0).process(start), |_| Some(job.len() as u32), proof_of).map(|deadlock| deadlock.cause())
    }

    fn on(process: u64) -> Option<WaitsFor> {
        Some(WaitsFor::OneOf(vec![process]))
    }

    #[test]
    fn a_wait_for_anyone_is_a_deadlock_only_if_the_connected_jobs_are_stuck_too() {
        // Jobs 0, 1 and 2 have two ranks each, and are connected in a chain.
        let jobs_stuck = |running: Option<Process>, known: u64| {
            let proof_of = |process: Process| {
                let connected = [[1].as_slice(), &[0, 2], &[1]][process.job().0 as usize];
                (Some(process) != running).then(|| proof(WaitsFor::Anyone, connected))
            };
            let found = Deadlock::find(JobId(0).process(0), |job| (job.0 < known).then_some(2), proof_of);
            found.map(|deadlock| deadlock.jobs().len())
        };
        assert_eq!(jobs_stuck(None, 3), Some(3));
        assert_eq!(jobs_stuck(Some(JobId(2).process(1)), 3), None);
        assert_eq!(jobs_stuck(None, 2), None);
    }

    #[test]
    fn a_cycle_is_a_deadlock_whatever_the_others_do() {
        assert_eq!(cause(0, &[on(2), on(2), on(1), None]).unwrap(), "the cycle is rank 1 -> rank 2 -> rank 1");
        assert_eq!(
            cause(1, &[on(1), Some(WaitsFor::Anyone), on(3), on(2)]).unwrap(),
            "the cycle is rank 2 -> rank 3 -> rank 2"
        );
        let ring: Vec<_> = (0..1000).map(|process| on((process + 1) % 1000)).collect();
        assert!(cause(500, &ring).unwrap().ends_with("rank 7 -> 992 more -> rank 0"));
    }

    #[test]
    fn a_wait_that_a_running_process_could_end_is_none() {
        assert_eq!(cause(0, &[on(1), on(2), None]), None);
        assert_eq!(cause(0, &[on(1), Some(WaitsFor::Anyone), None]), None);
        assert_eq!(cause(0, &[Some(WaitsFor::OneOf(vec![1, 2])), on(0), None]), None);
        assert_eq!(cause(0, &[Some(WaitsFor::Nothing), Some(WaitsFor::Nothing)]), None);
    }

    #[test]
    fn a_finalized_peer_is_named() {
        assert!(
            cause(0, &[on(1), Some(WaitsFor::Nothing), None])
                .unwrap()
                .contains("rank 1, which has called MPI_Finalize")
        );
    }

    #[test]
    fn a_proof_that_changes_between_the_passes_proves_nothing() {
        let event_count = std::cell::Cell::new(0);
        let proof_of =
            |_| Some(Proof { event_count: event_count.replace(event_count.get() + 1), ..proof(WaitsFor::Anyone, &[]) });
        assert!(Deadlock::find(JobId(0).process(0), |_| Some(2), proof_of).is_none());
    }
}
