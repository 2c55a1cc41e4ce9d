//! The ranks that take part in one phase of a call, and checked transfers among them.

use std::pin::Pin;

use smallvec::SmallVec;

use super::net::Net;
use super::signature::Signature;
use crate::base::error::Result;
use crate::datatype::Buffer;

/// How a call's messages find their receives.
#[derive(Clone, Copy)]
pub enum Tagging {
    /// The team's calls take turns, so a peer's next message is for this call, unless the ranks disagree. Receives
    /// take any tag, and the tag is the signature's digest.
    InTurn,
    /// Other calls may be under way, with other tags.
    Exact(i32),
}

/// How a message's length must compare with its receive's.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Fit {
    Exact,
    AtMost,
}

/// Some of a net's ranks, renumbered from zero.
pub struct Party<'a, N> {
    pub rank: usize,
    pub size: usize,
    net: &'a N,
    /// The net's rank for each of the party's, unless they are the same.
    ranks: Option<&'a [u32]>,
    signature: Signature,
    tag: i32,
    any_tag: bool,
}

/// A receive under way. Dropping it, as an error does, cancels it.
pub struct Receive<'a, N: Net> {
    party: &'a Party<'a, N>,
    transfer: Option<N::Transfer>,
    peer: usize,
    len: usize,
    fit: Fit,
}

impl<'a, N: Net> Party<'a, N> {
    pub fn whole(net: &'a N, signature: Signature, tagging: Tagging) -> Self {
        let (tag, any_tag) = match tagging {
            Tagging::InTurn => (signature.digest(), true),
            Tagging::Exact(tag) => (tag, false),
        };
        Party { rank: net.rank(), size: net.size(), net, ranks: None, signature, tag, any_tag }
    }

    /// The party of the net's `ranks`, in which this process is number `rank`.
    pub fn of<'b>(&self, ranks: &'b [u32], rank: usize) -> Party<'b, N>
    where
        'a: 'b,
    {
        Party { rank, size: ranks.len(), ranks: Some(ranks), ..*self }
    }

    /// The net's number for one of the party's ranks.
    pub fn outer(&self, rank: usize) -> usize {
        self.ranks.map_or(rank, |ranks| ranks[rank] as usize)
    }

    /// The rank `distance` after this one, around the ring.
    pub fn ahead(&self, distance: usize) -> usize {
        (self.rank + distance) % self.size
    }

    pub fn behind(&self, distance: usize) -> usize {
        (self.rank + self.size - distance) % self.size
    }

    /// Starts a send.
    pub fn send(&self, data: &Buffer, to: usize) -> N::Transfer {
        self.net.send(data, self.outer(to), self.tag)
    }

    /// Starts a receive of exactly as many bytes as `into` holds.
    pub fn receive(&self, into: &Buffer, from: usize) -> Receive<'_, N> {
        self.receive_fitting(Fit::Exact, into, from)
    }

    pub fn receive_fitting(&self, fit: Fit, into: &Buffer, from: usize) -> Receive<'_, N> {
        let peer = self.outer(from);
        let transfer = self.net.receive(into.clone(), peer, (!self.any_tag).then_some(self.tag));
        Receive { party: self, transfer: Some(transfer), peer, len: into.len(), fit }
    }

    /// How much of `room` stays unfilled when `sent` bytes come from a rank. They must fit.
    pub fn unfilled(&self, from: usize, sent: usize, room: usize) -> Result<usize> {
        self.signature.unfilled(self.outer(from), sent, room)
    }

    pub async fn shift(&self, data: &Buffer, to: usize, into: &Buffer, from: usize) -> Result<()> {
        let (receive, send) = (self.receive(into, from), self.send(data, to));
        let counted = receive.matched().await?;
        send.await.and(counted).map(drop)
    }

    /// Runs all these transfers at once. A message of the wrong length does not stop the others, which would otherwise
    /// be left to the next call.
    pub async fn exchange(
        &self,
        sends: impl IntoIterator<Item = (usize, Buffer)>,
        receives: impl IntoIterator<Item = (usize, Buffer)>,
    ) -> Result<()> {
        self.transfer(Fit::Exact, sends, receives, || ()).await.map(drop)
    }

    /// [`exchange`](Self::exchange) of messages that may be shorter than their receives. Gives the unfilled bytes.
    pub async fn deliver(
        &self,
        sends: impl IntoIterator<Item = (usize, Buffer)>,
        receives: impl IntoIterator<Item = (usize, Buffer)>,
    ) -> Result<usize> {
        self.transfer(Fit::AtMost, sends, receives, || ()).await
    }

    /// Either of those, with `work` to do once the transfers have begun.
    pub async fn transfer(
        &self,
        fit: Fit,
        sends: impl IntoIterator<Item = (usize, Buffer)>,
        receives: impl IntoIterator<Item = (usize, Buffer)>,
        work: impl FnOnce(),
    ) -> Result<usize> {
        let receives: SmallVec<[_; 2]> =
            receives.into_iter().map(|(from, into)| self.receive_fitting(fit, &into, from)).collect();
        let sends: SmallVec<[_; 2]> = sends.into_iter().map(|(to, data)| self.send(&data, to)).collect();
        work();
        let mut unfilled = Ok(0);
        for receive in receives {
            let counted = receive.matched().await?;
            unfilled = unfilled.and_then(|sum| Ok(sum + counted?));
        }
        for send in sends {
            send.await?;
        }
        unfilled
    }
}

impl<N: Net> Receive<'_, N> {
    /// Waits for the message, and gives the unfilled bytes.
    pub async fn checked(self) -> Result<usize> {
        self.matched().await?
    }

    /// Waits for the message, and fails if its sender is in a different call. The inner error is for its length.
    async fn matched(mut self) -> Result<Result<usize>> {
        let Party { net, signature, tag, .. } = *self.party;
        let Some(transfer) = &mut self.transfer else { return Ok(Ok(0)) };
        let arrival = Pin::new(transfer).await;
        self.transfer = None;
        match arrival? {
            arrival if arrival.tag != tag => {
                Err(signature.digest_mismatch(self.peer, net.size(), arrival.tag, arrival.bytes > self.len))
            }
            arrival if self.fit == Fit::Exact && arrival.bytes != self.len => {
                Ok(Err(signature.length_mismatch(self.peer, arrival.bytes, self.len)))
            }
            arrival => Ok(signature.unfilled(self.peer, arrival.bytes, self.len)),
        }
    }
}

impl<N: Net> Drop for Receive<'_, N> {
    fn drop(&mut self) {
        if let Some(transfer) = self.transfer.take() {
            N::cancel(transfer);
        }
    }
}
