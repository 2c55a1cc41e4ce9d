//! Detects a deadlock of a whole job that spans nodes, by Mattern's four-counter method of termination detection.
//!
//! A wave goes round the cycle of nodes. Each node holds it until all its processes' proofs hold, and then adds their
//! counts of what they have begun and ended on the network. Only something that ends at a node can wake it. So if two
//! rounds in a row give the same sums, and as much has ended as was begun, then between the rounds every node slept and
//! nothing was under way. A last wave has each node send its statuses to the first.

use super::rank_status::{RankStatus, TEXT};
use crate::coll::{to_bytes, to_words};
use crate::transport::heartbeat::{Destination, Listener};

// The first word of a message.
const COUNT: u64 = 0;
const GATHER: u64 = 1;
const STATUSES: u64 = 2;

/// What the detector needs of its node.
pub trait LocalNode: Send {
    /// The statuses of all the node's processes, if at one moment all their proofs held.
    fn asleep(&self) -> Option<Vec<RankStatus>>;
    /// Gives the node's statuses their source lines, which another node may lack the files for.
    fn with_places(&self, statuses: Vec<RankStatus>) -> Vec<RankStatus>;
    /// The whole job is deadlocked. Only the first node gets the statuses, which are all the job's in order. Returns
    /// whether the job has been set going again.
    fn conclude(&self, statuses: Option<&[RankStatus]>) -> bool;
}

#[derive(Clone, Copy)]
enum Wave {
    Count([u64; 2]),
    Gather,
}

pub struct Detector<S> {
    node: S,
    is_first: bool,
    job_size: usize,
    wave: Option<Wave>,
    last_round: Option<[u64; 2]>,
    gathered: Vec<RankStatus>,
}

impl<S: LocalNode> Detector<S> {
    pub fn new(node: S, is_first: bool, job_size: usize) -> Self {
        let wave = is_first.then_some(Wave::Count([0; 2]));
        Detector { node, is_first, job_size, wave, last_round: None, gathered: Vec::new() }
    }

    fn read(&mut self, message: &[u64]) {
        match *message {
            [COUNT, begun, ended] if self.is_first => {
                let proven = self.last_round.replace([begun, ended]) == Some([begun, ended]) && begun == ended;
                self.wave = Some(if proven { Wave::Gather } else { Wave::Count([0; 2]) });
            }
            [COUNT, begun, ended] => self.wave = Some(Wave::Count([begun, ended])),
            [GATHER] if !self.is_first => self.wave = Some(Wave::Gather),
            [STATUSES, ref pages @ ..] => {
                let mut rest = pages;
                self.gather(std::iter::from_fn(|| {
                    rest.split_off(..RankStatus::length(rest.get(..TEXT)?)).map(RankStatus::decode)
                }))
            }
            _ => {}
        }
    }

    fn gather(&mut self, statuses: impl IntoIterator<Item = RankStatus>) {
        self.gathered.extend(statuses);
        if self.gathered.len() == self.job_size {
            self.gathered.sort_by_key(|status| status.process);
            if self.node.conclude(Some(&std::mem::take(&mut self.gathered))) {
                (self.wave, self.last_round) = (Some(Wave::Count([0; 2])), None);
            }
        }
    }

    fn pass_on(&mut self, wave: Wave, statuses: Vec<RankStatus>) -> Vec<(Destination, Vec<u8>)> {
        if let Wave::Count(sums) = wave {
            let proofs = statuses.iter().filter_map(RankStatus::proof);
            let [begun, ended] = proofs.fold(sums, |[begun, ended], proof| {
                [begun.wrapping_add(proof.traffic[0]), ended.wrapping_add(proof.traffic[1])]
            });
            return vec![(Destination::Next, to_bytes([COUNT, begun, ended]))];
        }
        let mut messages = vec![(Destination::Next, to_bytes([GATHER]))];
        if self.is_first {
            self.gather(self.node.with_places(statuses));
        } else {
            self.node.conclude(None);
            let statuses = self.node.with_places(statuses);
            let pages = statuses.iter().flat_map(RankStatus::encode);
            messages.push((Destination::First, to_bytes([STATUSES].into_iter().chain(pages))));
        }
        messages
    }
}

