//! Puts, gets and accumulates, with a request or without.

use super::unless_null;
use crate::base::call;
use crate::base::events::Event;
use crate::capi::prelude::*;
use crate::datatype::{Buffer, Datatype, Kind as Representation, Predefined};
use crate::op::{Builtin, Op};
use crate::request::Request;
use crate::rma::{TargetBuffer, Tracking, Window};

/// The origin's side of an accumulate: its elements, and their datatype.
type Operand<'a> = (Buffer, &'a Arc<Datatype>);

/// `None` for `MPI_PROC_NULL`.
#[inline(always)]
fn target(rank: i32, displacement: Aint, count: Count, datatype: &Arc<Datatype>) -> Option<TargetBuffer<'_>> {
    unless_null(rank).map(|rank| TargetBuffer { rank, displacement, count, datatype })
}

/// A buffer on the origin's side.
#[inline(always)]
fn local(address: Address, count: Count, datatype: &Arc<Datatype>, target: Option<TargetBuffer>) -> Result<Buffer> {
    address.buffer(address.used_count(count, target.is_some()), datatype)
}

#[inline(always)]
fn put<T: Tracking>(origin: &Buffer, target: Option<TargetBuffer>, win: &Window) -> Result<T> {
    let Some(target) = target else { return Ok(T::done()) };
    call::note(|| Event::Moved { bytes: origin.len() });
    win.put(origin, target)
}

#[inline(always)]
fn get<T: Tracking>(origin: &Buffer, target: Option<TargetBuffer>, win: &Window) -> Result<T> {
    let Some(target) = target else { return Ok(T::done()) };
    call::note(|| Event::Moved { bytes: origin.len() });
    win.get(origin, target)
}

#[inline(always)]
fn predefined(op: &Op) -> Result<Builtin> {
    op.as_builtin().ok_or_else(|| error!(Op, "op is the program's own, but an accumulate takes only predefined ones"))
}

/// Checks that the elements of one of the origin's buffers are those of the target.
#[inline(always)]
fn require_alike(name: &str, (buffer, datatype): &Operand, target: TargetBuffer) -> Result<()> {
    let elements = |datatype: &Datatype| datatype.basic().map(Predefined::kind);
    let nothing = || buffer.is_empty() || target.count == 0 || target.datatype.size() == 0;
    if Arc::ptr_eq(datatype, target.datatype) || elements(datatype) == elements(target.datatype) || nothing() {
        return Ok(());
    }
    let [ours, theirs] = [datatype, target.datatype].map(|one| one.basic().map_or("several types", Predefined::name));
    Err(error!(Type, "{name} is made of {ours}, but target_datatype of {theirs}"))
}

#[inline(always)]
fn accumulate<T: Tracking>(origin: Operand, target: Option<TargetBuffer>, op: &Op, win: &Window) -> Result<T> {
    let op = predefined(op)?;
    if op == Builtin::NoOp {
        return Err(error!(Op, "op is MPI_NO_OP, which is only for the calls that fetch"));
    }
    let Some(target) = target else { return Ok(T::done()) };
    require_alike("origin_datatype", &origin, target)?;
    call::note(|| Event::Moved { bytes: origin.0.len() });
    win.accumulate(&origin.0, None, target, op)
}

/// `MPI_NO_OP` ignores the three arguments of the origin.
fn get_accumulate<T: Tracking>(
    (address, count, datatype): (ConstAddress, SignedCount, Handle<Datatype>),
    result: Operand,
    target: Option<TargetBuffer>,
    op: &Op,
    win: &Window,
) -> Result<T> {
    let pinned;
    let origin = match predefined(op)? {
        Builtin::NoOp => (Buffer::empty(), result.1),
        _ => {
            pinned = datatype.get("origin_datatype")?;
            (local(address, Load::load(count, "origin_count")?, &pinned, target)?, &*pinned)
        }
    };
    let Some(target) = target else { return Ok(T::done()) };
    require_alike("origin_datatype", &origin, target)?;
    require_alike("result_datatype", &result, target)?;
    call::note(|| Event::Moved { bytes: result.0.len() });
    win.accumulate(&origin.0, Some(&result.0), target, predefined(op)?)
}

#[inline(always)]
pub(super) fn is_comparable(element: Predefined) -> bool {
    use Representation::{Byte, Logical, Signed, Unsigned};
    matches!(element.kind(), Signed(_) | Unsigned(_) | Logical(_) | Byte)
}

/// Writes to a rank's memory.
#[inline(always)]
pub fn MPI_Put(
    origin_addr: ConstAddress,
    origin_count: Count,
    origin_datatype: &Arc<Datatype>,
    target_rank: i32,
    target_disp: Aint,
    target_count: Count,
    target_datatype: &Arc<Datatype>,
    win: &Arc<Window>,
) -> Result<()> {
    let target = target(target_rank, target_disp, target_count, target_datatype);
    put(&local(origin_addr, origin_count, origin_datatype, target)?, target, win)
}

/// `MPI_Put` with a request for its completion at the origin.
pub fn MPI_Rput(
    origin_addr: ConstAddress,
    origin_count: Count,
    origin_datatype: &Arc<Datatype>,
    target_rank: i32,
    target_disp: Aint,
    target_count: Count,
    target_datatype: &Arc<Datatype>,
    win: &Arc<Window>,
    request: Out<Request>,
) -> Result<()> {
    let target = target(target_rank, target_disp, target_count, target_datatype);
    request.set(put(&local(origin_addr, origin_count, origin_datatype, target)?, target, win)?)
}

