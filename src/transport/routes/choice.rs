//! Which processes share memory, and which network joins the others.

use std::time::Duration;

use crate::base::error::Result;
use crate::base::settings::{Settings, Transport};
use crate::error;
use crate::job::Job;
use crate::launch::{Launcher, Placement, Rank};
use crate::transport::network::{Network, Scope};
use crate::transport::ucx;

/// The launcher's key for the [`Rules`].
const RULES: &str = "rules";

/// What all processes must agree on. Those of the first process hold for the job.
#[derive(Clone, Copy)]
pub struct Rules {
    /// How many workers, beside the default one, reach other nodes.
    pub workers: usize,
    /// The silence after which a node counts as lost.
    pub timeout: Option<Duration>,
}

/// A network whose library has been loaded.
pub struct Routes {
    launcher: &'static Launcher,
    library: &'static ucx::Library,
}

impl Routes {
    /// Which processes share memory. Where the user has forced a network, none do. All processes call this.
    pub fn place(launcher: &Launcher, settings: &Settings) -> Result<Placement> {
        if settings.transport == Transport::Ucx {
            return Ok(Placement::new(launcher.me(), 0..launcher.size()));
        }
        let placement = launcher.placement()?;
        match (settings.transport, placement.nodes()) {
            (Transport::Shm, nodes @ 2..) => {
                Err(error!(Other, "VOLLEY_TRANSPORT is shm, but the job spans {nodes} nodes: set it to auto"))
            }
            _ => Ok(placement),
        }
    }

    /// Loads a network if the job spans nodes. `threaded` programs get several workers on it. A fence has to follow.
    pub fn load(launcher: &'static Launcher, job: &Job, settings: &Settings, threaded: bool) -> Result<Option<Routes>> {
        if job.nodes() == 1 {
            return Ok(None);
        }
        let library = ucx::Library::load(&settings.ucx_library, Scope::Any)?;
        if launcher.me() == Rank(0) {
            let workers = if threaded { settings.ucx_workers.min(settings.workers) } else { 1 };
            let rules = [workers, settings.peer_timeout, settings.ucx_eager_limit];
            launcher.put(RULES, rules.map(usize::to_le_bytes).as_flattened())?;
        }
        Ok(Some(Routes { launcher, library }))
    }

    /// Comes after that fence.
    pub fn open(self, job: &'static Job) -> Result<(&'static dyn Network, Rules)> {
        let Ok(numbers) = <[_; 3]>::try_from(self.launcher.get(Rank(0), RULES)?.as_chunks().0) else {
            return Err(error!(Other, "the launcher has damaged the value {RULES:?} from rank 0"));
        };
        let [workers, timeout, eager_limit] = numbers.map(usize::from_le_bytes);
        let rules = Rules { workers, timeout: (timeout > 0).then(|| Duration::from_secs(timeout as u64)) };
        Ok((ucx::Ucx::new(self.library, self.launcher, job, eager_limit)?, rules))
    }
}
