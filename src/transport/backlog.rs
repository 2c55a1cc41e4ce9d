//! What is to be sent or fetched later. Adding to it is all that a frame's handler can do about sending.

use std::collections::VecDeque;

use super::frame::{Header, Offer, Token};
use crate::base::collections::HashMap;
use crate::base::error::Result;
use crate::datatype::Buffer;
use crate::job::Peer;

/// How a buffer travels.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Carriage {
    /// In as many frames as it needs, of which so many bytes have left.
    Frames {
        sent: usize,
    },
    Offer,
}

pub(super) struct Send {
    pub header: Header,
    pub buffer: Buffer,
    pub carriage: Carriage,
    pub token: Option<Token>,
}

pub(super) enum Command {
    Send(Peer, Send),
    Fetch(Peer, Offer, Buffer, Token),
    Refuse(Peer, Offer),
    /// An operation has ended, and the layer above is yet to hear of it.
    Report(Token, Result<()>),
}

#[derive(Default)]
pub struct Backlog {
    /// In the order given, and not yet tried: most succeed at the first attempt.
    pub(super) commands: VecDeque<Command>,
    /// The sends that have found no room. They are kept by peer, so that one peer does not hold up another's.
    pub(super) blocked: HashMap<Peer, VecDeque<Send>>,
}

impl Backlog {
    #[inline(always)]
    pub fn is_blocked(&self) -> bool {
        !self.blocked.is_empty()
    }

    #[inline(always)]
    pub fn is_empty(&self) -> bool {
        self.commands.len() | self.blocked.len() == 0
    }

    /// Sends a frame with no payload.
    pub fn notify(&mut self, to: Peer, header: Header) {
        self.send(to, header, Buffer::empty(), None);
    }

    /// Sends `buffer` as the payload of a frame. One that is too long goes in consecutive frames that all have `header`.
    pub fn send(&mut self, to: Peer, header: Header, buffer: Buffer, token: Option<Token>) {
        let carriage = Carriage::Frames { sent: 0 };
        self.commands.push_back(Command::Send(to, Send { header, buffer, carriage, token }));
    }

    /// Sends a frame whose payload is an [`Offer`] of `buffer`, which is not empty. The token comes back once that has
    /// been fetched or refused.
    pub fn offer(&mut self, to: Peer, header: Header, buffer: Buffer, token: Token) {
        let send = Send { header, buffer, carriage: Carriage::Offer, token: Some(token) };
        self.commands.push_back(Command::Send(to, send));
    }

    /// Brings the offered bytes into `buffer`, as far as they fit.
    pub fn fetch(&mut self, from: Peer, offer: Offer, buffer: Buffer, token: Token) {
        self.commands.push_back(Command::Fetch(from, offer, buffer, token));
    }

    pub fn refuse(&mut self, from: Peer, offer: Offer) {
        self.commands.push_back(Command::Refuse(from, offer));
    }

    pub(super) fn report(&mut self, token: Token, result: Result<()>) {
        self.commands.push_back(Command::Report(token, result));
    }

    /// How many sends wait for room on the way to `peer`.
    #[inline]
    pub fn blocked_sends(&self, peer: Peer) -> usize {
        if self.blocked.is_empty() { 0 } else { self.blocked.get(&peer).map_or(0, VecDeque::len) }
    }
}
