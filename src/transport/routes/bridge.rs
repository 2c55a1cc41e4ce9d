//! A worker's port to other jobs on other machines.
//!
//! Jobs end at different times, and a connection that closes looks the same whether its process has finished or died.
//! So a job that has finished says so on each connection first.

use crate::base::collections::HashSet;
use crate::datatype::Buffer;
use crate::job::news::Item;
use crate::job::{Peer, Peers};
use crate::transport::frame::{Flow, Header, Payload};
use crate::transport::network::Port;

const FINISHED: Header = Header { kind: u8::MAX, words: [0; 3] };

pub struct Bridge {
    pub port: Box<dyn Port>,
    /// Those with which it has had any traffic.
    met: HashSet<Peer>,
}

impl Bridge {
    pub fn new(port: Box<dyn Port>) -> Bridge {
        Bridge { port, met: HashSet::default() }
    }

    pub fn port_to(&mut self, peer: Peer) -> &mut (dyn Port + 'static) {
        self.met.insert(peer);
        &mut *self.port
    }

    pub fn forget(&mut self, gone: &[Peer]) {
        self.met.retain(|peer| !gone.contains(peer));
    }

    pub fn poll(&mut self, peers: &Peers, handle: &mut dyn FnMut(Peer, Header, Payload) -> Flow) -> bool {
        self.port.poll(&mut |from, header, payload| {
            if header == FINISHED {
                peers.news.add(Item::Finished(from));
                return Flow::Continue;
            }
            let from = peers.peer(from);
            self.met.insert(from);
            handle(from, header, payload)
        })
    }

    /// Returns whether the kernel has taken all that the port held. It is polled between the calls.
    pub fn take_leave(&mut self, peers: &Peers) -> bool {
        for peer in self.met.drain().filter(|&peer| !peers.is_gone(peer)) {
            self.port.send(peers.process(peer), &FINISHED, Buffer::empty(), None);
        }
        !self.port.is_holding_back()
    }
}
