//! Point-to-point communication. This file has the checked forms of a send's and a receive's arguments.

pub mod buffered;
pub mod fast_path;
pub mod partitioned;
pub mod probe;
pub mod receive;
pub mod send;
pub mod sendrecv;

use crate::base::call;
use crate::capi::prelude::*;
use crate::capi::request::deliver;
use crate::comm::Comm;
use crate::datatype::{Buffer, Datatype};
use crate::p2p::{Channel, Mode};
use crate::request::{Request, Status};

/// A rank among the communicator's peers, or `None` for `MPI_PROC_NULL`.
#[inline(always)]
fn peer(comm: &Comm, rank: i32, name: &str) -> Result<Option<usize>> {
    match rank {
        _ if (rank as u32 as usize) < comm.peers().len() => Ok(Some(rank as u32 as usize)),
        abi::MPI_PROC_NULL => Ok(None),
        _ => Err(bad_rank(comm, rank, name)),
    }
}

#[cold]
#[inline(never)]
fn bad_rank(comm: &Comm, rank: i32, name: &str) -> Error {
    let side = if comm.is_inter() { "remote " } else { "" };
    error!(Rank, "{name} is {rank}, but {comm} has {side}ranks 0 to {}", comm.peers().len() - 1)
}

#[cold]
#[inline(never)]
fn bad_tag(tag: i32, name: &str) -> Error {
    error!(Tag, "{name} is {tag}, but tags are from 0 to {}", i32::MAX)
}

/// A partitioned transfer has no elements, and needs no datatype, if it has no partitions.
#[inline(always)]
fn typed(buf: Address, count: usize, datatype: Option<&Arc<Datatype>>) -> Result<Buffer> {
    match datatype {
        Some(datatype) => buf.buffer(count, datatype),
        None if count == 0 => Ok(Buffer::empty()),
        None => {
            let name = buf.name().strip_suffix("buf").filter(|side| !side.is_empty()).unwrap_or("data");
            Err(error!(Type, "{name}type is MPI_DATATYPE_NULL, but must be a datatype"))
        }
    }
}

/// Waits for a request as the call `name`. The hot entry points record their names only when they have to wait.
#[inline(always)]
fn settle(name: &'static str, request: &Request) {
    if !request.is_complete() {
        call::within(name, || request.settle());
    }
}

/// What a send is given.
#[derive(Clone)]
struct Outgoing {
    buffer: Buffer,
    /// `None` for `MPI_PROC_NULL`.
    dest: Option<usize>,
    tag: i32,
}

impl Outgoing {
    #[inline(always)]
    fn new(
        buf: Address,
        count: usize,
        datatype: Option<&Arc<Datatype>>,
        dest: i32,
        tag: i32,
        comm: &Comm,
    ) -> Result<Self> {
        let dest = peer(comm, dest, "dest")?;
        if tag < 0 {
            return Err(bad_tag(tag, if buf.name() == "sendbuf" { "sendtag" } else { "tag" }));
        }
        Ok(Outgoing { buffer: typed(buf, buf.used_count(count, dest.is_some()), datatype)?, dest, tag })
    }

    #[inline(always)]
    fn start(&self, channel: &Channel, mode: Mode) -> Request {
        let Some(dest) = self.dest else { return channel.send_to_nobody() };
        let (tag, bytes) = (self.tag, self.buffer.len());
        call::note(move || channel.sent(dest, tag, bytes));
        channel.isend(&self.buffer, dest, tag, mode)
    }

    #[inline(always)]
    fn start_in_background(&self, channel: &Channel, mode: Mode) -> Request {
        self.start(channel, mode).in_background(self.buffer.len())
    }
}

/// Which messages a receive or a probe accepts. `None` is a wildcard.
#[derive(Clone, Copy)]
struct Selector {
    source: Option<usize>,
    tag: Option<i32>,
}

impl Selector {
    /// `None` for `MPI_PROC_NULL`.
    #[inline(always)]
    fn new(source: i32, tag: i32, tag_name: &str, comm: &Comm) -> Result<Option<Self>> {
        let tag = match tag {
            0.. => Some(tag),
            abi::MPI_ANY_TAG if !comm.channel.context().spreads_by_tag() => None,
            abi::MPI_ANY_TAG => {
                return Err(error!(Tag, "{tag_name} is MPI_ANY_TAG, but {comm} has mpi_assert_no_any_tag"));
            }
            _ => return Err(bad_tag(tag, tag_name)),
        };
        match source {
            abi::MPI_ANY_SOURCE if !comm.channel.context().spreads_by_source() => {
                Ok(Some(Selector { source: None, tag }))
            }
            abi::MPI_ANY_SOURCE => {
                Err(error!(Rank, "source is MPI_ANY_SOURCE, but {comm} has mpi_assert_no_any_source"))
            }
            _ => Ok(peer(comm, source, "source")?.map(|source| Selector { source: Some(source), tag })),
        }
    }
}

/// What a receive is given.
#[derive(Clone)]
struct Incoming {
    buffer: Buffer,
    selector: Option<Selector>,
}

impl Incoming {
    #[inline(always)]
    fn new(
        buf: Address,
        count: usize,
        datatype: Option<&Arc<Datatype>>,
        source: i32,
        tag: i32,
        comm: &Comm,
    ) -> Result<Self> {
        let selector = Selector::new(source, tag, if buf.name() == "recvbuf" { "recvtag" } else { "tag" }, comm)?;
        Ok(Incoming { buffer: typed(buf, buf.used_count(count, selector.is_some()), datatype)?, selector })
    }

    /// Receives, as the call `name`.
    #[inline(always)]
    fn complete(self, name: &'static str, channel: &Channel, status: Option<&mut MPI_Status>) -> Result<()> {
        let Some(Selector { source, tag }) = self.selector else {
            return deliver(channel.check_not_revoked().map(|()| Status::FROM_NOBODY).into(), status);
        };
        let outcome = channel.receive(self.buffer, source, tag, |request| settle(name, request));
        call::note(move || channel.received(outcome.status));
        deliver(outcome, status)
    }

    #[inline]
    fn start(self, channel: &Channel) -> Request {
        match self.selector {
            Some(Selector { source, tag }) => channel.irecv(self.buffer, source, tag),
            None => channel.receive_from_nobody(),
        }
    }

    #[inline]
    fn start_in_background(self, channel: &Channel) -> Request {
        let bytes = self.buffer.len();
        self.start(channel).in_background(bytes)
    }
}
