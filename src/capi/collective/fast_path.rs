//! The fast paths of the blocking collectives that programs call most, on plain bytes.

use std::ffi::c_void;
use std::mem::ManuallyDrop;

use super::staging::overlap;
use crate::abi::{MPI_Comm, MPI_Datatype, MPI_Op, Word};
use crate::capi::prelude::*;
use crate::coll::{Blocks, Collective, IN_FLAG, Kind, Operands};
use crate::comm::Comm;
use crate::datatype::{Datatype, Span};
use crate::op::Op;

/// A buffer, its count and its datatype.
type Block = (*const c_void, i32, MPI_Datatype);

/// A communicator, which is pinned because the call may wait, with its handle.
struct PinnedComm(Pinned<Comm>, Word);

impl PinnedComm {
    #[inline(always)]
    fn new(comm: MPI_Comm) -> Option<PinnedComm> {
        lifetime::is_running().then_some(PinnedComm(abi::lookup(comm as Word)?, comm as Word))
    }

    #[inline(always)]
    fn root(&self, root: i32) -> Option<usize> {
        Some(root as u32 as usize).filter(|&root| root < self.0.peers().len())
    }

    #[inline(always)]
    fn run(&self, kind: Kind, describe: impl Fn() -> Collective + Copy) -> Option<Result<()>> {
        // It has nothing to drop.
        self.0.existing_team()?.try_run(
            kind,
            #[inline(always)]
            move || ManuallyDrop::new(describe()),
            self.1,
        )
    }

    /// # Safety
    /// As for [`FromC::from_c`].
    #[inline(always)]
    unsafe fn reduce(
        &self,
        kind: Kind,
        (sendbuf, recvbuf): (*const c_void, *mut c_void),
        (count, datatype): (i32, MPI_Datatype),
        op: MPI_Op,
        root: Option<usize>,
    ) -> Option<Result<()>> {
        // SAFETY: neither object is used once the call has begun.
        let (op, element) =
            unsafe { (abi::lookup_quickly::<Op>(op as Word)?, abi::lookup_quickly::<Datatype>(datatype as Word)?) };
        let op = op.as_builtin().filter(|op| !op.is_only_for_accumulates())?;
        let reducer = ManuallyDrop::new(op.try_on(element.as_named()?)?);
        let receives = root.is_none_or(|root| root == self.0.rank());
        let in_place = receives && sendbuf as isize == abi::MPI_IN_PLACE;
        // SAFETY: the caller's promise.
        let send = unsafe { plain((if in_place { recvbuf.cast_const() } else { sendbuf }, count, datatype), 1) }?;
        if sendbuf == recvbuf {
            return None;
        }
        // SAFETY: the caller's promise.
        let recvbuf = unsafe { Address::from_c(recvbuf, "recvbuf") }.ok()?;
        let (receive, reducer) = (if receives { recvbuf.span(send.size())? } else { Span::EMPTY }, &*reducer);
        if !in_place && overlap(&send.into(), &receive.into()) {
            return None;
        }
        let describe = move || {
            let data =
                Operands { send: send.into(), receive: receive.into(), reducer: reducer.clone(), builtin: Some(op) };
            match kind {
                Kind::Scan => Collective::Scan { data, inclusive: true },
                _ => Collective::Reduce { data, root },
            }
        };
        #[expect(
            clippy::if_same_then_else,
            reason = "the first copy is compiled for one step with its data in the flags"
        )]
        if send.size() <= IN_FLAG { self.run(kind, describe) } else { self.run(kind, describe) }
    }

    /// This rank's `own` block, and apart from it one that is as long for each rank. With a `root`, only it has those.
    ///
    /// # Safety
    /// As for [`FromC::from_c`].
    #[inline(always)]
    unsafe fn blocks(&self, own: Block, each: Block, root: Option<usize>) -> Option<(Span, Span)> {
        // SAFETY: the caller's promise.
        let (own, ranks) = (unsafe { plain(own, 1) }?, self.0.peers().len());
        if root.is_some_and(|root| root != self.0.rank()) {
            return Some((own, Span::EMPTY));
        }
        // SAFETY: the caller's promise.
        let whole = unsafe { plain(each, ranks) }?;
        (Some(whole.size()) == own.size().checked_mul(ranks) && !overlap(&own.into(), &whole.into()))
            .then_some((own, whole))
    }
}

#[inline(always)]
fn even(whole: Span, each: usize) -> Blocks {
    Blocks::Even { whole: whole.into(), each }
}

/// So many such `blocks`, back to back.
///
/// # Safety
/// As for [`FromC::from_c`].
#[inline(always)]
unsafe fn plain((buffer, count, datatype): Block, blocks: usize) -> Option<Span> {
    // Larger counts could overflow with the datatype's size.
    let count = usize::try_from(count.checked_mul(blocks as i32)?).ok()?;
    // SAFETY: the caller's promise.
    let address = unsafe { Address::from_c(buffer, "buffer") }.ok()?;
    // SAFETY: the datatype is not used once the call has begun.
    address.plain(count, unsafe { abi::lookup_quickly::<Datatype>(datatype as Word) }?)
}

#[inline(always)]
pub fn try_MPI_Barrier(comm: MPI_Comm) -> Option<Result<()>> {
    PinnedComm::new(comm)?.run(Kind::Barrier, || Collective::Barrier)
}

