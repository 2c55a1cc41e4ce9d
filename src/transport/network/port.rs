//! What a transport between nodes has to provide.
//!
//! A [`Network`] belongs to the process, and gives each worker a [`Port`]. A port is driven by one thread at a time, never
//! waits, and calls nothing back except the handler of [`Port::poll`]. It connects to a process on first use.

use std::iter::Sum;

use crate::base::error::{Error, Result};
use crate::datatype::Buffer;
use crate::error;
use crate::job::Process;
use crate::transport::frame::{Activity, Body, Flow, Header, Offer, Payload, Token};

/// Wakes whoever sleeps on a port. Any thread may call it.
pub type Wake = Box<dyn Fn() + Send + Sync>;

/// Which of a network library's own transports it may use.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scope {
    /// Volley has chosen the library, for an RDMA device. It opens no TCP port, and fails to load if it has no such device.
    RdmaOnly,
    /// The user has named the library, whose own settings decide.
    Any,
}

pub trait Network: Sync {
    /// Opens the port that talks to the ports of the same `number`. Others can reach it after [`start`](Self::start).
    fn open(&'static self, number: usize, wake: Wake) -> Result<Box<dyn Port>>;

    /// All processes call this, once they have opened their ports.
    fn start(&'static self) -> Result<()>;

    /// Whether the [heartbeat's](super::heartbeat) port loses a process whose node has fallen silent, and only such a one.
    fn notices_silence(&self) -> bool {
        false
    }

    /// Whether it leads to other jobs, and not to this one's other nodes.
    fn is_between_jobs(&self) -> bool {
        false
    }

    /// The error for a process that is out of reach, in the user's terms.
    fn unreachable(&self, process: Process, cause: &str) -> Error;

    /// Closes the connections. All processes call this, once none needs another and all ports have been dropped.
    fn close(&self) -> Result<()>;
}

pub trait Port: Send {
    /// The largest payload that is worth sending in a frame, and not as an offer.
    fn max_payload(&self) -> usize;

    /// Starts now what the first use of `process` would, which may need the launcher. It goes on at later polls.
    fn connect(&mut self, process: Process);

    /// Ends all operations with a process that is known to be gone, and takes no more frames from it. A network that
    /// cannot is not used where a job may outlive a peer.
    fn abandon(&mut self, _process: Process, _cause: Error) {}

    /// Sends a frame, if the port can be finished with `body` when this returns.
    fn try_send(&mut self, to: Process, header: &Header, body: Body) -> bool;

    /// Sends a frame if there is room, and keeps a copy of what cannot leave at once. The caller goes on polling.
    ///
    /// The port may also hold the frame back for others, until the next poll or [`push`](Self::push).
    fn send_copy(&mut self, to: Process, header: &Header, body: Body) -> bool {
        self.try_send(to, header, body)
            || (self.has_room(to) && {
                self.send(to, header, Buffer::from_vec(body.to_vec()), None);
                true
            })
    }

    /// Whether something here may leave only with a poll. No request need be waiting for it, so somebody has to come back.
    fn is_holding_back(&self) -> bool {
        false
    }

    fn push(&mut self) {}

    /// Whether the port holds few enough frames for `to`. A caller with more to send keeps them until it does.
    fn has_room(&self, to: Process) -> bool;

    /// Starts to send a frame. Its token comes back once it and all before it have left.
    fn send(&mut self, to: Process, header: &Header, payload: Buffer, token: Option<Token>);

    /// Sends a frame whose payload is an [`Offer`] of `data`. The token comes back once that is fetched or refused.
    fn offer(&mut self, to: Process, header: &Header, data: Buffer, token: Token);

    /// Starts to bring an offer's bytes into `buffer`, as far as they fit. `None` if there is no such offer.
    fn fetch(&mut self, offer: Offer, buffer: Buffer, token: Token) -> Option<()>;

    fn refuse(&mut self, offer: Offer) -> Option<()>;

    /// Lets other nodes reach a buffer that is contiguous and not empty.
    ///
    /// Where this fails, accesses go in frames. So a network without RDMA leaves out this method and the next four.
    fn register(&self, _buffer: &Buffer) -> Result<Box<dyn Registration>> {
        Err(no_rdma())
    }

    /// Prepares for accesses to the memory for which `process` gave this [key](Registration::key). Padding may follow it.
    ///
    /// It may fail unless this port has delivered a frame to `process`, such as the one that asked for the key.
    fn attach(&mut self, _process: Process, _key: &[u8]) -> Result<RemoteMemory> {
        Err(no_rdma())
    }

    /// Forgets memory to which all accesses have been flushed.
    fn detach(&mut self, _memory: RemoteMemory) {}

    /// Starts an access between the contiguous `local` and the bytes of `memory` from `offset` on. The token comes back
    /// when `local` is free. Accesses are ordered neither with frames nor with each other.
    fn access(&mut self, _: Access, _memory: RemoteMemory, _offset: usize, _local: &Buffer, _token: Option<Token>) {
        unreachable!("no memory has been attached")
    }

    /// Hands back `token` once all accesses to `process` so far are complete at both ends.
    fn flush(&mut self, _process: Process, _token: Token) {
        unreachable!("no access has been made")
    }

    /// Hands the frames that have come to `handle`, in each sender's order. Returns whether anything happened.
    fn poll(&mut self, handle: &mut dyn FnMut(Process, Header, Payload) -> Flow) -> bool;

    fn next_event(&mut self) -> Option<Event>;

    /// Has the next thing that happens call the port's [`Wake`], unless there is something to do now.
    fn arm(&mut self) -> Activity;

    fn traffic(&self) -> Traffic;
}

fn no_rdma() -> Error {
    error!(Intern, "this network has no RDMA")
}

pub enum Event {
    /// The port has finished with the operation's buffer.
    Ended(Token, Result<()>),
    /// A process is dead or out of reach. Its operations all end, before or after this.
    Lost(Process, Error),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Access {
    Put,
    Get,
}

/// Memory that other nodes may reach until this is dropped. It must outlive every access.
pub trait Registration: Send + Sync {
    /// What another process needs to reach the memory.
    fn key(&self) -> &[u8];
}

/// Another process's registered memory, by the number that one port has for it.
#[derive(Clone, Copy, Debug)]
pub struct RemoteMemory(pub(in crate::transport) usize);

/// Counts all that can wake a process. Summed over a job, the two are equal just when nothing is under way.
///
/// A frame ends at its receiver, and an operation where it began. An offer may rest for any time, so it counts as begun
/// by the receiver that fetches or refuses it.
#[derive(Clone, Copy, Debug, Default)]
pub struct Traffic {
    pub begun: u64,
    pub ended: u64,
}

impl Sum for Traffic {
    fn sum<I: Iterator<Item = Self>>(all: I) -> Self {
        all.fold(Traffic::default(), |sum, one| Traffic { begun: sum.begun + one.begun, ended: sum.ended + one.ended })
    }
}
