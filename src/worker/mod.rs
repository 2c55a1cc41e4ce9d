//! The pool of workers, and progress.
//!
//! Worker 0 is the default worker, which serves one-sided and control traffic. Each of the others is an endpoint for
//! the communicators assigned to it, so threads on different communicators share nothing. Any thread may progress any
//! worker, and only ever try-locks to do so.

mod default;
#[expect(unsafe_code, reason = "a lock")]
mod lock;
mod patience;
mod sleepers;
mod tasks;
mod vigil;
mod wait;

use std::sync::OnceLock;

pub use default::{DefaultWire, DefaultWorker, Server, Service};
pub use lock::Guard;
use lock::Lock;
pub use patience::await_frame;
use rustc_hash::FxHashSet;
use sleepers::Sleepers;
use tasks::Tasks;
use vigil::Register;
pub use vigil::{Observer, Sleeper};
pub use wait::{Goal, block_on};

use crate::completion::{Pending, Status, threaded};
use crate::error::Result;
use crate::protocol::{Endpoint, Limits, Statistics};
use crate::transport::shm::Node;
use crate::transport::ucx::{Network, Traffic};
use crate::transport::{Activity, WORKERS};

static POOL: OnceLock<Pool> = OnceLock::new();

/// The process's pool. Whoever holds a channel or a request has seen the engine start.
#[inline(always)]
pub fn pool() -> &'static Pool {
    POOL.get().expect("the engine starts before any communication")
}

/// The workers that a wait depends on: a bit for each, where the default worker's stands for everything.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct Home(u32);

impl Home {
    pub const EVERYWHERE: Home = Home(1);

    #[inline(always)]
    pub fn of(worker: Option<usize>) -> Self {
        Home(1 << worker.unwrap_or(0))
    }

    #[inline(always)]
    pub fn and(self, other: Home) -> Self {
        Home(self.0 | other.0)
    }
}

pub struct Pool {
    /// The first is unused, so that a worker's number is its index.
    endpoints: [Lock<Endpoint>; WORKERS],
    default: DefaultWorker,
    node: &'static Node,
    tasks: Tasks,
    sleepers: Sleepers,
    register: Register,
}

impl Pool {
    /// Builds the process's one pool.
    pub fn start(node: &'static Node, limits: Limits, service: Box<dyn Service>) -> &'static Pool {
        POOL.get_or_init(|| Pool {
            endpoints: std::array::from_fn(|worker| Lock::new(Endpoint::new(node, worker, limits))),
            default: DefaultWorker::new(node, service),
            node,
            tasks: Tasks::default(),
            sleepers: Sleepers::default(),
            register: Register::default(),
        })
    }

    /// Gives the workers that reach other nodes their ports, or takes all ports away.
    pub fn set_ports(&self, network: Option<&'static Network>) -> Result<()> {
        self.default.set_port(network)?;
        for worker in 1..=network.map_or(WORKERS - 1, Network::workers) {
            self.lock(worker).set_port(network, worker)?;
            // A neighbour does this when it first sends, but another node cannot.
            network.inspect(|_| self.node.activate(worker));
        }
        Ok(())
    }

    /// Has traffic from other nodes ring the process's bell, unless there is something to do now.
    fn watch_other_nodes(&self) -> Activity {
        let watch = |worker: usize| match worker {
            0 => self.default.watch(),
            _ => self.endpoints[worker].try_lock(threaded()).map_or(Activity::Stalled, |mut endpoint| endpoint.watch()),
        };
        let active = self.node.active_workers();
        (0..WORKERS).filter(|worker| active & 1 << worker != 0).map(watch).max().unwrap_or(Activity::Idle)
    }

    #[inline(always)]
    pub fn node(&self) -> &'static Node {
        self.node
    }

    pub fn default_worker(&self) -> &DefaultWorker {
        &self.default
    }

