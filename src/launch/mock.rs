//! A launcher for unit tests, which runs a function in all processes of a job and counts their requests as PMI-1 would.
//!
//! It needs no thread or stack for a process. A fence that has not ended returns an error, and once all processes have
//! come that far, each runs again from its start. So the function must do the same each time.

use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;

use super::hosts::HostId;
use super::node_map::NodeMap;
use super::pieces::pieces;
use super::rank::Rank;
use super::{Launcher, Protocol, never_put};
use crate::base::error::Result;
use crate::error;
use crate::testing::heap::{self, Usage};

const IN_FENCE: &str = "the fence has not ended";

pub struct MockJob {
    hosts: Vec<u32>,
    mapping: Option<NodeMap>,
}

/// What one process has got, and what that has cost it.
pub struct Outcome<T> {
    pub value: T,
    /// Fences included.
    pub requests: usize,
    pub fences: usize,
    pub heap: Usage,
}

struct Put {
    key: String,
    value: Vec<u8>,
    fences_before: usize,
}

/// All of a job's processes share this, and take turns.
struct Server {
    size: usize,
    mapping: Option<NodeMap>,
    /// By rank.
    puts: Vec<Vec<Put>>,
    fences_ended: usize,
    /// Those of the process whose turn it is.
    requests: usize,
    fences: usize,
}

struct Client {
    me: Rank,
    host: u32,
    server: Arc<Mutex<Server>>,
}

impl MockJob {
    /// `hosts` has the host of each process.
    pub fn new(hosts: Vec<u32>, has_mapping: bool) -> MockJob {
        MockJob { mapping: has_mapping.then(|| NodeMap::new(hosts.clone())), hosts }
    }

    /// Panics if `work` fails, or if the processes take different numbers of fences.
    pub fn run<T>(&self, work: impl Fn(&Launcher) -> Result<T>) -> Vec<Outcome<T>> {
        let (size, mapping) = (self.hosts.len(), self.mapping.clone());
        let puts = (0..size).map(|_| Vec::new()).collect();
        let server = Arc::new(Mutex::new(Server { size, mapping, puts, fences_ended: 0, requests: 0, fences: 0 }));
        let turn = |(rank, &host): (usize, &u32)| {
            let launcher = Launcher(Arc::new(Client { me: Rank(rank as u32), host, server: server.clone() }));
            let mut heap = Usage::default();
            let result = heap::charge(&mut heap, || work(&launcher));
            let server = &mut *server.lock();
            let (requests, fences) = (std::mem::take(&mut server.requests), std::mem::take(&mut server.fences));
            let value = result.inspect_err(|error| assert_eq!(error.message(), IN_FENCE, "rank {rank}")).ok()?;
            Some(Outcome { value, requests, fences, heap })
        };
        loop {
            let outcomes = Vec::from_iter(self.hosts.iter().enumerate().filter_map(turn));
            if !outcomes.is_empty() {
                assert_eq!(outcomes.len(), size, "some processes wait in a fence that the others skip");
                return outcomes;
            }
            server.lock().fences_ended += 1;
        }
    }
}

impl Protocol for Client {
    fn me(&self) -> Rank {
        self.me
    }

    fn size(&self) -> usize {
        self.server.lock().size
    }

    fn job_name(&self) -> Vec<u8> {
        b"mock".into()
    }

    fn appnum(&self) -> Option<i32> {
        None
    }

    fn universe_size(&self) -> Option<i32> {
        None
    }

    fn nodes(&self) -> Result<Option<NodeMap>> {
        let mut server = self.server.lock();
        server.requests += 1;
        Ok(server.mapping.clone())
    }

    fn host(&self) -> HostId {
        u64::from(self.host).to_le_bytes()
    }

    fn put(&self, key: &str, value: &[u8]) -> Result<()> {
        let server = &mut *self.server.lock();
        server.requests += pieces(value);
        if server.fences == server.fences_ended {
            let (puts, fences_before) = (&mut server.puts[self.me.index()], server.fences);
            assert!(puts.iter().all(|put| put.key != key), "{key} is put twice");
            heap::uncounted(|| puts.push(Put { key: key.into(), value: value.into(), fences_before }));
        }
        Ok(())
    }

    fn fence(&self, _: &mut dyn FnMut() -> Duration) -> Result<()> {
        let mut server = self.server.lock();
        server.requests += 1;
        server.fences += 1;
        if server.fences > server.fences_ended { Err(error!(Other, "{IN_FENCE}")) } else { Ok(()) }
    }

    fn get(&self, from: Rank, key: &str) -> Result<Vec<u8>> {
        let server = &mut *self.server.lock();
        let put = server.puts[from.index()].iter().find(|put| put.key == key && put.fences_before < server.fences);
        let value = put.ok_or_else(|| never_put(from, key))?.value.clone();
        server.requests += pieces(&value);
        Ok(value)
    }

    fn finalize(&self) -> Result<()> {
        Ok(())
    }

    fn abort(&self, status: u8) {
        panic!("rank {} aborts with {status}", self.me.0);
    }
}
