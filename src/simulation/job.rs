//! Builds the engines of a simulated job, and runs a program on them.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::ops::RangeInclusive;
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use fastrand::Rng;
use parking_lot::Mutex;
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

use super::scheduler::{Process, Scheduler};
use crate::base::settings::SingleCopy;
use crate::comm::Comm;
use crate::job::{self, Job, JobId, Peers};
use crate::launch::{self, Placement};
use crate::node::Node;
use crate::p2p::Context;
use crate::sys::shared_mappings;
use crate::sys::sync::yield_now;
use crate::transport::simulated::{Fabric, SimulatedNetwork, Usage};
use crate::worker::{self, Pool, WorkerSet};
use crate::{recovery, rma, transport};

#[derive(Clone, Copy, Debug)]
pub struct Setup {
    pub seed: u64,
    pub ranks: usize,
    pub per_node: usize,
    pub oversubscribed: bool,
    pub single_copy: SingleCopy,
    pub fast_paths: bool,
    pub unexpected_limit: usize,
    /// A death is then told only to those who would notice it in a real job.
    pub tolerates_failures: bool,
}

/// What a program has of its process.
pub struct Rank {
    pub world: Comm,
    seed: u64,
    /// Differs from rank to rank.
    rng: RefCell<Rng>,
    shared: Rc<Shared>,
}

type Records = BTreeMap<usize, Vec<u64>>;

/// What the processes know of each other without MPI.
struct Shared {
    fabric: Arc<Mutex<Fabric>>,
    /// The ranks that are to die, each after so many more turns.
    doomed: RefCell<BTreeMap<usize, u32>>,
    /// By rank, what the program has [recorded](Rank::record).
    records: RefCell<BTreeMap<usize, Records>>,
    finished: Cell<usize>,
    setup: Setup,
    nodes: Vec<&'static Node>,
}

#[derive(Debug, PartialEq, Eq)]
pub struct Report {
    /// By rank: what it asked of the network, and the most bytes that it had allocated.
    pub ranks: Vec<(Usage, usize)>,
    pub took: Duration,
    pub turns: u64,
}

impl Rank {
    /// The same numbers in every rank, so that all can make up one program.
    pub fn common_rng(&self) -> Rng {
        Rng::with_seed(self.seed)
    }

    /// Sometimes computes for a while, outside MPI.
    pub fn dawdle(&self) {
        let turns = self.rng.borrow_mut().u8(..16).saturating_sub(10);
        (0..turns).for_each(|_| yield_now());
    }

    pub fn die(&self) -> ! {
        self.die_after(0);
        yield_now();
        unreachable!("a dead process does not run")
    }

    /// Dies when it has given up the processor so many more times, unless its program ends first.
    pub fn die_after(&self, turns: u32) {
        self.shared.doomed.borrow_mut().insert(self.world.rank(), turns);
    }

    /// All ranks that survive must record the same `values` under each `key`.
    pub fn record(&self, key: usize, values: Vec<u64>) {
        self.shared.records.borrow_mut().entry(self.world.rank()).or_default().insert(key, values);
    }
}

impl Shared {
    /// Comes when `rank` has given up the processor.
    fn dies_now(&self, rank: usize) -> bool {
        let is_due = |turns: &mut u32| std::mem::replace(turns, turns.saturating_sub(1)) == 0;
        let dies = self.doomed.borrow_mut().get_mut(&rank).is_some_and(is_due);
        if dies {
            let Setup { per_node, tolerates_failures, .. } = self.setup;
            let is_told =
                |other: job::Process| !tolerates_failures || other.rank() as usize / per_node == rank / per_node;
            self.fabric.lock().kill(self.nodes[rank].me(), is_told);
            self.records.borrow_mut().remove(&rank);
            self.count_finished();
        }
        dies
    }

    fn count_finished(&self) {
        self.finished.set(self.finished.get() + 1);
        if self.finished.get() == self.nodes.len() {
            self.nodes.iter().for_each(|node| node.doorbells.own().wake());
            self.fabric.lock().woken.extend(self.nodes.iter().map(|node| node.me()));
        }
    }
}

