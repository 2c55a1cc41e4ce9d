//! What nodes tell rank 0 before it picks the job's network. The reports are combined on their way there.

use crate::base::error::Result;
use crate::job::Job;
use crate::launch::{Launcher, Rank, Reduction, Summary};

/// The launcher's key.
const REPORT: &str = "report";

/// The report of a run of consecutive nodes.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Report {
    /// The network that the first of them would use.
    pub transport: String,
    /// The first one's host, by name.
    pub host: String,
    /// Tells its loopback interface from those of other hosts. Empty if the nodes are on several.
    pub host_id: String,
    /// Why they cannot all use that network. Empty if they can.
    pub obstacle: String,
}

impl Summary for Report {
    fn encode(self) -> Vec<u8> {
        [self.transport, self.host, self.host_id, self.obstacle].join("\0").into()
    }

    fn append(&mut self, next: &[u8]) -> Option<()> {
        let [transport, host, host_id, obstacle] = Vec::from_iter(str::from_utf8(next).ok()?.splitn(4, '\0'))[..]
        else {
            return None;
        };
        if host != self.host || host_id != self.host_id {
            self.host_id.clear();
        }
        if self.obstacle.is_empty() {
            self.obstacle = match obstacle {
                "" if transport != self.transport => {
                    format!("host {} would use {} and host {host} {transport}", self.host, self.transport)
                }
                _ => obstacle.into(),
            };
        }
        Some(())
    }
}

/// The reports on their way.
pub struct Reports<'a> {
    job: &'a Job,
    reduction: Reduction<'a, Report>,
}

impl<'a> Reports<'a> {
    /// All processes call this, and a fence has to follow. The first of each node speaks for it.
    pub fn send(launcher: &'a Launcher, job: &'a Job, report: impl FnOnce() -> Report) -> Result<Self> {
        let own = job.is_first_on_node().then(|| (job.node_of(job.me) as usize, report()));
        Ok(Reports { job, reduction: Reduction::begin(launcher, REPORT, job.nodes(), own)? })
    }

    /// All processes call this, after that fence. Rank 0 gets the report of the whole job.
    pub fn combine(self) -> Result<Option<Report>> {
        self.reduction.finish(|node| Rank(self.job.first_on(node).rank()))
    }
}
