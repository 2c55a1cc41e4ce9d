//! What a sleeping thread does at intervals: it posts its process's notice, and looks for a deadlock.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use parking_lot::Mutex;

use super::board::Board;
use super::deadlock::Deadlock;
use super::describe::{Names, describe, needs};
use super::notice::{Needs, Proof};
use super::table;
use crate::completion::threaded;
use crate::fatal;
use crate::process::Process;
use crate::settings::OnDeadlock;
use crate::sys::threads;
use crate::worker::{Observer, Pool, Sleeper};

/// A deadlock is reported only once it is this old, so that the table shows the others' waits too.
const MATURITY: Duration = Duration::from_secs(1);

static FINISHING: AtomicBool = AtomicBool::new(false);

pub struct Watch {
    /// Locked while this process's notice is worked out and written.
    board: Mutex<Board>,
    pool: &'static Pool,
    names: &'static dyn Names,
    job_size: usize,
    reaction: OnDeadlock,
}

impl Watch {
    pub fn start(pool: &'static Pool, names: &'static dyn Names, job_size: usize, reaction: OnDeadlock) {
        let board = Mutex::new(Board::open(pool.node(), job_size));
        pool.set_observer(Box::new(Watch { board, pool, names, job_size, reaction }));
    }

    /// The program will start no more communication.
    pub fn note_finishing() {
        FINISHING.store(true, Relaxed);
    }

    /// Why nothing but a ring of its bell can make this process act, if that is so.
    fn prove(&self, sleepers: &[Sleeper]) -> Option<Proof> {
        let ticket = self.pool.node().bell().armed()?;
        let finishing = FINISHING.load(Relaxed);
        // Below MPI_THREAD_MULTIPLE, and after MPI_Finalize, no other thread may call.
        let all_threads = !threaded() || finishing || threads::count_programs() == Some(sleepers.len());
        let needs = if finishing { Needs::Nothing } else { needs(sleepers, self.names) };
        let holds = all_threads && sleepers.iter().all(Sleeper::is_undisturbed);
        holds.then(|| Proof { ticket: ticket.to_bits(), needs })
    }

    fn report(&self, board: &Board, cause: &str) {
        let notices = board.read_all();
        let report = format!("deadlock: {cause}\n{}", table::render(&notices, table::now()));
        if self.reaction == OnDeadlock::Abort {
            fatal::fatal(format_args!("{report}To keep such a job for a debugger, set VOLLEY_DEADLOCK=pause."));
        }
        let (pid, host) = (std::process::id(), rustix::system::uname().nodename().to_string_lossy().into_owned());
        fatal::report(format_args!(
            "{report}The job is paused. This rank is process {pid} on {host}; `volley status --pids` lists the others."
        ));
    }
}

impl Observer for Watch {
    fn observe(&self) {
        let board = self.board.lock();
        let sleepers = self.pool.sleepers();
        let waited = || sleepers.iter().map(|sleeper| sleeper.since.elapsed());
        let (Some(shortest), Some(longest)) = (waited().min(), waited().max()) else { return };
        let mut wait = describe(&sleepers, self.pool, self.names);
        (wait.since, wait.proof) = (table::now().saturating_sub(longest.as_secs()), self.prove(&sleepers));
        board.post(Some(wait));

        let proof_of = |process| {
            let proof = board.read(Process(process)).wait?.proof?;
            (board.node.bell_of(Process(process))?.armed()?.to_bits() == proof.ticket).then_some(proof)
        };
        let me = board.node.me().0;
        if self.reaction != OnDeadlock::Ignore
            && shortest >= MATURITY
            && let Some(deadlock) = Deadlock::find(me, self.job_size as u32, proof_of)
            && board.claim_report()
        {
            self.report(&board, &deadlock.cause(me));
        }
    }

    fn withdraw(&self) {
        self.board.lock().post(None);
    }
}
