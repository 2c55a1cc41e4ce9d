//! The fast paths of the blocking collectives that programs call most, on plain bytes.

use std::ffi::c_void;
use std::mem::ManuallyDrop;

use crate::abi::{MPI_Comm, MPI_Datatype, MPI_Op, Word};
use crate::capi::prelude::*;
use crate::coll::{Collective, IN_FLAG, Kind, Operands};
use crate::comm::Comm;
use crate::datatype::{Datatype, Span};
use crate::op::Op;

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
        let from = if receives && sendbuf as isize == abi::MPI_IN_PLACE { recvbuf.cast_const() } else { sendbuf };
        // SAFETY: the caller's promise.
        let send = unsafe { plain(from, count, datatype) }.filter(|_| sendbuf != recvbuf)?;
        // SAFETY: the caller's promise.
        let recvbuf = unsafe { Address::from_c(recvbuf, "recvbuf") }.ok()?;
        let (receive, reducer) = (if receives { recvbuf.span(send.size())? } else { Span::EMPTY }, &*reducer);
        let describe = move || {
            let data =
                Operands { send: send.into(), receive: receive.into(), reducer: reducer.clone(), builtin: Some(op) };
            Collective::Reduce { data, root }
        };
        #[expect(
            clippy::if_same_then_else,
            reason = "the first copy is compiled for one step with its data in the flags"
        )]
        if send.size() <= IN_FLAG { self.run(kind, describe) } else { self.run(kind, describe) }
    }
}

/// # Safety
/// As for [`FromC::from_c`].
#[inline(always)]
unsafe fn plain(buffer: *const c_void, count: i32, datatype: MPI_Datatype) -> Option<Span> {
    // SAFETY: the caller's promise.
    let address = unsafe { Address::from_c(buffer, "buffer") }.ok()?;
    // SAFETY: the datatype is not used once the call has begun.
    address.plain(usize::try_from(count).ok()?, unsafe { abi::lookup_quickly::<Datatype>(datatype as Word) }?)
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
    let (comm, data) = (PinnedComm::new(comm)?, unsafe { plain(buffer, count, datatype) }?);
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