impl<S: LocalNode> Listener for Detector<S> {
    fn hear(&mut self, message: Option<&[u8]>) -> Vec<(Destination, Vec<u8>)> {
        message.inspect(|message| self.read(&Vec::from_iter(to_words(message))));
        // A new count waits for the next heartbeat, or the wave would race round while a slow message is under way.
        let waits = self.is_first && message.is_some() && matches!(self.wave, Some(Wave::Count(_)));
        let Some(wave) = self.wave.filter(|_| !waits) else { return Vec::new() };
        let Some(statuses) = self.node.asleep() else { return Vec::new() };
        self.wave = None;
        self.pass_on(wave, statuses)
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use parking_lot::Mutex;

    use super::super::rank_status::{Proof, RankWait, WaitsFor};
    use super::*;
    use crate::testing::fuzz::{self, Rng};

    /// Nodes of one process each, which a message wakes and which may send while awake.
    #[derive(Default)]
    struct SimulatedJob {
        awake: Vec<bool>,
        traffic: Vec<[u64; 2]>,
        under_way: Vec<usize>,
        reports: usize,
    }

    impl SimulatedJob {
        fn is_stuck(&self) -> bool {
            self.under_way.is_empty() && !self.awake.contains(&true)
        }

        fn step(&mut self, rng: &mut Rng, may_send: bool) {
            let node = rng.usize(..self.awake.len());
            match rng.u8(..3) {
                0 if self.awake[node] && may_send => {
                    self.traffic[node][0] += 1;
                    self.under_way.push(rng.usize(..self.awake.len()));
                }
                1 if !self.under_way.is_empty() && rng.u8(..4) == 0 => {
                    let to = self.under_way.swap_remove(rng.usize(..self.under_way.len()));
                    self.traffic[to][1] += 1;
                    self.awake[to] = true;
                }
                2 => self.awake[node] = false,
                _ => {}
            }
        }
    }

    impl LocalNode for (Arc<Mutex<SimulatedJob>>, usize) {
        fn asleep(&self) -> Option<Vec<RankStatus>> {
            let job = self.0.lock();
            let proof = Some(Proof {
                event_count: 1,
                needs: WaitsFor::Anyone,
                traffic: job.traffic[self.1],
                connected: Vec::new(),
                is_held: false,
            });
            let wait = Some(RankWait { proof, text: "x".repeat(self.1 % 20), ..RankWait::default() });
            (!job.awake[self.1]).then(|| vec![RankStatus { process: self.1 as u32, pid: 1, wait }])
        }

        fn with_places(&self, statuses: Vec<RankStatus>) -> Vec<RankStatus> {
            statuses
        }

        fn conclude(&self, statuses: Option<&[RankStatus]>) -> bool {
            let mut job = self.0.lock();
            assert!(job.is_stuck());
            if let Some(statuses) = statuses {
                assert!(statuses.iter().map(|status| status.process as usize).eq(0..job.awake.len()));
                job.reports += 1;
            }
            false
        }
    }

    /// Runs the job, and its detectors with messages that overtake each other, until well after the job is stuck.
    fn simulate(rng: &mut Rng, nodes: usize) {
        let job = SimulatedJob { awake: vec![true; nodes], traffic: vec![[0; 2]; nodes], ..SimulatedJob::default() };
        let job = Arc::new(Mutex::new(job));
        let mut cycle = Vec::from_iter((0..nodes).map(|node| Detector::new((job.clone(), node), node == 0, nodes)));
        let (mut in_flight, mut stuck_for) = (Vec::<(usize, Vec<u8>)>::new(), 0);
        for step in 0.. {
            job.lock().step(rng, step < 1000);
            let message =
                (!in_flight.is_empty() && rng.bool()).then(|| in_flight.swap_remove(rng.usize(..in_flight.len())));
            let node = message.as_ref().map_or_else(|| rng.usize(..nodes), |message| message.0);
            let messages = cycle[node].hear(message.as_ref().map(|message| &message.1[..])).into_iter();
            in_flight.extend(
                messages.map(|(to, text)| (if to == Destination::Next { (node + 1) % nodes } else { 0 }, text)),
            );
            stuck_for += usize::from(job.lock().is_stuck());
            if stuck_for == 100 * nodes {
                break;
            }
        }
        assert_eq!(job.lock().reports, 1);
    }

    #[test]
    fn a_job_is_reported_once_and_only_when_it_is_stuck() {
        fuzz::run(1000, |rng| {
            let nodes = rng.usize(2..5);
            simulate(rng, nodes);
        });
        simulate(&mut Rng::with_seed(1), 1000);
    }
}
