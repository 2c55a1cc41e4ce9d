//! The addresses of a network's ports, which go through the launcher, and the hosts' names for messages.

use parking_lot::Mutex;

use crate::base::collections::HashMap;
use crate::base::error::{Error, Result};
use crate::error;
use crate::job::Process;
use crate::launch::fatal::fatal;
use crate::launch::{Launcher, Rank};

pub struct Directory {
    launcher: &'static Launcher,
    /// How the network's keys begin.
    name: &'static str,
    /// Those of the peers whose address has been looked up. After a fault the launcher may be out of reach.
    hosts: Mutex<HashMap<Process, String>>,
}

/// The name of this machine, for messages.
pub fn host() -> String {
    rustix::system::uname().nodename().to_string_lossy().into_owned()
}

impl Directory {
    pub fn new(launcher: &'static Launcher, name: &'static str) -> Self {
        Directory { launcher, name, hosts: Mutex::default() }
    }

    /// Publishes a port's address, behind the name of its host and a zero. Every process publishes that of port 0.
    pub fn publish(&self, port: usize, address: &[u8]) -> Result<()> {
        self.launcher.put(&format!("{}{port}", self.name), &[host().as_bytes(), address].join(&0))
    }

    /// Asks the launcher for the address of a port of `peer`, and waits for the answer.
    pub fn address(&self, peer: Process, port: usize) -> Vec<u8> {
        let record = self.launcher.get(Rank(peer.rank()), &format!("{}{port}", self.name));
        let record = record.unwrap_or_else(|error| fatal(format_args!("{error}")));
        let mut parts = record.splitn(2, |&byte| byte == 0);
        let (Some(host), Some(address)) = (parts.next(), parts.next()) else {
            fatal(format_args!("the launcher has damaged the address of {peer}"))
        };
        self.hosts.lock().insert(peer, String::from_utf8_lossy(host).into_owned());
        address.to_vec()
    }

    /// The error for a process that is out of reach, in the user's terms.
    #[cold]
    pub fn unreachable(&self, peer: Process, cause: &str) -> Error {
        if !self.hosts.lock().contains_key(&peer) {
            self.address(peer, 0);
        }
        let (here, there) = (host(), self.hosts.lock().get(&peer).cloned().unwrap_or_default());
        error!(ProcAborted, "cannot reach {peer} on host {there} from host {here}: {cause}")
    }
}
