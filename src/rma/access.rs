//! Puts, gets and accumulates: checking them, and choosing their path.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use super::atomic::{self, Update};
use super::epoch::Member;
use super::frames::Action;
use super::remote::{self, Transfer};
use super::shapes::Shape;
use super::state::not_attached;
use super::window::{Flavor, Window};
use crate::base::error::{Error, Result};
use crate::base::settings::{self, SingleCopy};
use crate::datatype::{Buffer, Datatype, Layout};
use crate::error;
use crate::node::RemoteBuffer;
use crate::op::Builtin;
use crate::recovery;
use crate::request::Request;
use crate::sys::cross_memory::Direction;
use crate::worker::pool;

/// Smaller accesses to another node go in a frame, because flushing RDMA can take more packets than that.
const RDMA_FROM: usize = 4 << 10;
/// From this size on, a copy by the kernel is faster than waking a local target's progress thread.
const SINGLE_COPY_FROM: usize = 32 << 10;
/// A direct accumulate releases the gate's lock after so many bytes, so that others get a turn.
const BYTES_PER_TURN: usize = 32 << 10;

/// The target's side of an access, as the program gives it.
#[derive(Clone, Copy)]
pub struct TargetBuffer<'a> {
    pub rank: i32,
    pub displacement: isize,
    pub count: usize,
    pub datatype: &'a Arc<Datatype>,
}

/// Where the bytes of a checked access are.
enum Location {
    /// In memory that this process addresses, which belongs to the rank of this local index.
    Direct(Buffer, usize),
    /// In memory that only this rank addresses, at this offset.
    Remote(usize, isize),
}

/// What an access returns: a [`Request`] for its completion at the origin, or `()` if the call has none.
pub trait Tracking: Sized {
    const WANTED: bool;

    fn of(request: Request) -> Self;

    #[inline(always)]
    fn done() -> Self {
        Self::of(Request::done())
    }
}

impl Tracking for () {
    const WANTED: bool = false;

    #[inline(always)]
    fn of(_: Request) {}
}

impl Tracking for Request {
    const WANTED: bool = true;

    fn of(request: Request) -> Request {
        request.in_background(0)
    }
}

impl Window {
    #[inline]
    pub fn put<T: Tracking>(&self, origin: &Buffer, target: TargetBuffer) -> Result<T> {
        self.access(Action::Put, origin, &Buffer::empty(), target)
    }

    #[inline]
    pub fn get<T: Tracking>(&self, origin: &Buffer, target: TargetBuffer) -> Result<T> {
        self.access(Action::Get, &Buffer::empty(), origin, target)
    }

    /// Gives `result`, if there is one, the target's values from before. `MPI_NO_OP` ignores `origin`.
    #[inline]
    pub fn accumulate<T: Tracking>(
        &self,
        origin: &Buffer,
        result: Option<&Buffer>,
        target: TargetBuffer,
        op: Builtin,
    ) -> Result<T> {
        let Some(element) = target.datatype.basic() else { return self.accumulate_mixed(origin, target) };
        // With no element to combine, any operator will do.
        let update = Update::new(if target.count == 0 { Builtin::Replace } else { op }, element)?;
        match result {
            Some(result) => self.access(Action::GetAccumulate(update), origin, result, target),
            None => self.access(Action::Accumulate(update), origin, &Buffer::empty(), target),
        }
    }

    /// Handles a datatype that mixes predefined types, which is an error unless the access is empty.
    #[cold]
    fn accumulate_mixed<T: Tracking>(&self, origin: &Buffer, target: TargetBuffer) -> Result<T> {
        if target.count > 0 && target.datatype.size() > 0 {
            return Err(error!(Type, "target_datatype mixes several predefined types, but must be made of one"));
        }
        self.put(origin, target)
    }

    /// `values` are the new one and the expected one. They, the result and the target are one integer each.
    pub fn compare_and_swap(&self, values: [&Buffer; 2], result: &Buffer, target: TargetBuffer) -> Result<()> {
        match self.locate(target, &Layout::run(result.len()))? {
            Location::Direct(bytes, index) => {
                self.note_stores();
                let region = &self.state.region;
                let swap = || atomic::try_compare_and_swap(&region.gate(index), &bytes, values, result);
                region.retry_at_gate(pool().peers(), index, swap)
            }
            Location::Remote(rank, offset) => self.reach(rank)?.compare_and_swap(offset, values, result),
        }
    }

