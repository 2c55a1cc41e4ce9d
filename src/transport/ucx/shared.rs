//! What the ports of a process share: the library, the exchange of addresses, and the workers that await closing.

use parking_lot::Mutex;

use super::closing::Retired;
use super::library::{Library, host};
use crate::base::collections::HashMap;
use crate::base::error::{Error, Result};
use crate::error;
use crate::job::{Job, Process};
use crate::launch::fatal::fatal;
use crate::launch::{Launcher, Rank};
use crate::transport::network::watcher::Watcher;

pub struct Shared {
    pub library: &'static Library,
    pub launcher: &'static Launcher,
    pub job: &'static Job,
    /// The largest payload that is sent eagerly.
    pub eager_limit: usize,
    pub watcher: Watcher,
    /// Those of the peers whose address has been looked up. After a fault the launcher may be out of reach.
    pub hosts: Mutex<HashMap<Process, String>>,
    pub retired: Mutex<Vec<Retired>>,
}

fn address_key(worker: usize) -> String {
    format!("ucx{worker}")
}

impl Shared {
    pub fn retire(&self, worker: Retired) {
        self.retired.lock().push(worker);
    }

    /// Publishes a worker's address, behind the name of its host and a zero.
    pub fn publish(&self, worker: usize, address: &[u8]) -> Result<()> {
        self.launcher.put(&address_key(worker), &[host().as_bytes(), address].join(&0))
    }

    /// Asks the launcher for the address of a worker of `peer`.
    pub fn address(&self, peer: Process, worker: usize) -> Vec<u8> {
        let record = self.launcher.get(Rank(peer.rank()), &address_key(worker));
        let record = record.unwrap_or_else(|error| fatal(format_args!("{error}")));
        let mut parts = record.splitn(2, |&byte| byte == 0);
        let (Some(host), Some(address)) = (parts.next(), parts.next()) else {
            fatal(format_args!("the launcher has damaged the address of {peer}"))
        };
        self.hosts.lock().insert(peer, String::from_utf8_lossy(host).into_owned());
        address.to_vec()
    }

    #[cold]
    pub fn unreachable(&self, peer: Process, cause: &str) -> Error {
        if !self.hosts.lock().contains_key(&peer) {
            self.address(peer, 0);
        }
        let (here, there) = (host(), self.hosts.lock().get(&peer).cloned().unwrap_or_default());
        error!(ProcAborted, "cannot reach {peer} on host {there} from host {here}: {cause}")
    }
}