    /// Locks a worker, for a short while and with no user code. See also [`unlock`](Self::unlock).
    #[inline(always)]
    pub fn lock(&self, worker: usize) -> Guard<'_, Endpoint> {
        self.endpoints[worker % WORKERS].lock(threaded())
    }

    #[inline(always)]
    pub fn try_lock(&self, worker: usize) -> Option<Guard<'_, Endpoint>> {
        self.endpoints[worker % WORKERS].try_lock(threaded())
    }

    /// Unlocks a worker that may have been left with work, about which a sleeping thread has to know.
    #[inline(always)]
    pub fn unlock(&self, endpoint: Guard<'_, Endpoint>) {
        let wake = threaded() && endpoint.has_work();
        drop(endpoint);
        if wake {
            self.node.bell().ring();
        }
    }

    /// Progresses one worker, unless another thread is at it.
    #[inline(never)]
    pub fn progress(&self, worker: usize) -> Activity {
        self.try_lock(worker).map_or(Activity::Stalled, |mut endpoint| endpoint.progress())
    }

    /// Progresses the workers of `home`, and the default worker.
    #[inline]
    fn progress_at(&self, home: Home) -> Activity {
        if home.0 & Home::EVERYWHERE.0 != 0 {
            return self.sweep();
        }
        self.progress_each(home.0 | (self.node.active_workers() & 1))
    }

    #[inline]
    fn progress_each(&self, mut workers: u32) -> Activity {
        let mut activity = Activity::Idle;
        while workers != 0 {
            activity |= match workers.trailing_zeros() {
                0 => self.default.progress(),
                worker => self.progress(worker as usize),
            };
            workers &= workers - 1;
        }
        activity
    }

    /// Progresses everything: each worker that has ever had work, and each task. It may run user code.
    pub fn sweep(&self) -> Activity {
        let mut activity = self.progress_each(self.node.active_workers());
        activity |= self.tasks.poll();
        activity
    }

    /// Has every sweep poll `future`, and completes `pending` with its result.
    pub fn spawn(&self, future: impl Future<Output = Result<Status>> + Send + 'static, pending: Pending) {
        if self.tasks.start(Box::pin(future), pending) && threaded() {
            self.node.bell().ring();
        }
    }

    pub fn set_observer(&self, observer: Box<dyn Observer>) {
        self.register.observer.get_or_init(|| observer);
    }

    /// The threads that sleep in a wait now.
    pub fn sleepers(&self) -> Vec<Sleeper> {
        self.register.sleepers.lock().iter().map(|(_, sleeper)| sleeper.clone()).collect()
    }

    /// The context and the status of each worker's first messages that no receive has matched.
    pub fn unexpected_messages(&self) -> Vec<(u64, Status)> {
        const EACH: usize = 1000;
        let of = |worker| {
            Vec::from_iter(
                self.lock(worker).unexpected().take(EACH).map(|arrival| (arrival.context(), arrival.status())),
            )
        };
        (1..WORKERS).flat_map(of).collect()
    }

    /// The contexts in which sends or receives go on whose requests were freed, each once.
    pub fn contexts_of_freed(&self) -> FxHashSet<u64> {
        let mut contexts = FxHashSet::default();
        for worker in 1..WORKERS {
            contexts.extend(self.lock(worker).records().abandoned().map(|record| record.context()));
        }
        contexts
    }

    /// That of all workers, if each [knows](crate::transport::Wire::traffic) its own.
    pub fn traffic(&self) -> Option<Traffic> {
        (1..WORKERS).try_fold(self.default.traffic()?, |sum, worker| {
            let one = self.lock(worker).traffic()?;
            Some(Traffic { begun: sum.begun + one.begun, ended: sum.ended + one.ended })
        })
    }

    /// The sums over all workers.
    pub fn statistics(&self) -> Statistics {
        (1..WORKERS).map(|worker| self.lock(worker).statistics()).fold(Statistics::default(), |sum, one| Statistics {
            sent: sum.sent + one.sent,
            received: sum.received + one.received,
            posted: sum.posted + one.posted,
            unexpected: sum.unexpected + one.unexpected,
            unexpected_bytes: sum.unexpected_bytes + one.unexpected_bytes,
        })
    }
}