/// # Safety
/// The arguments are as the standard requires.
#[inline(always)]
pub unsafe fn try_MPI_Bcast(
    buffer: *mut c_void,
    count: i32,
    datatype: MPI_Datatype,
    root: i32,
    comm: MPI_Comm,
) -> Option<Result<()>> {
    // SAFETY: the caller's promise.
    let (comm, data) = (PinnedComm::new(comm)?, unsafe { plain((buffer, count, datatype), 1) }?);
    let root = comm.root(root)?;
    comm.run(Kind::Bcast, move || Collective::Bcast { data: data.into(), root })
}

/// # Safety
/// The arguments are as the standard requires.
#[inline(always)]
pub unsafe fn try_MPI_Reduce(
    sendbuf: *const c_void,
    recvbuf: *mut c_void,
    count: i32,
    datatype: MPI_Datatype,
    op: MPI_Op,
    root: i32,
    comm: MPI_Comm,
) -> Option<Result<()>> {
    let comm = PinnedComm::new(comm)?;
    // SAFETY: the caller's promise.
    unsafe { comm.reduce(Kind::Reduce, (sendbuf, recvbuf), (count, datatype), op, Some(comm.root(root)?)) }
}

/// # Safety
/// The arguments are as the standard requires.
#[inline(always)]
pub unsafe fn try_MPI_Allreduce(
    sendbuf: *const c_void,
    recvbuf: *mut c_void,
    count: i32,
    datatype: MPI_Datatype,
    op: MPI_Op,
    comm: MPI_Comm,
) -> Option<Result<()>> {
    let comm = PinnedComm::new(comm)?;
    // SAFETY: the caller's promise.
    unsafe { comm.reduce(Kind::Allreduce, (sendbuf, recvbuf), (count, datatype), op, None) }
}

/// # Safety
/// The arguments are as the standard requires.
#[inline(always)]
pub unsafe fn try_MPI_Scan(
    sendbuf: *const c_void,
    recvbuf: *mut c_void,
    count: i32,
    datatype: MPI_Datatype,
    op: MPI_Op,
    comm: MPI_Comm,
) -> Option<Result<()>> {
    let comm = PinnedComm::new(comm)?;
    // SAFETY: the caller's promise.
    unsafe { comm.reduce(Kind::Scan, (sendbuf, recvbuf), (count, datatype), op, None) }
}

/// # Safety
/// The arguments are as the standard requires.
#[inline(always)]
pub unsafe fn try_MPI_Gather(
    sendbuf: *const c_void,
    sendcount: i32,
    sendtype: MPI_Datatype,
    recvbuf: *mut c_void,
    recvcount: i32,
    recvtype: MPI_Datatype,
    root: i32,
    comm: MPI_Comm,
) -> Option<Result<()>> {
    let comm = PinnedComm::new(comm)?;
    let root = comm.root(root)?;
    // SAFETY: the caller's promise.
    let (own, whole) =
        unsafe { comm.blocks((sendbuf, sendcount, sendtype), (recvbuf, recvcount, recvtype), Some(root)) }?;
    comm.run(Kind::Gather, move || Collective::Gather { send: own.into(), receive: even(whole, own.size()), root })
}

/// # Safety
/// The arguments are as the standard requires.
#[inline(always)]
pub unsafe fn try_MPI_Scatter(
    sendbuf: *const c_void,
    sendcount: i32,
    sendtype: MPI_Datatype,
    recvbuf: *mut c_void,
    recvcount: i32,
    recvtype: MPI_Datatype,
    root: i32,
    comm: MPI_Comm,
) -> Option<Result<()>> {
    let comm = PinnedComm::new(comm)?;
    let root = comm.root(root)?;
    // SAFETY: the caller's promise.
    let (own, whole) =
        unsafe { comm.blocks((recvbuf, recvcount, recvtype), (sendbuf, sendcount, sendtype), Some(root)) }?;
    comm.run(Kind::Scatter, move || Collective::Scatter { send: even(whole, own.size()), receive: own.into(), root })
}

/// # Safety
/// The arguments are as the standard requires.
#[inline(always)]
pub unsafe fn try_MPI_Allgather(
    sendbuf: *const c_void,
    sendcount: i32,
    sendtype: MPI_Datatype,
    recvbuf: *mut c_void,
    recvcount: i32,
    recvtype: MPI_Datatype,
    comm: MPI_Comm,
) -> Option<Result<()>> {
    let comm = PinnedComm::new(comm)?;
    // SAFETY: the caller's promise.
    let (own, whole) = unsafe { comm.blocks((sendbuf, sendcount, sendtype), (recvbuf, recvcount, recvtype), None) }?;
    comm.run(Kind::Allgather, move || Collective::Allgather { send: own.into(), receive: even(whole, own.size()) })
}

/// # Safety
/// The arguments are as the standard requires.
#[inline(always)]
pub unsafe fn try_MPI_Alltoall(
    sendbuf: *const c_void,
    sendcount: i32,
    sendtype: MPI_Datatype,
    recvbuf: *mut c_void,
    recvcount: i32,
    recvtype: MPI_Datatype,
    comm: MPI_Comm,
) -> Option<Result<()>> {
    let comm = PinnedComm::new(comm)?;
    let ranks = comm.0.peers().len();
    // SAFETY: the caller's promise.
    let (from, to) =
        unsafe { (plain((sendbuf, sendcount, sendtype), ranks)?, plain((recvbuf, recvcount, recvtype), ranks)?) };
    if from.size() != to.size() || overlap(&from.into(), &to.into()) {
        return None;
    }
    let each = to.size().checked_div(ranks)?;
    comm.run(Kind::Alltoall, move || Collective::Alltoall { send: Some(even(from, each)), receive: even(to, each) })
}
