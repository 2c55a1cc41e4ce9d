//! What the ports of a process share: the job's rules, the exchange of addresses, two threads, and the end of the job
//! when a peer is lost.

use std::thread::{self, JoinHandle};
use std::time::Duration;

use parking_lot::Mutex;
use rustc_hash::FxHashMap;

use super::closing::{self, Retired};
use super::library::{Library, host};
use super::pulse::{Correspondent, Pulse};
use super::watcher::Watcher;
use crate::error::Result;
use crate::launch::{Launcher, Placement};
use crate::process::Process;
use crate::sys::signals;
use crate::transport::shm::Node;
use crate::{error, fatal};

/// A launcher that is already ending the job knows the first cause and the right exit status, so it gets this long.
const LAUNCHER_FIRST: Duration = Duration::from_millis(500);

/// What all processes must agree on. Those of the first process hold for the job.
#[derive(Clone, Copy)]
pub struct Rules {
    /// How many workers, beside the default one, reach other nodes.
    pub workers: usize,
    /// The seconds of silence after which a node counts as lost, or 0 for never.
    pub timeout: usize,
    /// The largest payload of a frame that is no parcel.
    pub eager_limit: usize,
}

impl Rules {
    const KEY: &str = "ucx-rules";

    pub fn propose(self, launcher: &Launcher) -> Result<()> {
        if launcher.me() != Process(0) {
            return Ok(());
        }
        launcher.put(Self::KEY, [self.workers, self.timeout, self.eager_limit].map(usize::to_le_bytes).as_flattened())
    }

    fn agreed(launcher: &Launcher) -> Result<Rules> {
        let numbers = launcher.get(Process(0), Self::KEY)?;
        let Ok(numbers) = <[_; 3]>::try_from(numbers.as_chunks().0) else {
            return Err(error!(Other, "the launcher has damaged the value {:?} from rank 0", Self::KEY));
        };
        let [workers, timeout, eager_limit] = numbers.map(usize::from_le_bytes);
        Ok(Rules { workers, timeout, eager_limit })
    }
}

pub struct Network {
    library: &'static Library,
    launcher: &'static Launcher,
    node: &'static Node,
    rules: Rules,
    watcher: Watcher,
    /// Those of the peers whose address has been looked up. After a fault the launcher may be out of reach.
    hosts: Mutex<FxHashMap<Process, String>>,
    threads: Mutex<Vec<JoinHandle<()>>>,
    retired: Mutex<Vec<Retired>>,
}

fn address_key(worker: usize) -> String {
    format!("ucx{worker}")
}

impl Network {
    /// Comes after the fence that follows [`Rules::propose`].
    pub fn new(
        library: &'static Library,
        launcher: &'static Launcher,
        node: &'static Node,
    ) -> Result<&'static Network> {
        let most = super::Port::<()>::PROCESSES;
        if launcher.size() > most {
            return Err(error!(Other, "a job has at most {most} ranks, not {}", launcher.size()));
        }
        let rules = Rules::agreed(launcher)?;
        let (watcher, (hosts, threads, retired)) = (Watcher::new()?, Default::default());
        let network = Network { library, launcher, node, rules, watcher, hosts, threads, retired };
        Ok(Box::leak(Box::new(network)))
    }

    /// Exchanges the addresses of the ports, which all exist by now, and starts the threads. All processes call this.
    pub fn start(&'static self, placement: &Placement, correspondent: Box<dyn Correspondent>) -> Result<()> {
        let pulse = Pulse::new(self, placement, correspondent)?;
        self.launcher.fence(&mut || ())?;
        let mut threads = vec![signals::spawn("volley/watcher", || self.watcher.run(self.node))?];
        if let Some(mut pulse) = pulse {
            pulse.connect();
            threads.push(signals::spawn("volley/pulse", || pulse.run())?);
        }
        *self.threads.lock() = threads;
        Ok(())
    }

    /// Stops the threads and closes the connections. All processes call this, once none needs another's help any more
    /// and the ports have been dropped.
    pub fn finish(&self) -> Result<()> {
        self.watcher.stop();
        self.threads.lock().drain(..).for_each(|thread| _ = thread.join());
        closing::close(&self.library.call, std::mem::take(&mut self.retired.lock()), self.launcher)
    }

    pub(super) fn retire(&self, worker: Retired) {
        self.retired.lock().push(worker);
    }

    /// How many workers, beside the default one, have a port.
    pub fn workers(&self) -> usize {
        self.rules.workers
    }

    pub(super) fn timeout(&self) -> Duration {
        Duration::from_secs(self.rules.timeout as u64)
    }

    pub(super) fn eager_limit(&self) -> usize {
        self.rules.eager_limit
    }

    pub(super) fn library(&self) -> &'static Library {
        self.library
    }

    pub(super) fn node(&self) -> &'static Node {
        self.node
    }

    pub(super) fn me(&self) -> Process {
        self.node.me()
    }

    pub(super) fn job_size(&self) -> usize {
        self.launcher.size()
    }

    pub(super) fn watcher(&self) -> &Watcher {
        &self.watcher
    }

    /// Publishes a worker's address, behind the name of its host and a zero.
    pub(super) fn publish(&self, worker: usize, address: &[u8]) -> Result<()> {
        self.launcher.put(&address_key(worker), &[host().as_bytes(), address].join(&0))
    }

    /// Asks the launcher for the address of a worker of `peer`.
    pub(super) fn address(&self, peer: Process, worker: usize) -> Vec<u8> {
        let record =
            self.launcher.get(peer, &address_key(worker)).unwrap_or_else(|error| fatal::fatal(format_args!("{error}")));
        let mut parts = record.splitn(2, |&byte| byte == 0);
        let (Some(host), Some(address)) = (parts.next(), parts.next()) else {
            fatal::fatal(format_args!("the launcher has damaged the address of rank {}", peer.0))
        };
        self.hosts.lock().insert(peer, String::from_utf8_lossy(host).into_owned());
        address.to_vec()
    }

    /// Ends the job, because `peer` is out of reach.
    #[cold]
    pub(super) fn give_up_on(&self, peer: Process, cause: &str) -> ! {
        static ENDING: Mutex<()> = Mutex::new(());
        let _one_report = ENDING.lock();
        if !self.hosts.lock().contains_key(&peer) {
            self.address(peer, 0);
        }
        let (here, there) = (host(), self.hosts.lock().remove(&peer).unwrap_or_default());
        fatal::report(format_args!("cannot reach rank {} on host {there} from host {here}: {cause}", peer.0));
        thread::sleep(LAUNCHER_FIRST);
        self.launcher.abort(1)
    }
}
