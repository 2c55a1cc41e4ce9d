//! Puts, gets and accumulates: checking them, and choosing their path.
//!
//! Each starts with the case that has to be fastest: contiguous bytes that this process can address, in an open epoch.
//! Its budget is a bounds check and the copy or the atomic: no lock, no allocation, no system call.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use super::atomic::{self, Integer, Update};
use super::frames::Action;
use super::memory::within;
use super::remote::{self, Transfer};
use super::site::not_attached;
use super::window::{Flavor, Window};
use crate::datatype::{Buffer, Datatype, Layout};
use crate::error;
use crate::error::{Error, Result};
use crate::op::Builtin;
use crate::request::Request;
use crate::settings::{self, SingleCopy};
use crate::sys::cross_memory::Direction;
use crate::transport::shm;
use crate::worker::pool;

/// Below this size a frame is faster than UCX's RMA over TCP, whose flush takes more packets.
const WHOLE_FROM: usize = 4 << 10;
/// From this size on, the kernel copies to or from a neighbour sooner than its helper thread would wake up.
const SINGLE_COPY_FROM: usize = 32 << 10;

/// The target's side of an access, as the program gives it.
#[derive(Clone, Copy)]
pub struct Target<'a> {
    pub rank: i32,
    pub displacement: isize,
    pub count: usize,
    pub datatype: &'a Arc<Datatype>,
}

/// Where the bytes of a checked access are.
enum Location {
    /// In memory that we can address, behind the gate of this seat.
    Here(Buffer, usize),
    /// With this rank, around this offset.
    There(usize, isize),
}

/// What an access makes of the request for its completion at the origin, which most calls do not want.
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
        request
    }
}

impl Window {
    /// The `len` bytes of `target` and its seat, if that is the fast case.
    #[inline(always)]
    fn at_hand(&self, target: Target, len: usize) -> Option<(Buffer, usize)> {
        let (rank, datatype) = (target.rank as usize, target.datatype);
        let (place, neighbour) = self.neighbour_in_line(rank)?;
        let simple = datatype.is_committed_and_dense() && datatype.size().checked_mul(target.count)? == len;
        let offset = target.displacement.checked_mul(neighbour.unit as isize)?.checked_add(datatype.true_lb())?;
        (simple && self.epochs.is_open(rank)).then_some(())?;
        Some((within(neighbour.memory.as_ref()?, offset, len)?, place))
    }

    #[inline(always)]
    pub fn put<T: Tracking>(&self, origin: &Buffer, target: Target) -> Result<T> {
        match self.at_hand(target, origin.len()) {
            Some((bytes, _)) => bytes.copy_from(origin),
            None => return self.access(Action::Put, origin, &Buffer::empty(), target),
        }
        Ok(T::done())
    }

    #[inline(always)]
    pub fn get<T: Tracking>(&self, origin: &Buffer, target: Target) -> Result<T> {
        match self.at_hand(target, origin.len()) {
            Some((bytes, _)) => origin.copy_from(&bytes),
            None => return self.access(Action::Get, &Buffer::empty(), origin, target),
        }
        Ok(T::done())
    }

    /// Gives `result`, if there is one, the target's values from before. `MPI_NO_OP` ignores `origin`.
    #[inline(always)]
    pub fn accumulate<T: Tracking>(
        &self,
        origin: &Buffer,
        result: Option<&Buffer>,
        target: Target,
        op: Builtin,
    ) -> Result<T> {
        let Some(element) = target.datatype.basic() else { return self.accumulate_mixed(origin, target) };
        let (update, len) = (Update::new(op, element)?, result.unwrap_or(origin).len());
        match (self.at_hand(target, len).filter(|_| origin.len() == len || op == Builtin::NoOp), result) {
            (Some((bytes, place)), _) => update.apply(&self.site.commons.entrance(place), &bytes, origin, result),
            (None, Some(result)) => return self.access(Action::GetAccumulate(update), origin, result, target),
            (None, None) => return self.access(Action::Accumulate(update), origin, &Buffer::empty(), target),
        }
        Ok(T::done())
    }

    /// A datatype that is not made of one predefined type will do only for an accumulate of nothing.
    #[cold]
    fn accumulate_mixed<T: Tracking>(&self, origin: &Buffer, target: Target) -> Result<T> {
        if target.count > 0 && target.datatype.size() > 0 {
            return Err(error!(Type, "target_datatype mixes several predefined types, but must be made of one"));
        }
        self.put(origin, target)
    }

    /// The buffers and the target are one integer each.
    #[inline]
    pub fn compare_and_swap(&self, new: &Buffer, expected: &Buffer, result: &Buffer, target: Target) -> Result<()> {
        let (len, mut integers) = (result.len(), [Integer::default(); 2]);
        new.read(0, &mut integers[0][..len]);
        expected.read(0, &mut integers[1][..len]);
        let location = match self.at_hand(target, len) {
            Some((bytes, place)) => Location::Here(bytes, place),
            None => self.locate(target, &Layout::run(len))?,
        };
        match location {
            Location::Here(bytes, place) => {
                let old =
                    atomic::compare_and_swap(&self.site.commons.entrance(place), &bytes, &integers[0], &integers[1]);
                result.write(0, &old[..len]);
            }
            Location::There(rank, offset) => self.remote(rank).compare_and_swap(offset, &integers, result),
        }
        Ok(())
    }

