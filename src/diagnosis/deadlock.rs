//! Proves a deadlock from the statuses of the processes.
//!
//! Whoever gives a process anything to do wakes its doorbell, which changes the doorbell's event count. A process's proof
//! holds while that count is unchanged. So if two passes over some processes find the same proofs holding, then at one
//! moment all of them slept with nothing under way. If they also need only each other, they will sleep for ever.

use std::collections::{BTreeMap, BTreeSet};

use super::rank_status::{Proof, WaitsFor};

/// Processes that can never go on, each with its proof.
pub struct Deadlock(pub BTreeMap<u32, Proof>);

impl Deadlock {
    /// Looks for a deadlock that holds `start`, in a job of `size` processes. `proof_of` gives a proof that holds now.
    pub fn find(start: u32, size: u32, proof_of: impl Fn(u32) -> Option<Proof>) -> Option<Deadlock> {
        let (mut stuck, mut next, mut everyone) = (BTreeMap::new(), vec![start], 0..0);
        while let Some(process) = next.pop().or_else(|| everyone.next()) {
            if stuck.contains_key(&process) {
                continue;
            }
            let proof = proof_of(process)?;
            match &proof.needs {
                WaitsFor::Nothing if process == start => return None,
                WaitsFor::Nothing => {}
                WaitsFor::OneOf(others) => next.extend(others),
                WaitsFor::Anyone => everyone.end = size,
            }
            stuck.insert(process, proof);
        }
        stuck.iter().all(|(&process, proof)| proof_of(process).as_ref() == Some(proof)).then_some(Deadlock(stuck))
    }

    /// The plainest explanation, in words. It does not depend on which process has found the deadlock.
    pub fn cause(&self) -> String {
        let mut seen = BTreeSet::new();
        self.0.keys().find_map(|&start| self.follow(start, &mut seen)).unwrap_or_else(|| {
            match self.0.iter().find(|(_, proof)| proof.needs == WaitsFor::Nothing) {
                Some((process, _)) => format!("rank {process} has called MPI_Finalize while others still wait"),
                None => "every rank waits, and no message is under way".to_string(),
            }
        })
    }

    /// Follows the first need of each process from `start`, if that leads to a cycle or to a process that has finished.
    fn follow(&self, start: u32, seen: &mut BTreeSet<u32>) -> Option<String> {
        const SHOWN: usize = 8;
        let (mut path, mut process) = (Vec::new(), start);
        while seen.insert(process) {
            let WaitsFor::OneOf(others) = &self.0[&process].needs else { return None };
            if self.0[&others[0]].needs == WaitsFor::Nothing {
                return Some(format!("rank {process} waits for rank {}, which has called MPI_Finalize", others[0]));
            }
            path.push(std::mem::replace(&mut process, others[0]));
        }
        let mut cycle = path.split_off(path.iter().position(|&earlier| earlier == process)?);
        let lowest = (0..cycle.len()).min_by_key(|&index| cycle[index])?;
        cycle.rotate_left(lowest);
        let mut steps: Vec<_> = cycle.iter().take(SHOWN).map(|process| format!("rank {process}")).collect();
        steps.extend((cycle.len() > SHOWN).then(|| format!("{} more", cycle.len() - SHOWN)));
        Some(format!("the cycle is {} -> rank {}", steps.join(" -> "), cycle[0]))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// `None` is a process that runs.
    fn cause(start: u32, job: &[Option<WaitsFor>]) -> Option<String> {
        let proof_of =
            |process: u32| job[process as usize].clone().map(|needs| Proof { event_count: 1, needs, traffic: [0; 2] });
        Deadlock::find(start, job.len() as u32, proof_of).map(|deadlock| deadlock.cause())
    }

    fn on(process: u32) -> Option<WaitsFor> {
        Some(WaitsFor::OneOf(vec![process]))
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
        let proof_of = |_| {
            Some(Proof {
                event_count: event_count.replace(event_count.get() + 1),
                needs: WaitsFor::Anyone,
                traffic: [0; 2],
            })
        };
        assert!(Deadlock::find(0, 2, proof_of).is_none());
    }
}