impl Setup {
    pub fn random(seed: u64, ranks: RangeInclusive<usize>) -> Setup {
        let mut rng = Rng::with_seed(!seed);
        let ranks = rng.usize(ranks);
        Setup {
            seed,
            ranks,
            per_node: [1, 2, 3, ranks][rng.usize(..4)],
            oversubscribed: rng.u8(..3) > 0,
            single_copy: [SingleCopy::Auto, SingleCopy::Always, SingleCopy::Never][rng.usize(..3)],
            fast_paths: rng.u8(..4) > 0,
            unexpected_limit: [0, 32 << 20][rng.usize(..2)],
            tolerates_failures: false,
        }
    }

    /// It runs on a new thread, so that no thread-local variable carries over from another job.
    pub fn run(self, program: fn(&Rank)) -> Report {
        // Each process keeps a file open.
        let most = getrlimit(Resource::Nofile).maximum;
        setrlimit(Resource::Nofile, Rlimit { current: most, maximum: most }).unwrap();
        let job = std::thread::spawn(move || self.run_here(program));
        job.join().unwrap_or_else(|_| panic!("the job has failed: {self:?}"))
    }

    fn run_here(self, program: fn(&Rank)) -> Report {
        shared_mappings::begin();
        let mut rng = Rng::with_seed(self.seed);
        let node = |first: usize| {
            let ranks = first as u32..self.ranks.min(first + self.per_node) as u32;
            Node::simulate_ranks(ranks, self.single_copy != SingleCopy::Never, self.oversubscribed)
        };
        let shared = Rc::new(Shared {
            fabric: Arc::new(Mutex::new(Fabric::new(rng.fork()))),
            doomed: RefCell::default(),
            records: RefCell::default(),
            setup: self,
            finished: Cell::new(0),
            nodes: (0..self.ranks).step_by(self.per_node).flat_map(node).collect(),
        });
        let process = |&node: &&'static Node| {
            let (shared, rng) = (shared.clone(), rng.fork().into());
            Process::new(move || {
                let (world, pool) = self.start_engine(node, &shared.fabric);
                program(&Rank { world, seed: self.seed, rng, shared: shared.clone() });
                shared.doomed.borrow_mut().remove(&(node.me().rank() as usize));
                shared.count_finished();
                pool.wait(WorkerSet::ALL, &mut || shared.finished.get() == self.ranks);
            })
        };
        let processes = shared.nodes.iter().map(process).collect();
        let mut scheduler = Scheduler::new(processes, self.per_node, &shared.fabric, rng);
        scheduler.run(|rank| shared.dies_now(rank));
        let records = shared.records.take();
        assert!(records.values().all(|own| Some(own) == records.values().next()), "the ranks disagree: {records:x?}");

        let mut usage = std::mem::take(&mut shared.fabric.lock().usage);
        let ranks = shared.nodes.iter().zip(&scheduler.processes);
        let ranks =
            ranks.map(|(node, process)| (usage.remove(&node.me()).unwrap_or_default(), process.heap.peak as usize));
        Report { ranks: ranks.collect(), took: scheduler.now, turns: scheduler.turns }
    }

    /// What `MPI_Init` does, with no launcher and no threads. A failure ends only what depends on it.
    fn start_engine(self, node: &'static Node, fabric: &Arc<Mutex<Fabric>>) -> (Comm, &'static Pool) {
        let Setup { ranks, per_node, single_copy, fast_paths, unexpected_limit, .. } = self;
        let placement = Placement::new(launch::Rank(node.me().rank()), (0..ranks).map(|rank| rank / per_node));
        let job = Job::new(JobId(0).process(node.me().rank()), ranks, placement).enter();
        let peers = Box::leak(Box::new(Peers::new(node.processes(), Box::new(|_| ()))));
        let transport = transport::Config { single_copy, is_checked: false, fast_paths };
        let config = worker::Config { transport, unexpected_limit, membarrier: true, progress_thread: false };
        let pool = Pool::start(node, peers, config, Box::new(rma::Service::new(node, peers)));
        let network = Box::leak(Box::new(SimulatedNetwork { fabric: fabric.clone(), me: job.me }));
        pool.connect(network, 1).unwrap();
        Context::configure(job, 1, 1);
        // All engines start at time zero, so this waits for the others.
        yield_now();
        recovery::start(job, self.tolerates_failures, Box::new(drop));
        (Comm::world(job), pool)
    }
}