/// Reads from a rank's memory.
#[inline(always)]
pub fn MPI_Get(
    origin_addr: Address,
    origin_count: Count,
    origin_datatype: &Arc<Datatype>,
    target_rank: i32,
    target_disp: Aint,
    target_count: Count,
    target_datatype: &Arc<Datatype>,
    win: &Arc<Window>,
) -> Result<()> {
    let target = target(target_rank, target_disp, target_count, target_datatype);
    get(&local(origin_addr, origin_count, origin_datatype, target)?, target, win)
}

/// `MPI_Get` with a request for its completion at the origin.
pub fn MPI_Rget(
    origin_addr: Address,
    origin_count: Count,
    origin_datatype: &Arc<Datatype>,
    target_rank: i32,
    target_disp: Aint,
    target_count: Count,
    target_datatype: &Arc<Datatype>,
    win: &Arc<Window>,
    request: Out<Request>,
) -> Result<()> {
    let target = target(target_rank, target_disp, target_count, target_datatype);
    request.set(get(&local(origin_addr, origin_count, origin_datatype, target)?, target, win)?)
}

/// Combines data with a rank's memory, atomically for each element.
#[inline(always)]
pub fn MPI_Accumulate(
    origin_addr: ConstAddress,
    origin_count: Count,
    origin_datatype: &Arc<Datatype>,
    target_rank: i32,
    target_disp: Aint,
    target_count: Count,
    target_datatype: &Arc<Datatype>,
    op: &Arc<Op>,
    win: &Arc<Window>,
) -> Result<()> {
    let target = target(target_rank, target_disp, target_count, target_datatype);
    accumulate((local(origin_addr, origin_count, origin_datatype, target)?, origin_datatype), target, op, win)
}

/// `MPI_Accumulate` with a request for its completion at the origin.
pub fn MPI_Raccumulate(
    origin_addr: ConstAddress,
    origin_count: Count,
    origin_datatype: &Arc<Datatype>,
    target_rank: i32,
    target_disp: Aint,
    target_count: Count,
    target_datatype: &Arc<Datatype>,
    op: &Arc<Op>,
    win: &Arc<Window>,
    request: Out<Request>,
) -> Result<()> {
    let target = target(target_rank, target_disp, target_count, target_datatype);
    request.set(accumulate(
        (local(origin_addr, origin_count, origin_datatype, target)?, origin_datatype),
        target,
        op,
        win,
    )?)
}

/// Accumulates, and gets the values from before.
pub fn MPI_Get_accumulate(
    origin_addr: ConstAddress,
    origin_count: SignedCount,
    origin_datatype: Handle<Datatype>,
    result_addr: Address,
    result_count: Count,
    result_datatype: &Arc<Datatype>,
    target_rank: i32,
    target_disp: Aint,
    target_count: Count,
    target_datatype: &Arc<Datatype>,
    op: &Arc<Op>,
    win: &Arc<Window>,
) -> Result<()> {
    let target = target(target_rank, target_disp, target_count, target_datatype);
    let result = (local(result_addr, result_count, result_datatype, target)?, result_datatype);
    get_accumulate((origin_addr, origin_count, origin_datatype), result, target, op, win)
}

/// `MPI_Get_accumulate` with a request for its completion at the origin.
pub fn MPI_Rget_accumulate(
    origin_addr: ConstAddress,
    origin_count: SignedCount,
    origin_datatype: Handle<Datatype>,
    result_addr: Address,
    result_count: Count,
    result_datatype: &Arc<Datatype>,
    target_rank: i32,
    target_disp: Aint,
    target_count: Count,
    target_datatype: &Arc<Datatype>,
    op: &Arc<Op>,
    win: &Arc<Window>,
    request: Out<Request>,
) -> Result<()> {
    let target = target(target_rank, target_disp, target_count, target_datatype);
    let result = (local(result_addr, result_count, result_datatype, target)?, result_datatype);
    request.set(get_accumulate((origin_addr, origin_count, origin_datatype), result, target, op, win)?)
}

/// Accumulates one element, and gets its value from before.
#[inline(always)]
pub fn MPI_Fetch_and_op(
    origin_addr: ConstAddress,
    result_addr: Address,
    datatype: &Arc<Datatype>,
    target_rank: i32,
    target_disp: Aint,
    op: &Arc<Op>,
    win: &Arc<Window>,
) -> Result<()> {
    if !datatype.is_predefined() {
        return Err(error!(Type, "datatype is {datatype}, but must be predefined"));
    }
    let (op, result) = (predefined(op)?, result_addr.buffer(1, datatype)?);
    let origin = if op == Builtin::NoOp { Buffer::empty() } else { origin_addr.buffer(1, datatype)? };
    let Some(target) = target(target_rank, target_disp, 1, datatype) else { return Ok(()) };
    win.accumulate(&origin, Some(&result), target, op)
}

/// Replaces one integer if it has the value expected, and gets its value from before.
#[inline(always)]
pub fn MPI_Compare_and_swap(
    origin_addr: ConstAddress,
    compare_addr: ConstAddress,
    result_addr: Address,
    datatype: &Arc<Datatype>,
    target_rank: i32,
    target_disp: Aint,
    win: &Arc<Window>,
) -> Result<()> {
    if !(datatype.is_predefined() && datatype.basic().is_some_and(is_comparable)) {
        return Err(error!(Type, "datatype is {datatype}, but must be a predefined integer, logical or byte"));
    }
    let (new, expected) = (origin_addr.buffer(1, datatype)?, compare_addr.buffer(1, datatype)?);
    let result = result_addr.buffer(1, datatype)?;
    let Some(target) = target(target_rank, target_disp, 1, datatype) else { return Ok(()) };
    win.compare_and_swap([&new, &expected], &result, target)
}
