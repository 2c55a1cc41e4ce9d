//! What a sleeping thread does at intervals: it updates its process's status page, and looks for a deadlock on its node.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use parking_lot::Mutex;

use super::deadlock::Deadlock;
use super::describe::{ObjectNames, describe, needs};
use super::node_status::NodeStatus;
use super::rank_status::{NAMED_JOBS, Proof, WaitsFor};
use super::report::Reporter;
use super::table;
use crate::recovery::{connected_jobs, tolerates_failures};
use crate::sys::threads;
use crate::sys::threads::threaded;
use crate::worker::{Pool, SleepMonitor, Sleeper};

/// A deadlock is reported only once it is this old, so that the table shows the others' waits too.
const REPORT_AFTER: Duration = Duration::from_secs(1);
/// Where there are other nodes, it waits longer, so that the detector's report of the whole job can come first.
const REPORT_AFTER_AMONG_NODES: Duration = Duration::from_secs(3);

static FINISHING: AtomicBool = AtomicBool::new(false);

pub struct WaitMonitor {
    /// Locked while this process's status is worked out and written.
    pages: Mutex<NodeStatus>,
    pool: &'static Pool,
    names: &'static dyn ObjectNames,
    reporter: Reporter,
}

impl WaitMonitor {
    pub fn start(pool: &'static Pool, names: &'static dyn ObjectNames, reporter: Reporter) {
        let pages = Mutex::new(reporter.pages);
        pool.sleepers.set_monitor(Box::new(WaitMonitor { pages, pool, names, reporter }));
    }

    /// The program will start no more communication.
    pub fn note_finishing() {
        FINISHING.store(true, Relaxed);
    }

    /// A proof that this process does nothing until its doorbell is woken, if there is one. The sleepers are checked
    /// last: if they still sleep, everything read before was true while they slept.
    fn prove(&self, sleepers: &[Sleeper]) -> Option<Proof> {
        let event_count = self.pool.node().doorbells.own().armed()?;
        let finishing = FINISHING.load(Relaxed);
        // Below MPI_THREAD_MULTIPLE, and after MPI_Finalize, no other thread may call.
        let all_threads = !threaded() || finishing || threads::count_programs() == Some(sleepers.len());
        let needs = match () {
            _ if finishing => WaitsFor::Nothing,
            // Any process may revoke the communicator.
            _ if tolerates_failures() => WaitsFor::Anyone,
            _ => needs(sleepers, self.names),
        };
        let connected = Vec::from_iter(connected_jobs().into_iter().map(|job| job.0));
        if self.pool.sleepers.any_waits_outside() || connected.len() > NAMED_JOBS {
            return None;
        }
        let traffic = self.pool.traffic()?;
        let holds = all_threads && sleepers.iter().all(Sleeper::is_undisturbed);
        holds.then(|| Proof {
            event_count: event_count.to_bits(),
            needs,
            traffic: [traffic.begun, traffic.ended],
            connected,
        })
    }
}

impl SleepMonitor for WaitMonitor {
    fn still_asleep(&self) {
        let pages = self.pages.lock();
        let sleepers = self.pool.sleepers.list();
        let waited = || sleepers.iter().map(|sleeper| sleeper.since.elapsed());
        let (Some(shortest), Some(longest)) = (waited().min(), waited().max()) else { return };
        let mut wait = describe(&sleepers, self.pool, self.names);
        (wait.since, wait.proof) = (table::now().saturating_sub(longest.as_secs()), self.prove(&sleepers));
        pages.write(Some(wait));

        let proof_of = |process| match self.pool.peers().has_departed(process) {
            true => Some(Proof { event_count: 0, needs: WaitsFor::Nothing, traffic: [0; 2], connected: Vec::new() }),
            false => pages.read_if_asleep(process)?.wait?.proof,
        };
        let (me, job_size) = (pages.node.me(), self.reporter.job_size);
        if self.reporter.is_wanted()
            && shortest >= if pages.node.processes().len() < job_size { REPORT_AFTER_AMONG_NODES } else { REPORT_AFTER }
            && let Some(deadlock) = Deadlock::find(me, |job| pages.size_of(job), proof_of)
        {
            self.reporter.report_nearby(&deadlock);
        }
    }

    fn awake(&self) {
        self.pages.lock().write(None);
    }
}
