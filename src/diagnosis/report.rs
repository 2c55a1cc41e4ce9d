//! What follows when a deadlock is certain. A node prints one report at most.

use super::deadlock::Deadlock;
use super::detector::LocalNode;
use super::node_status::{NodeStatus, ReportKind};
use super::rank_status::RankStatus;
use super::table;
use crate::base::settings::OnDeadlock;
use crate::job::Job;
use crate::launch::fatal;
use crate::node::Node;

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

    pub(super) fn is_wanted(&self) -> bool {
        self.reaction != OnDeadlock::Ignore && !self.pages.is_claimed(ReportKind::Deadlock)
    }

    /// Reports one that this process has found on its machine.
    pub(super) fn report_nearby(&self, deadlock: &Deadlock) {
        if self.pages.claim_among(ReportKind::Deadlock, deadlock.jobs().into_iter()) {
            self.report(&self.findings_nearby(deadlock));
        }
    }

    /// The cause of a hang on this machine, and the tables of its jobs.
    pub(super) fn findings_nearby(&self, deadlock: &Deadlock) -> String {
        let mut tables = table::render(&self.pages.read_job(self.pages.node.me().job()), table::now());
        for job in deadlock.jobs().into_iter().filter(|job| job.is_foreign()) {
            let statuses = self.pages.read_job(job);
            let Some(&RankStatus { pid, .. }) = statuses.first() else { continue };
            let rows = table::render(&statuses, table::now());
            tables += &format!("In the connected {job} ({}, process {pid}):\n{rows}", table::program(pid));
        }
        let is_whole = self.pages.node.processes().len() == self.job_size;
        let scope = if is_whole { String::new() } else { format!(". On {}:", host()) };
        format!("{}{scope}\n{tables}", deadlock.cause())
    }

    /// The same for the whole job, whose `statuses` all have proofs.
    pub(super) fn findings_of_job(&self, statuses: &[RankStatus]) -> String {
        let job = self.pages.node.me().job();
        let proofs = statuses.iter().filter_map(|status| Some((job.process(status.process), status.proof()?.clone())));
        format!("{}\n{}", Deadlock(proofs.collect()).cause(), table::render(statuses, table::now()))
    }

    /// Every certain deadlock ends here.
    fn report(&self, findings: &str) {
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

    fn with_places(&self, statuses: Vec<RankStatus>) -> Vec<RankStatus> {
        NodeStatus::with_places(statuses)
    }

    fn conclude(&self, statuses: Option<&[RankStatus]>) {
        if let Some(statuses) = self.pages.claim(ReportKind::Deadlock).then_some(statuses).flatten() {
            self.report(&self.findings_of_job(statuses));
        }
    }
}
