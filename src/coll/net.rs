//! All that collectives need from the layers below, so that a simulator can stand in for them.

use std::pin::Pin;
use std::task::{self, Poll};

use crate::base::error::Result;
use crate::datatype::Buffer;
use crate::job::Process;
use crate::node::Node;
use crate::p2p::{Channel, Context, Mode};
use crate::request::{Outcome, Request};
use crate::worker::pool;

/// One rank's end of a matching space.
pub trait Net: Clone {
    type Transfer: Future<Output = Result<Arrival>> + Unpin;

    /// How many boards a process may have at once. Each may come to take a few hundred KiB for each rank.
    const MOST_BOARDS: usize;

    fn rank(&self) -> usize;
    /// The number of peers, which are the other group on an intercommunicator.
    fn size(&self) -> usize;
    fn process(&self, rank: usize) -> Process;
    /// This process's shared memory, if it is to be had.
    fn node(&self) -> Option<&'static Node>;
    /// Whether this is `MPI_COMM_WORLD`.
    fn is_world(&self) -> bool;
    /// The same peers in another matching space.
    fn plane(&self, plane: u8) -> Self;
    fn send(&self, data: &Buffer, to: usize, tag: i32) -> Self::Transfer;
    fn receive(&self, into: Buffer, from: usize, tag: Option<i32>) -> Self::Transfer;
    /// Withdraws a receive, unless a message has already matched it.
    fn cancel(receive: Self::Transfer);
}

/// The envelope of a message that a receive took, whether or not it fitted.
pub struct Arrival {
    pub tag: i32,
    pub bytes: usize,
}

pub struct Transfer(Request);

impl Future for Transfer {
    type Output = Result<Arrival>;

    fn poll(mut self: Pin<&mut Self>, task: &mut task::Context) -> Poll<Self::Output> {
        if !self.0.poll_complete(task) {
            return Poll::Pending;
        }
        let Outcome { status, error } = std::mem::replace(&mut self.0, Request::done()).finish();
        let bytes = error.map_or(Ok(status.bytes), |error| error.sent_size().ok_or(error));
        Poll::Ready(bytes.map(|bytes| Arrival { tag: status.tag, bytes }))
    }
}

impl Net for Channel {
    type Transfer = Transfer;

    const MOST_BOARDS: usize = 64;

    fn rank(&self) -> usize {
        Channel::rank(self)
    }

    #[inline]
    fn size(&self) -> usize {
        self.peers().len()
    }

    fn process(&self, rank: usize) -> Process {
        self.peers().process(rank)
    }

    fn node(&self) -> Option<&'static Node> {
        Some(pool().node())
    }

    fn is_world(&self) -> bool {
        self.context() == Context::WORLD
    }

    fn plane(&self, plane: u8) -> Self {
        self.internal(plane)
    }

    fn send(&self, data: &Buffer, to: usize, tag: i32) -> Transfer {
        Transfer(self.isend(data, to, tag, Mode::Standard))
    }

    fn receive(&self, into: Buffer, from: usize, tag: Option<i32>) -> Transfer {
        Transfer(self.irecv(into, Some(from), tag))
    }

    fn cancel(receive: Transfer) {
        let _receives_allow_it = receive.0.cancel();
    }
}
