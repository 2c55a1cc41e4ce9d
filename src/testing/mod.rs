//! What the unit tests of several folders share.

pub mod fuzz;
#[expect(unsafe_code, reason = "an allocator")]
pub mod heap;

use crate::base::settings::SingleCopy;
use crate::job::Peers;
use crate::node::Node;
use crate::transport::{Config, Router};

/// A table in which the process of each local rank is the peer of that number.
pub fn local_peers(node: &Node) -> &'static Peers {
    let peers = Peers::new(node.processes(), Box::new(|_| ()));
    node.processes().iter().for_each(|&process| _ = peers.peer(process));
    Box::leak(Box::new(peers))
}

/// The router of worker 1 in a process of a [simulated](Node::simulate) node.
pub fn router(node: &'static Node, peers: &'static Peers, single_copy: SingleCopy) -> Router {
    Router::new(node, peers, 1, Config { single_copy, is_checked: false, fast_paths: true })
}
