//! What follows when a deadlock is certain. A node prints one report at most.

use super::board::{Board, Duty};
use super::census::{Census, Seat};
use super::deadlock::Deadlock;
use super::notice::Notice;
use super::table;
use crate::base::settings::OnDeadlock;
use crate::job::Job;
use crate::launch::fatal;
use crate::node::Node;
use crate::transport::heartbeat::Listener;

#[derive(Clone, Copy)]
pub struct Reporter {
    pub(super) board: Board,
    pub(super) job_size: usize,
    reaction: OnDeadlock,
}

pub fn host() -> String {
    rustix::system::uname().nodename().to_string_lossy().into_owned()
}

impl Reporter {
    pub fn new(node: &'static Node, job: &Job, reaction: OnDeadlock) -> Reporter {
        Reporter { board: Board::open(node, job.size()), job_size: job.size(), reaction }
    }

    /// This node's part in finding a deadlock among all nodes.
    pub fn census(self) -> Box<dyn Listener> {
        Box::new(Census::new(self, self.board.node.me().rank() == 0, self.job_size))
    }

    pub(super) fn is_wanted(&self) -> bool {
        self.reaction != OnDeadlock::Ignore && !self.board.is_claimed(Duty::Deadlock)
    }

    pub(super) fn report(&self, cause: &str, notices: &[Notice]) {
        if !self.board.claim(Duty::Deadlock) {
            return;
        }
        let scope = if notices.len() < self.job_size { format!(". On {}:", host()) } else { String::new() };
        let report = format!("deadlock: {cause}{scope}\n{}", table::render(notices, table::now()));
        if self.reaction == OnDeadlock::Abort {
            fatal::fatal(format_args!("{report}To keep such a job for a debugger, set VOLLEY_DEADLOCK=pause."));
        }
        let (pid, host) = (std::process::id(), host());
        fatal::report(format_args!(
            "{report}The job is paused. This rank is process {pid} on {host}; `volley status --pids` lists the others."
        ));
    }
}

impl Seat for Reporter {
    fn asleep(&self) -> Option<Vec<Notice>> {
        (self.reaction != OnDeadlock::Ignore).then(|| self.board.read_all_if_asleep())?
    }

    fn conclude(&self, notices: Option<&[Notice]>) {
        let Some(notices) = notices else {
            self.board.claim(Duty::Deadlock);
            return;
        };
        let proofs = notices.iter().filter_map(|notice| Some((notice.process, notice.proof()?.clone())));
        self.report(&Deadlock(proofs.collect()).cause(), notices);
    }
}
