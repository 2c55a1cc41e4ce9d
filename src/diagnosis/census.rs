//! Proving a deadlock of a whole job that spans nodes, by Mattern's method of four counters.
//!
//! One token goes round the nodes. Each keeps it until all its processes' proofs hold, and then adds their counts of
//! what they have begun and ended on the network. Only something that ends at a node can wake it. So if two laps in a
//! row give the same sums, and as much has ended as was begun, then between the laps every node slept and nothing was
//! under way. On one more lap each node sends its notices to the first.

use super::notice::{Notice, WORDS};
use crate::coll::{to_bytes, to_words};
use crate::transport::heartbeat::{Destination, Listener};

// The first word of a letter.
const COUNT: u64 = 0;
const GATHER: u64 = 1;
const NOTICES: u64 = 2;

/// What a census needs of its node.
pub trait Seat: Send {
    /// The notices of all the node's processes, if at one moment all their proofs held.
    fn asleep(&self) -> Option<Vec<Notice>>;
    /// The whole job is deadlocked. Only the first node gets the notices, which are all the job's in order.
    fn conclude(&self, notices: Option<&[Notice]>);
}

#[derive(Clone, Copy)]
enum Token {
    Count([u64; 2]),
    Gather,
}

pub struct Census<S> {
    seat: S,
    is_first: bool,
    job_size: usize,
    token: Option<Token>,
    last_lap: Option<[u64; 2]>,
    gathered: Vec<Notice>,
}

impl<S: Seat> Census<S> {
    pub fn new(seat: S, is_first: bool, job_size: usize) -> Self {
        let token = is_first.then_some(Token::Count([0; 2]));
        Census { seat, is_first, job_size, token, last_lap: None, gathered: Vec::new() }
    }

    fn read(&mut self, letter: &[u64]) {
        match *letter {
            [COUNT, begun, ended] if self.is_first => {
                let proven = self.last_lap.replace([begun, ended]) == Some([begun, ended]) && begun == ended;
                self.token = Some(if proven { Token::Gather } else { Token::Count([0; 2]) });
            }
            [COUNT, begun, ended] => self.token = Some(Token::Count([begun, ended])),
            [GATHER] if !self.is_first => self.token = Some(Token::Gather),
            [NOTICES, ref pages @ ..] => self.gather(pages.as_chunks::<WORDS>().0.iter().map(Notice::decode)),
            _ => {}
        }
    }

    fn gather(&mut self, notices: impl IntoIterator<Item = Notice>) {
        self.gathered.extend(notices);
        if self.gathered.len() == self.job_size {
            self.gathered.sort_by_key(|notice| notice.process);
            self.seat.conclude(Some(&self.gathered));
        }
    }

    fn pass_on(&mut self, token: Token, notices: Vec<Notice>) -> Vec<(Destination, Vec<u8>)> {
        if let Token::Count(sums) = token {
            let proofs = notices.iter().filter_map(Notice::proof);
            let [begun, ended] = proofs.fold(sums, |[begun, ended], proof| {
                [begun.wrapping_add(proof.traffic[0]), ended.wrapping_add(proof.traffic[1])]
            });
            return vec![(Destination::Next, to_bytes([COUNT, begun, ended]))];
        }
        let mut letters = vec![(Destination::Next, to_bytes([GATHER]))];
        if self.is_first {
            self.gather(notices);
        } else {
            self.seat.conclude(None);
            let pages = notices.iter().flat_map(Notice::encode);
            letters.push((Destination::First, to_bytes([NOTICES].into_iter().chain(pages))));
        }
        letters
    }
}

impl<S: Seat> Listener for Census<S> {
    fn hear(&mut self, letter: Option<&[u8]>) -> Vec<(Destination, Vec<u8>)> {
        letter.inspect(|letter| self.read(&Vec::from_iter(to_words(letter))));
        // A new count waits for the next beat, or the token would race round while a slow message is under way.
        let rests = self.is_first && letter.is_some() && matches!(self.token, Some(Token::Count(_)));
        let Some(token) = self.token.filter(|_| !rests) else { return Vec::new() };
        let Some(notices) = self.seat.asleep() else { return Vec::new() };
        self.token = None;
        self.pass_on(token, notices)
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use parking_lot::Mutex;

    use super::super::notice::{Needs, Proof, Wait};
    use super::*;
    use crate::testing::fuzz::{self, Rng};

    /// Nodes of one process each, which a message wakes and which may send while awake.
    #[derive(Default)]
    struct Job {
        awake: Vec<bool>,
        traffic: Vec<[u64; 2]>,
        under_way: Vec<usize>,
        reports: usize,
    }

    impl Job {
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

    impl Seat for (Arc<Mutex<Job>>, usize) {
        fn asleep(&self) -> Option<Vec<Notice>> {
            let job = self.0.lock();
            let proof = Some(Proof { ticket: 1, needs: Needs::Anyone, traffic: job.traffic[self.1] });
            let wait = Some(Wait { proof, ..Wait::default() });
            (!job.awake[self.1]).then(|| vec![Notice { process: self.1 as u32, pid: 1, wait }])
        }

        fn conclude(&self, notices: Option<&[Notice]>) {
            let mut job = self.0.lock();
            assert!(job.is_stuck());
            if let Some(notices) = notices {
                assert!(notices.iter().map(|notice| notice.process as usize).eq(0..job.awake.len()));
                job.reports += 1;
            }
        }
    }

    /// Runs the job, and its census with letters that overtake each other, until well after the job is stuck.
    fn simulate(rng: &mut Rng, nodes: usize) {
        let job = Job { awake: vec![true; nodes], traffic: vec![[0; 2]; nodes], ..Job::default() };
        let job = Arc::new(Mutex::new(job));
        let mut ring = Vec::from_iter((0..nodes).map(|node| Census::new((job.clone(), node), node == 0, nodes)));
        let (mut post, mut stuck_for) = (Vec::<(usize, Vec<u8>)>::new(), 0);
        for step in 0.. {
            job.lock().step(rng, step < 1000);
            let letter = (!post.is_empty() && rng.bool()).then(|| post.swap_remove(rng.usize(..post.len())));
            let node = letter.as_ref().map_or_else(|| rng.usize(..nodes), |letter| letter.0);
            let letters = ring[node].hear(letter.as_ref().map(|letter| &letter.1[..])).into_iter();
            post.extend(letters.map(|(to, text)| (if to == Destination::Next { (node + 1) % nodes } else { 0 }, text)));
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
