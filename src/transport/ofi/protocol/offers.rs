//! The sender's half of a rendezvous: data that waits until its receiver pulls it, piece by piece.

use slab::Slab;

use super::stages::PIECE;
use super::wire::Pull;
use crate::base::error::{Error, Result};
use crate::datatype::Buffer;
use crate::job::Process;
use crate::transport::frame::Token;
use crate::transport::network::Event;

struct Waiting {
    to: Process,
    data: Buffer,
    token: Token,
    /// The pieces that have been pulled and have not left.
    pieces: usize,
    expects_pulls: bool,
}

#[derive(Default)]
pub struct Offers(Slab<Waiting>);

impl Offers {
    /// Returns the offer's key.
    pub fn insert(&mut self, to: Process, data: Buffer, token: Token) -> u32 {
        self.0.insert(Waiting { to, data, token, pieces: 0, expects_pulls: true }) as u32
    }

    /// The piece that `from` asks for, of which [`end_piece`](Self::end_piece) has to be told. `None` if there is none.
    pub fn pull(&mut self, from: Process, pull: Pull) -> Option<Buffer> {
        let offer = self.0.get_mut(pull.offer as usize).filter(|offer| offer.to == from && offer.expects_pulls)?;
        let longest = if offer.data.contiguous().is_some() { usize::MAX } else { PIECE };
        pull.offset.checked_add(pull.len).filter(|&end| end <= offer.data.len() && pull.len <= longest)?;
        (offer.pieces, offer.expects_pulls) = (offer.pieces + 1, !pull.is_last);
        Some(offer.data.slice(pull.offset, pull.len))
    }

    /// Whether the pieces of an offer have to be packed.
    pub fn is_scattered(&self, key: usize) -> bool {
        self.0[key].data.contiguous().is_none()
    }

    pub fn end_piece(&mut self, key: usize, health: Result<()>) -> Option<Event> {
        self.0[key].pieces -= 1;
        self.finish(key, health)
    }

    /// Expects no more pulls from a process that is lost.
    pub fn fail(&mut self, process: Process, cause: &Error) -> Vec<Event> {
        let keys = Vec::from_iter(self.0.iter().filter(|(_, offer)| offer.to == process).map(|(key, _)| key));
        let fail = |key: usize| {
            self.0[key].expects_pulls = false;
            self.finish(key, Err(cause.clone()))
        };
        keys.into_iter().filter_map(fail).collect()
    }

    fn finish(&mut self, key: usize, health: Result<()>) -> Option<Event> {
        let is_over = self.0[key].pieces == 0 && !self.0[key].expects_pulls;
        is_over.then(|| self.0.remove(key)).map(|offer| Event::Ended(offer.token, health))
    }
}