    /// Checks and starts any access. An action ignores the buffer that it does not need.
    #[inline(never)]
    fn access<T: Tracking>(
        &self,
        action: Action,
        operand: &Buffer,
        result: &Buffer,
        target: TargetBuffer,
    ) -> Result<T> {
        let layout = match target.datatype.plain_size_of(target.count) {
            Some(size) => Layout::run(size),
            None => target.datatype.check_committed().and_then(|()| target.datatype.layout_of(target.count))?,
        };
        let len = transferred(action, operand.len(), result.len(), layout.size())?;
        if let Action::GetAccumulate(update) = action
            && action.has_operand()
            && operand.len() < len
        {
            return self.accumulate_start(update, operand, result, target);
        }
        if len == 0 {
            self.epochs.access(self.member("target_rank", target.rank)?)?;
            return Ok(T::done());
        }
        self.start_transfer(target, &layout, &Transfer { action, len, operand, result })
    }

    #[inline(always)]
    fn start_transfer<T: Tracking>(&self, target: TargetBuffer, layout: &Layout, transfer: &Transfer) -> Result<T> {
        let (rank, offset) = match self.locate(target, layout)? {
            Location::Remote(rank, offset) => (rank, offset),
            Location::Direct(bytes, index) => {
                self.access_directly(&bytes, index, transfer)?;
                return Ok(T::done());
            }
        };
        let remote = self.reach(rank)?;
        if transfer.len >= RDMA_FROM
            && layout.is_run()
            && let Some(tracking) =
                self.copy_without_frames(rank, offset.wrapping_add(layout.span().start) as usize, transfer)?
        {
            return Ok(tracking);
        }
        Ok(remote.access(offset, layout, transfer, T::WANTED)?.map_or_else(T::done, T::of))
    }

    /// A get-accumulate whose operand is shorter than its target: reads it all, then updates the start and reads that.
    #[cold]
    fn accumulate_start<T: Tracking>(
        &self,
        update: Update,
        operand: &Buffer,
        result: &Buffer,
        target: TargetBuffer,
    ) -> Result<T> {
        let read = self.accumulate(operand, Some(result), target, Builtin::NoOp)?;
        if operand.is_empty() {
            return Ok(read);
        }
        let layout = target.datatype.layout_of(target.count)?;
        self.start_transfer(
            target,
            &layout,
            &Transfer { action: Action::GetAccumulate(update), len: operand.len(), operand, result },
        )
    }

    /// Checks the rank, the epoch and, as far as we can know it, the range.
    #[inline(always)]
    fn locate(&self, target: TargetBuffer, layout: &Layout) -> Result<Location> {
        let member @ Member { rank, index } = self.member("target_rank", target.rank)?;
        self.epochs.access(member)?;
        if self.flavor == Flavor::Dynamic {
            let Some(index) = index.filter(|_| rank == self.rank()) else {
                return Ok(Location::Remote(rank, target.displacement));
            };
            let bytes = self.state.memory.select(target.displacement, layout.clone());
            return Ok(Location::Direct(
                bytes.ok_or_else(|| not_attached("this process", target.displacement))?,
                index,
            ));
        }
        let span = layout.span();
        let offset_in = |shape: Shape| target.displacement as i128 * shape.unit as i128;
        let lies_in = |shape: Shape| {
            offset_in(shape) + span.start as i128 >= 0 && offset_in(shape) + span.end as i128 <= shape.size as i128
        };
        let shape = self.shape(member, lies_in)?;
        let offset = offset_in(shape);
        let (start, end) = (offset + span.start as i128, offset + span.end as i128);
        let outside = || outside(target, start, end, shape.size);
        let offset = isize::try_from(offset).ok().filter(|_| lies_in(shape)).ok_or_else(outside)?;
        // SAFETY: the callers, all in this file, finish a direct access before their borrow of the window ends.
        match index.and_then(|index| Some((unsafe { self.locals[index].view() }?, index))) {
            Some((memory, index)) => {
                Ok(Location::Direct(memory.select(offset, layout.clone()).ok_or_else(outside)?, index))
            }
            None => Ok(Location::Remote(rank, offset)),
        }
    }

