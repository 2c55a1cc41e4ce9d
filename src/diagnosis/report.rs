//! What follows when a deadlock is certain. A node prints one report at most.

use std::fmt;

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

    /// Reports one that this process has found on its machine.
    pub(super) fn report_nearby(&self, deadlock: &Deadlock) {
        if !self.pages.claim_among(deadlock.jobs().into_iter()) {
            return;
        }
        let mut tables = table::render(&self.pages.read_all(), table::now());
        for job in deadlock.jobs().into_iter().filter(|job| job.is_foreign()) {
            let statuses = self.pages.read_job(job);
            let Some(&RankStatus { pid, .. }) = statuses.first() else { continue };
            let rows = table::render(&statuses, table::now());
            tables += &format!("In the connected {job} ({}, process {pid}):\n{rows}", table::program(pid));
        }
        let is_whole = self.pages.node.processes().len() == self.job_size;
        let scope = if is_whole { String::new() } else { format!(". On {}:", host()) };
        self.report(format_args!("{}{scope}\n{tables}", deadlock.cause()));
    }

    fn report(&self, findings: fmt::Arguments) {
        let report = format!("deadlock: {findings}");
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
        let statuses = (self.reaction != OnDeadlock::Ignore).then(|| self.pages.read_all_if_asleep())??;
        // The waves do not reach other jobs.
        let is_alone = statuses.iter().filter_map(RankStatus::proof).all(|proof| proof.connected.is_empty());
        is_alone.then_some(statuses)
    }

    fn conclude(&self, statuses: Option<&[RankStatus]>) {
        let Some(statuses) = self.pages.claim(ReportKind::Deadlock).then_some(statuses).flatten() else { return };
        let job = self.pages.node.me().job();
        let proofs = statuses.iter().filter_map(|status| Some((job.process(status.process), status.proof()?.clone())));
        self.report(format_args!("{}\n{}", Deadlock(proofs.collect()).cause(), table::render(statuses, table::now())));
    }
}