    /// Any access. An action ignores the buffer that it has no use for.
    #[inline(never)]
    fn access<T: Tracking>(&self, action: Action, operand: &Buffer, result: &Buffer, target: Target) -> Result<T> {
        target.datatype.check_committed()?;
        let layout = target.datatype.layout_of(target.count)?;
        let len = transferred(action, operand.len(), result.len(), layout.size())?;
        if let Action::GetAccumulate(update) = action
            && action.has_operand()
            && operand.len() < len
        {
            return self.accumulate_start(update, operand, result, target);
        }
        if len == 0 {
            self.epochs.access(self.check_rank("target_rank", target.rank)?)?;
            return Ok(T::done());
        }
        self.carry_out(target, &layout, &Transfer { action, len, operand, result })
    }

    #[inline]
    fn carry_out<T: Tracking>(&self, target: Target, layout: &Layout, transfer: &Transfer) -> Result<T> {
        let Transfer { action, len, .. } = *transfer;
        let (rank, offset) = match self.locate(target, layout)? {
            Location::There(rank, offset) => (rank, offset),
            Location::Here(bytes, place) => {
                self.access_here(&bytes, place, transfer);
                return Ok(T::done());
            }
        };
        if len >= WHOLE_FROM
            && layout.is_run()
            && let Some(tracking) = self.copy_whole(rank, offset.wrapping_add(layout.span().start) as usize, transfer)
        {
            return Ok(tracking);
        }
        let (request, promise) = (T::WANTED && action.is_answered()).then(Request::promise).unzip();
        self.remote(rank).access(offset, layout, transfer, promise);
        Ok(request.map_or_else(T::done, T::of))
    }

    /// A get-accumulate whose operand is shorter than its target: reads it all, then updates the start and reads that.
    #[cold]
    fn accumulate_start<T: Tracking>(
        &self,
        update: Update,
        operand: &Buffer,
        result: &Buffer,
        target: Target,
    ) -> Result<T> {
        let read = self.accumulate(operand, Some(result), target, Builtin::NoOp)?;
        if operand.is_empty() {
            return Ok(read);
        }
        let layout = target.datatype.layout_of(target.count)?;
        self.carry_out(
            target,
            &layout,
            &Transfer { action: Action::GetAccumulate(update), len: operand.len(), operand, result },
        )
    }

    /// Checks the rank, the epoch and, as far as we can know it, the range.
    #[inline]
    fn locate(&self, target: Target, layout: &Layout) -> Result<Location> {
        let rank = self.check_rank("target_rank", target.rank)?;
        self.epochs.access(rank)?;
        let (shape, place) = (self.shape(rank), self.place_of(rank));
        if self.flavor == Flavor::Dynamic {
            let Some(place) = place.filter(|_| rank == self.rank()) else {
                return Ok(Location::There(rank, target.displacement));
            };
            let bytes = self.site.memory.select(target.displacement, layout.clone());
            return Ok(Location::Here(bytes.ok_or_else(|| not_attached("this process", target.displacement))?, place));
        }
        let (offset, span) = (target.displacement as i128 * shape.unit as i128, layout.span());
        let (start, end) = (offset + span.start as i128, offset + span.end as i128);
        let outside = || outside(target, start, end, shape.size);
        let offset =
            isize::try_from(offset).ok().filter(|_| start >= 0 && end <= shape.size as i128).ok_or_else(outside)?;
        match place.and_then(|place| Some((self.neighbours[place].memory.as_ref()?, place))) {
            Some((memory, place)) => {
                Ok(Location::Here(memory.select(offset, layout.clone()).ok_or_else(outside)?, place))
            }
            None => Ok(Location::There(rank, offset)),
        }
    }

    fn access_here(&self, bytes: &Buffer, place: usize, &Transfer { action, len, operand, result }: &Transfer) {
        match action {
            Action::Accumulate(update) | Action::GetAccumulate(update) => {
                let (entrance, result) = (self.site.commons.entrance(place), action.is_answered().then_some(result));
                update.apply(&entrance, &bytes.slice(0, len), operand, result);
            }
            Action::Put => bytes.copy_from(operand),
            _ => result.copy_from(bytes),
        }
    }

    /// Has UCX or the kernel make a put or a get of the bytes at `offset`, unless frames are faster or the only way.
    #[inline(never)]
    fn copy_whole<T: Tracking>(&self, rank: usize, offset: usize, transfer: &Transfer) -> Option<T> {
        let direction = match transfer.action {
            Action::Put => Direction::Write,
            Action::Get => Direction::Read,
            _ => return None,
        };
        let (node, remote) = (pool().node(), self.remote(rank));
        transfer.local().contiguous().filter(|_| !remote.dynamic)?;
        let Some(place) = self.place_of(rank) else {
            let target = remote.on_network()?;
            let (request, promise) = T::WANTED.then(Request::promise).unzip();
            remote.copy(target, offset, transfer, promise);
            return Some(request.map_or_else(T::done, T::of));
        };
        // While a neighbour has a core and nothing else to do, frames are faster: both sides copy at once.
        let process = remote.process;
        let always = || node.crowded() || settings::get().is_ok_and(|all| all.single_copy == SingleCopy::Always);
        let address = self.site.commons.seat(place).address.load(Relaxed).wrapping_add(offset as u64);
        let copied = transfer.len >= SINGLE_COPY_FROM
            && node.may_copy_with(process)
            && (always() || !remote::is_at_hand(process))
            && node.copy(direction, transfer.local(), shm::Remote { process, address }, 0..transfer.len);
        copied.then(T::done)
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
fn outside(Target { rank, displacement, .. }: Target, start: i128, end: i128, size: usize) -> Error {
    error!(
        RmaRange,
        "target_disp is {displacement}, so the access covers bytes {start} to {}, but the window of rank {rank} has {size}",
        end - 1
    )
}