    #[inline(never)]
    fn access_directly(&self, bytes: &Buffer, index: usize, transfer: &Transfer) -> Result<()> {
        let Transfer { action, len, operand, result } = *transfer;
        self.note_stores();
        match action {
            Action::Accumulate(update) | Action::GetAccumulate(update) => {
                let (region, unit) = (&self.state.region, update.unit());
                let turn = if len <= BYTES_PER_TURN { len } else { BYTES_PER_TURN - BYTES_PER_TURN % unit };
                let mut offset = 0;
                while offset < len {
                    let part = |buffer: &Buffer| buffer.slice(offset, turn.min(len - offset));
                    let operand = if action.has_operand() { part(operand) } else { Buffer::empty() };
                    let (bytes, result) = (part(bytes), action.is_answered().then(|| part(result)));
                    let apply = || update.try_apply(&region.gate(index), &bytes, &operand, result.as_ref());
                    region.retry_at_gate(pool().peers(), index, apply)?;
                    offset += turn;
                }
            }
            Action::Put => bytes.copy_as_chosen(operand, &self.stores),
            _ => result.copy_from(bytes),
        }
        Ok(())
    }

    /// Makes a contiguous put or get by RDMA or by a single copy. `None` if frames are faster, or the only way.
    #[inline(never)]
    fn copy_without_frames<T: Tracking>(&self, rank: usize, offset: usize, transfer: &Transfer) -> Result<Option<T>> {
        let remote = self.remote(rank);
        if !matches!(transfer.action, Action::Put | Action::Get)
            || transfer.local().contiguous().is_none()
            || remote.dynamic
        {
            return Ok(None);
        }
        if let Some(index) = self.local_index(rank) {
            // The id of a process that has died may be another's by now.
            pool().peers().health(remote.peer)?;
            return Ok(self.single_copy(index, offset, transfer).then(T::done));
        }
        let Some(memory) = remote.rdma_memory()? else { return Ok(None) };
        Ok(Some(remote.start_rdma(memory, offset, transfer, T::WANTED)?.map_or_else(T::done, T::of)))
    }

    /// Has the kernel make a put or a get to the rank of local index `index`, if that pays. Returns whether it did.
    fn single_copy(&self, index: usize, offset: usize, transfer: &Transfer) -> bool {
        let (node, peer) = (pool().node(), self.remote(self.locals[index].rank).peer);
        let Some(owner) = self.state.region.member(index).filter(|_| transfer.len >= SINGLE_COPY_FROM) else {
            return false;
        };
        let direction = if transfer.action == Action::Put { Direction::Write } else { Direction::Read };
        // Frames are faster while a local target polls on a core of its own, because both sides then copy at once.
        let always =
            || node.cores.oversubscribed() || settings::get().is_ok_and(|all| all.single_copy == SingleCopy::Always);
        let start = self.state.region.block(index).address.load(Relaxed);
        // SAFETY: the target has published its window's address, and the caller has checked the access against its
        // size. The target keeps that memory until `MPI_Win_free`, which waits for this process unless failures are tolerated.
        let target = unsafe { RemoteBuffer::new(owner.clone(), start.wrapping_add(offset as u64)) };
        owner.allows_single_copy()
            && !recovery::tolerates_failures()
            && (always() || !remote::is_polling(peer))
            && target.copy(direction, transfer.local(), 0..transfer.len)
    }
}

/// How many bytes an access moves, given the bytes of its buffers. As with a message, the receiving side may have more.
#[inline]
fn transferred(action: Action, operand: usize, result: usize, target: usize) -> Result<usize> {
    if action.has_operand() && operand > target {
        return Err(error!(
            Truncate,
            "the origin has {operand} bytes, but target_count and target_datatype give {target}"
        ));
    }
    if action.is_answered() && target > result {
        return Err(error!(
            Truncate,
            "target_count and target_datatype give {target} bytes, but there is room for {result}"
        ));
    }
    Ok(if action.is_answered() { target } else { operand })
}

#[cold]
fn outside(TargetBuffer { rank, displacement, .. }: TargetBuffer, start: i128, end: i128, size: usize) -> Error {
    error!(
        RmaRange,
        "target_disp is {displacement}, so the access covers bytes {start} to {}, but the window of rank {rank} has {size}",
        end - 1
    )
}
