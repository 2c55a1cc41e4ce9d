//! The express twins of sends and receives.

use std::ffi::c_void;

use crate::abi::{MPI_Comm, MPI_Datatype, MPI_Request, Word};
use crate::call;
use crate::capi::prelude::*;
use crate::capi::request::fill;
use crate::comm::Comm;
use crate::datatype::{Datatype, Span};
use crate::p2p::Channel;
use crate::request::{Request, Status};
use crate::transport::INLINE;

/// The first try of a send takes only a count that may fit in a cache line.
#[inline(always)]
fn few<const AGAIN: bool>(count: i32) -> Option<i32> {
    (AGAIN || count as u32 <= INLINE as u32).then_some(count)
}

/// The arguments of the express paths: plain bytes, a rank and a tag, none of them wrong or special.
struct Usual {
    buffer: Span,
    peer: usize,
    channel: &'static Channel,
}

impl Usual {
    /// # Safety
    /// As for [`FromC::from_c`].
    #[inline(always)]
    unsafe fn new(
        buf: *const c_void,
        count: i32,
        datatype: MPI_Datatype,
        rank: i32,
        tag: i32,
        comm: MPI_Comm,
    ) -> Option<Self> {
        // SAFETY: the program holds the handle when the call begins.
        let channel = &unsafe { abi::lookup_quickly::<Comm>(comm as Word) }?.channel;
        let peer = rank as u32 as usize;
        if (count | tag) < 0 || peer >= channel.peers().len() {
            return None;
        }
        // SAFETY: the datatype is not used once the call has begun.
        let datatype = unsafe { abi::lookup_quickly::<Datatype>(datatype as Word) }?;
        // SAFETY: the caller's promise.
        let buffer = unsafe { Address::from_c(buf, "buf") }.ok()?.plain(count as u32 as usize, datatype)?;
        Some(Usual { buffer, peer, channel })
    }
}

/// # Safety
/// The arguments are as the standard requires.
#[inline(always)]
pub unsafe fn try_MPI_Send<const AGAIN: bool>(
    buf: *const c_void,
    count: i32,
    datatype: MPI_Datatype,
    dest: i32,
    tag: i32,
    comm: MPI_Comm,
) -> Option<Result<()>> {
    // SAFETY: the caller's promise.
    let Usual { buffer, peer, channel } = unsafe { Usual::new(buf, few::<AGAIN>(count)?, datatype, dest, tag, comm) }?;
    if !AGAIN {
        return channel.send_express(buffer, peer, tag).then_some(Ok(()));
    }
    let Err(request) = channel.send_at_once(buffer, peer, tag)?.finish_simply() else { return Some(Ok(())) };
    Some(call::on("MPI_Send", comm as Word, || request.wait().map(drop)))
}

/// # Safety
/// The arguments are as the standard requires.
#[inline(always)]
pub unsafe fn try_MPI_Isend<const AGAIN: bool>(
    buf: *const c_void,
    count: i32,
    datatype: MPI_Datatype,
    dest: i32,
    tag: i32,
    comm: MPI_Comm,
    request: *mut MPI_Request,
) -> Option<()> {
    // SAFETY: the caller's promise.
    let request = unsafe { request.as_mut() }?;
    // SAFETY: the caller's promise.
    let Usual { buffer, peer, channel } = unsafe { Usual::new(buf, few::<AGAIN>(count)?, datatype, dest, tag, comm) }?;
    let started = if AGAIN {
        channel.send_at_once(buffer, peer, tag)
    } else {
        channel.send_express(buffer, peer, tag).then(Request::done)
    };
    *request = abi::request_handle(started?.into_key().0);
    Some(())
}

/// # Safety
/// The arguments are as the standard requires.
#[inline(always)]
pub unsafe fn try_MPI_Recv<const AGAIN: bool>(
    buf: *mut c_void,
    count: i32,
    datatype: MPI_Datatype,
    source: i32,
    tag: i32,
    comm: MPI_Comm,
    status: *mut MPI_Status,
) -> Option<()> {
    let ignored = status as isize == abi::MPI_STATUS_IGNORE;
    // SAFETY: the caller's promise.
    let status = if ignored { None } else { Some(unsafe { status.as_mut() }?) };
    // SAFETY: the caller's promise.
    let Usual { buffer, peer, channel } = unsafe { Usual::new(buf, count, datatype, source, tag, comm) }?;
    if AGAIN {
        return channel.receive_soon(buffer, peer, Some(tag)).map(|received| fill(status, received));
    }
    channel
        .receive_at_once(buffer, peer, tag)
        .map(|bytes| fill(status, Status { source, tag, bytes, cancelled: false }))
}

/// # Safety
/// The arguments are as the standard requires.
#[inline(always)]
pub unsafe fn try_MPI_Irecv<const AGAIN: bool>(
    buf: *mut c_void,
    count: i32,
    datatype: MPI_Datatype,
    source: i32,
    tag: i32,
    comm: MPI_Comm,
    request: *mut MPI_Request,
) -> Option<()> {
    // SAFETY: the caller's promise.
    let request = unsafe { request.as_mut() }?;
    // SAFETY: the caller's promise.
    let Usual { buffer, peer, channel } = unsafe { Usual::new(buf, count, datatype, source, tag, comm) }?;
    let started = if AGAIN {
        channel.irecv(buffer.into(), Some(peer), Some(tag))
    } else {
        channel.irecv_express(buffer, peer, tag)?
    };
    *request = abi::request_handle(started.into_key().0);
    Some(())
}
