//! What a sleeping thread does at intervals: it posts its process's notice, and looks for a deadlock on its node.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use parking_lot::Mutex;

use super::board::Board;
use super::deadlock::Deadlock;
use super::describe::{Names, describe, needs};
use super::notice::{Needs, Proof};
use super::report::Reporter;
use super::table;
use crate::sys::threads;
use crate::sys::threads::threaded;
use crate::worker::{Pool, SleepMonitor, Sleeper};

/// A deadlock is reported only once it is this old, so that the table shows the others' waits too.
const MATURITY: Duration = Duration::from_secs(1);
/// Where there are other nodes, a census of the whole job gets the time to come first.
const MATURITY_AMONG_NODES: Duration = Duration::from_secs(3);

static FINISHING: AtomicBool = AtomicBool::new(false);

pub struct Watch {
    /// Locked while this process's notice is worked out and written.
    board: Mutex<Board>,
    pool: &'static Pool,
    names: &'static dyn Names,
    reporter: Reporter,
}

impl Watch {
    pub fn start(pool: &'static Pool, names: &'static dyn Names, reporter: Reporter) {
        pool.sleepers.set_monitor(Box::new(Watch { board: Mutex::new(reporter.board), pool, names, reporter }));
    }

    /// The program will start no more communication.
    pub fn note_finishing() {
        FINISHING.store(true, Relaxed);
    }

    /// Why nothing but a ring of its bell can make this process act, if that is so. The sleepers are checked last, so
    /// all that is read before held while they slept.
    fn prove(&self, sleepers: &[Sleeper]) -> Option<Proof> {
        let ticket = self.pool.node().doorbells.own().armed()?;
        let finishing = FINISHING.load(Relaxed);
        // Below MPI_THREAD_MULTIPLE, and after MPI_Finalize, no other thread may call.
        let all_threads = !threaded() || finishing || threads::count_programs() == Some(sleepers.len());
        let needs = if finishing { Needs::Nothing } else { needs(sleepers, self.names) };
        let traffic = self.pool.traffic()?;
        let holds = all_threads && sleepers.iter().all(Sleeper::is_undisturbed);
        holds.then(|| Proof { ticket: ticket.to_bits(), needs, traffic: [traffic.begun, traffic.ended] })
    }
}

impl SleepMonitor for Watch {
    fn still_asleep(&self) {
        let board = self.board.lock();
        let sleepers = self.pool.sleepers.list();
        let waited = || sleepers.iter().map(|sleeper| sleeper.since.elapsed());
        let (Some(shortest), Some(longest)) = (waited().min(), waited().max()) else { return };
        let mut wait = describe(&sleepers, self.pool, self.names);
        (wait.since, wait.proof) = (table::now().saturating_sub(longest.as_secs()), self.prove(&sleepers));
        board.post(Some(wait));

        let proof_of = |process| board.read_if_asleep(board.node.me().job().process(process))?.wait?.proof;
        let (me, job_size) = (board.node.me().rank(), self.reporter.job_size);
        if self.reporter.is_wanted()
            && shortest >= if board.node.processes().len() < job_size { MATURITY_AMONG_NODES } else { MATURITY }
            && let Some(deadlock) = Deadlock::find(me, job_size as u32, proof_of)
        {
            self.reporter.report(&deadlock.cause(), &board.read_all());
        }
    }

    fn awake(&self) {
        self.board.lock().post(None);
    }
}
