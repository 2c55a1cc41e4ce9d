//! The fast paths of sends and receives: plain arguments, and then the first case of the engine's operation.

use std::ffi::c_void;

use crate::abi::{MPI_Comm, MPI_Datatype, MPI_Request, Word};
use crate::base::events::Event;
use crate::capi::prelude::*;
use crate::capi::request::fill;
use crate::comm::Comm;
use crate::datatype::{Datatype, Span};
use crate::p2p::Channel;
use crate::request::{Request, Status};

/// Plain bytes and a communicator, found with no call and no pin.
///
/// # Safety
/// As for [`FromC::from_c`]. The caller neither waits nor runs the program's code while it uses the result.
#[inline(always)]
unsafe fn plain<'a>(
    (buf, count, datatype): (*const c_void, i32, MPI_Datatype),
    tag: i32,
    comm: MPI_Comm,
) -> Option<(Span, &'a Channel)> {
    if (count | tag) < 0 {
        std::hint::cold_path();
        return None;
    }
    // SAFETY: the caller's promise, and the program holds the handles when the call begins.
    unsafe {
        let (comm, datatype) =
            (abi::lookup_quickly::<Comm>(comm as Word)?, abi::lookup_quickly::<Datatype>(datatype as Word)?);
        Some((Address::from_c(buf, "buf").ok()?.plain(count as u32 as usize, datatype)?, &comm.channel))
    }
}

/// # Safety
/// The arguments are as the standard requires.
#[inline(always)]
pub unsafe fn try_MPI_Send(
    buf: *const c_void,
    count: i32,
    datatype: MPI_Datatype,
    dest: i32,
    tag: i32,
    comm: MPI_Comm,
) -> Option<()> {
    // SAFETY: the caller's promise.
    let (data, channel) = unsafe { plain((buf, count, datatype), tag, comm) }?;
    channel.try_send(data, dest as u32 as usize, tag)
}

/// # Safety
/// The arguments are as the standard requires.
#[inline(always)]
pub unsafe fn try_MPI_Isend(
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
    unsafe { try_MPI_Send(buf, count, datatype, dest, tag, comm) }?;
    *request = abi::request_handle(Request::done().into_key().0);
    Some(())
}

/// # Safety
/// The arguments are as the standard requires.
#[inline(always)]
pub unsafe fn try_MPI_Recv(
    buf: *mut c_void,
    count: i32,
    datatype: MPI_Datatype,
    source: i32,
    tag: i32,
    comm: MPI_Comm,
    status: *mut MPI_Status,
) -> Option<()> {
    // SAFETY: the caller's promise.
    unsafe { receive((buf, count, datatype), source, tag, comm, status) }.map(drop)
}

/// # Safety
/// The arguments are as the standard requires.
#[inline(always)]
unsafe fn receive<'a>(
    data: (*const c_void, i32, MPI_Datatype),
    source: i32,
    tag: i32,
    comm: MPI_Comm,
    status: *mut MPI_Status,
) -> Option<(Status, &'a Channel)> {
    // SAFETY: the caller's promise.
    let (into, channel) = unsafe { plain(data, tag, comm) }?;
    let received =
        Status { source, tag, bytes: channel.try_receive(into, source as u32 as usize, tag)?, cancelled: false };
    if status as isize != abi::MPI_STATUS_IGNORE {
        // SAFETY: the caller's promise. A null pointer is taken to mean the same.
        fill(unsafe { status.as_mut() }, received);
    }
    Some((received, channel))
}

/// # Safety
/// The arguments are as the standard requires.
#[inline(always)]
pub unsafe fn try_MPI_Irecv(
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
    let (into, channel) = unsafe { plain((buf, count, datatype), tag, comm) }?;
    *request = abi::request_handle(channel.try_post(into, source as u32 as usize, tag)?.into_key().0);
    Some(())
}

/// # Safety
/// The arguments are as the standard requires.
#[inline(always)]
pub unsafe fn observed_MPI_Send(
    buf: *const c_void,
    count: i32,
    datatype: MPI_Datatype,
    dest: i32,
    tag: i32,
    comm: MPI_Comm,
) -> Option<Event> {
    // SAFETY: the caller's promise.
    let ((data, channel), dest) = (unsafe { plain((buf, count, datatype), tag, comm) }?, dest as u32 as usize);
    channel.try_send(data, dest, tag).map(|()| channel.sent(dest, tag, data.size()))
}

/// # Safety
/// The arguments are as the standard requires.
#[inline(always)]
pub unsafe fn observed_MPI_Isend(
    buf: *const c_void,
    count: i32,
    datatype: MPI_Datatype,
    dest: i32,
    tag: i32,
    comm: MPI_Comm,
    request: *mut MPI_Request,
) -> Option<Event> {
    // SAFETY: the caller's promise.
    let (request, event) = unsafe { (request.as_mut()?, observed_MPI_Send(buf, count, datatype, dest, tag, comm)?) };
    *request = abi::request_handle(Request::done().into_key().0);
    Some(event)
}

/// # Safety
/// The arguments are as the standard requires.
#[inline(always)]
pub unsafe fn observed_MPI_Recv(
    buf: *mut c_void,
    count: i32,
    datatype: MPI_Datatype,
    source: i32,
    tag: i32,
    comm: MPI_Comm,
    status: *mut MPI_Status,
) -> Option<Event> {
    // SAFETY: the caller's promise.
    unsafe { receive((buf, count, datatype), source, tag, comm, status) }
        .map(|(status, channel)| channel.received(status))
}
