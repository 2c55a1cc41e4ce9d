//! The fast paths of the accesses. The first try is for memory that this process addresses, and the second (`AGAIN`)
//! sends one frame to a local peer.

use std::ffi::c_void;

use super::access::is_comparable;
use crate::abi::{MPI_Datatype, MPI_Op, MPI_Win, Word};
use crate::capi::prelude::*;
use crate::datatype::{Datatype, Span};
use crate::op::{Builtin, Op};
use crate::rma::{Action, TargetAddress, Update, Window};

/// Arguments that suit a fast path: the same contiguous elements on both sides, and handles that are found at once.
struct PlainAccess {
    window: &'static Window,
    datatype: &'static Datatype,
    count: usize,
    len: usize,
}

#[inline(always)]
fn builtin(op: MPI_Op) -> Option<Builtin> {
    // SAFETY: the operator is not used once the call has begun.
    unsafe { abi::lookup_quickly::<Op>(op as Word) }?.as_builtin()
}

impl PlainAccess {
    #[inline(always)]
    fn new(origin: (i32, MPI_Datatype), target: (i32, MPI_Datatype), win: MPI_Win) -> Option<Self> {
        let count = usize::try_from(origin.0).ok().filter(|_| origin == target)?;
        // SAFETY: the program holds the handles when the call begins, and these calls wait for no other.
        let (window, datatype) = unsafe {
            (abi::lookup_quickly::<Window>(win as Word)?, abi::lookup_quickly::<Datatype>(origin.1 as Word)?)
        };
        Some(PlainAccess { window, datatype, count, len: datatype.plain_size_of(count)? })
    }

    /// # Safety
    /// As for [`FromC::from_c`].
    #[inline(always)]
    unsafe fn span(&self, address: *const c_void) -> Option<Span> {
        // SAFETY: the caller's promise.
        let address = unsafe { Address::from_c(address, "origin_addr") }.ok()?;
        address.span(self.len)
    }

    #[inline(always)]
    fn accumulate(&self, origin: Span, result: Option<Span>, address: TargetAddress, op: MPI_Op) -> Option<()> {
        self.window.addresses(address.0).then_some(())?;
        let op = builtin(op)?;
        if self.count != 1 || op == Builtin::NoOp && result.is_none() {
            return None;
        }
        self.window.try_accumulate((origin, result), address, op, self.datatype.as_named()?)
    }

    #[inline(always)]
    fn update(&self, op: MPI_Op) -> Option<Update> {
        let (op, element) = (builtin(op)?, self.datatype.as_named()?);
        Update::new(op, element).ok().filter(|_| op != Builtin::NoOp)
    }
}

/// # Safety
/// The arguments are as the standard requires.
#[inline(always)]
pub unsafe fn try_MPI_Put<const AGAIN: bool>(
    origin_addr: *const c_void,
    origin_count: i32,
    origin_datatype: MPI_Datatype,
    target_rank: i32,
    target_disp: isize,
    target_count: i32,
    target_datatype: MPI_Datatype,
    win: MPI_Win,
) -> Option<()> {
    let access = PlainAccess::new((origin_count, origin_datatype), (target_count, target_datatype), win)?;
    // SAFETY: the caller's promise.
    let (origin, address) = (unsafe { access.span(origin_addr) }?, (target_rank, target_disp));
    if AGAIN {
        access.window.try_send(Action::Put, origin, origin, address)
    } else {
        access.window.try_put(origin, address)
    }
}

/// # Safety
/// The arguments are as the standard requires.
#[inline(always)]
pub unsafe fn try_MPI_Get<const AGAIN: bool>(
    origin_addr: *mut c_void,
    origin_count: i32,
    origin_datatype: MPI_Datatype,
    target_rank: i32,
    target_disp: isize,
    target_count: i32,
    target_datatype: MPI_Datatype,
    win: MPI_Win,
) -> Option<()> {
    let access = PlainAccess::new((origin_count, origin_datatype), (target_count, target_datatype), win)?;
    // SAFETY: the caller's promise.
    let (origin, address) = (unsafe { access.span(origin_addr) }?, (target_rank, target_disp));
    if AGAIN {
        access.window.try_send(Action::Get, origin, origin, address)
    } else {
        access.window.try_get(origin, address)
    }
}

/// # Safety
/// The arguments are as the standard requires.
#[inline(always)]
pub unsafe fn try_MPI_Accumulate<const AGAIN: bool>(
    origin_addr: *const c_void,
    origin_count: i32,
    origin_datatype: MPI_Datatype,
    target_rank: i32,
    target_disp: isize,
    target_count: i32,
    target_datatype: MPI_Datatype,
    op: MPI_Op,
    win: MPI_Win,
) -> Option<()> {
    let access = PlainAccess::new((origin_count, origin_datatype), (target_count, target_datatype), win)?;
    // SAFETY: the caller's promise.
    let (origin, address) = (unsafe { access.span(origin_addr) }?, (target_rank, target_disp));
    if AGAIN {
        access.window.try_send(Action::Accumulate(access.update(op)?), origin, origin, address)
    } else {
        access.accumulate(origin, None, address, op)
    }
}

/// # Safety
/// The arguments are as the standard requires.
#[inline(always)]
pub unsafe fn try_MPI_Fetch_and_op<const AGAIN: bool>(
    origin_addr: *const c_void,
    result_addr: *mut c_void,
    datatype: MPI_Datatype,
    target_rank: i32,
    target_disp: isize,
    op: MPI_Op,
    win: MPI_Win,
) -> Option<()> {
    let access = PlainAccess::new((1, datatype), (1, datatype), win)?;
    // SAFETY: the caller's promise.
    let (origin, result) = unsafe { (access.span(origin_addr)?, access.span(result_addr)?) };
    let address = (target_rank, target_disp);
    if AGAIN {
        access.window.try_send(Action::GetAccumulate(access.update(op)?), origin, result, address)
    } else {
        access.accumulate(origin, Some(result), address, op)
    }
}

/// # Safety
/// The arguments are as the standard requires.
#[inline(always)]
pub unsafe fn try_MPI_Compare_and_swap(
    origin_addr: *const c_void,
    compare_addr: *const c_void,
    result_addr: *mut c_void,
    datatype: MPI_Datatype,
    target_rank: i32,
    target_disp: isize,
    win: MPI_Win,
) -> Option<()> {
    let access = PlainAccess::new((1, datatype), (1, datatype), win)?;
    access.datatype.as_named().filter(|&element| is_comparable(element))?;
    // SAFETY: the caller's promise.
    let spans = unsafe { [access.span(origin_addr)?, access.span(compare_addr)?, access.span(result_addr)?] };
    access.window.try_compare_and_swap(spans, (target_rank, target_disp))
}

#[inline(always)]
pub fn try_MPI_Win_flush(rank: i32, win: MPI_Win) -> Option<()> {
    // SAFETY: the program holds the handle when the call begins, and this does not wait.
    unsafe { abi::lookup_quickly::<Window>(win as Word) }?.try_flush(rank)
}

#[inline(always)]
pub fn try_MPI_Win_flush_local(rank: i32, win: MPI_Win) -> Option<()> {
    try_MPI_Win_flush(rank, win)
}
