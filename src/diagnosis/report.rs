//! What follows when a deadlock is certain. A node prints one report at most.

use super::deadlock::Deadlock;
use super::detector::{Detector, LocalNode};
use super::node_status::{NodeStatus, ReportKind};
use super::rank_status::RankStatus;
use super::table;
use crate::base::settings::OnDeadlock;
use crate::job::Job;
use crate::launch::fatal;
use crate::node::Node;
use crate::transport::heartbeat::Listener;

#[derive(Clone, Copy)]
pub struct Reporter {
    pub(super) pages: NodeStatus,
    pub(super) job_size: usize,
    reaction: OnDeadlock,
}

pub fn host() -> String {
    rustix::system::uname().nodename().to_string_lossy().into_owned()
}

impl Reporter {
    pub fn new(node: &'static Node, job: &Job, reaction: OnDeadlock) -> Reporter {
        Reporter { pages: NodeStatus::open(node, job.size()), job_size: job.size(), reaction }
    }

    /// This node's part in finding a deadlock among all nodes.
    pub fn detector(self) -> Box<dyn Listener> {
        Box::new(Detector::new(self, self.pages.node.me().rank() == 0, self.job_size))
    }

    pub(super) fn is_wanted(&self) -> bool {
        self.reaction != OnDeadlock::Ignore && !self.pages.is_claimed(ReportKind::Deadlock)
    }

    pub(super) fn report(&self, cause: &str, statuses: &[RankStatus]) {
        if !self.pages.claim(ReportKind::Deadlock) {
            return;
        }
        let scope = if statuses.len() < self.job_size { format!(". On {}:", host()) } else { String::new() };
        let report = format!("deadlock: {cause}{scope}\n{}", table::render(statuses, table::now()));
        if self.reaction == OnDeadlock::Abort {
            fatal::fatal(format_args!("{report}To keep such a job for a debugger, set VOLLEY_DEADLOCK=pause."));
        }
        let (pid, host) = (std::process::id(), host());
        fatal::report(format_args!(
            "{report}The job is paused. This rank is process {pid} on {host}; `volley status --pids` lists the others."
        ));
    }
}

impl LocalNode for Reporter {
    fn asleep(&self) -> Option<Vec<RankStatus>> {
        (self.reaction != OnDeadlock::Ignore).then(|| self.pages.read_all_if_asleep())?
    }

    fn conclude(&self, statuses: Option<&[RankStatus]>) {
        let Some(statuses) = statuses else {
            self.pages.claim(ReportKind::Deadlock);
            return;
        };
        let proofs = statuses.iter().filter_map(|status| Some((status.process, status.proof()?.clone())));
        self.report(&Deadlock(proofs.collect()).cause(), statuses);
    }
}
