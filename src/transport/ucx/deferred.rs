//! One side of the deferred offers that wait for their peer. UCX knows nothing of them.

use slab::Slab;

use crate::datatype::Buffer;
use crate::job::Process;
use crate::transport::frame::Token;

#[derive(Default)]
pub struct Transfers(Slab<(Process, Buffer, Token)>);

impl Transfers {
    /// Gives the key by which `peer` refers to the transfer.
    pub fn insert(&mut self, peer: Process, buffer: Buffer, token: Token) -> u64 {
        self.0.insert((peer, buffer, token)) as u64
    }

    /// `None` if `peer` has been given no such key.
    pub fn take(&mut self, peer: Process, key: u64) -> Option<(Buffer, Token)> {
        self.0.get(key as usize).filter(|transfer| transfer.0 == peer)?;
        let (_, buffer, token) = self.0.remove(key as usize);
        Some((buffer, token))
    }

    /// Forgets the transfers with a peer that is lost, and returns their tokens.
    pub fn abandon(&mut self, peer: Process) -> Vec<Token> {
        let tokens = self.0.iter().filter(|(_, transfer)| transfer.0 == peer).map(|(_, transfer)| transfer.2).collect();
        self.0.retain(|_, transfer| transfer.0 != peer);
        tokens
    }
}
