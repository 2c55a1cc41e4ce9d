//! Reductions and scans.

use super::arguments::{Role, Side, check_distinct, committed, in_place, overflowing_sum};
use crate::capi::prelude::*;
use crate::coll::{Collective, Kind, Operands, Shares};
use crate::comm::Comm;
use crate::datatype::{Buffer, Datatype};
use crate::op::Op;

/// Combines the elements of all processes at the root.
pub fn MPI_Reduce(
    sendbuf: ConstAddress,
    recvbuf: Address,
    count: SignedCount,
    datatype: Handle<Datatype>,
    op: Handle<Op>,
    root: i32,
    comm: &Arc<Comm>,
    launch: Launch,
) -> Result<()> {
    let Role { root, is_root, has_block } = Role::new(root, comm)?;
    if !is_root && !has_block {
        return launch.collective(comm, Kind::Reduce, Collective::Bcast { data: Buffer::empty(), root });
    }
    let (count, datatype) = (Side::only(sendbuf).count(count)?, datatype.get("datatype")?);
    let sendbuf =
        Sent { from: sendbuf, in_place: is_root && sendbuf.is_in_place(), count: if has_block { count } else { 0 } };
    let data = operands(sendbuf, recvbuf, if is_root { count } else { 0 }, datatype, op.get("op")?)?;
    launch.collective(comm, Kind::Reduce, Collective::Reduce { data, root: Some(root) })
}

/// Combines the elements of all processes at every process.
pub fn MPI_Allreduce(
    sendbuf: ConstAddress,
    recvbuf: Address,
    count: Count,
    datatype: &Arc<Datatype>,
    op: &Arc<Op>,
    comm: &Arc<Comm>,
    launch: Launch,
) -> Result<()> {
    let data = operands(Sent::new(sendbuf, count, comm), recvbuf, count, datatype, op)?;
    launch.collective(comm, Kind::Allreduce, Collective::Reduce { data, root: None })
}

/// Combines the elements of all processes, and leaves an equally long block of the result at each.
pub fn MPI_Reduce_scatter_block(
    sendbuf: ConstAddress,
    recvbuf: Address,
    recvcount: Count,
    datatype: &Arc<Datatype>,
    op: &Arc<Op>,
    comm: &Arc<Comm>,
    launch: Launch,
) -> Result<()> {
    let ranks = comm.size();
    let total = recvcount.checked_mul(ranks).filter(|&total| total <= isize::MAX as usize);
    let total = total
        .ok_or_else(|| error!(Count, "recvcount is {recvcount}, which overflows when multiplied by {ranks} ranks"))?;
    let sent = Sent::new(sendbuf, total, comm);
    let data = operands(sent, recvbuf, recvcount, datatype, op)?;
    let shares = Shares::Even { each: data.receive.len(), total: data.send.len() };
    launch.collective(
        comm,
        Kind::ReduceScatterBlock,
        Collective::ReduceScatter { data, shares, in_place: sent.in_place },
    )
}

/// Combines the elements of all processes, and leaves a block of the result, of any length, at each.
pub fn MPI_Reduce_scatter(
    sendbuf: ConstAddress,
    recvbuf: Address,
    recvcounts: Array<Count>,
    datatype: &Arc<Datatype>,
    op: &Arc<Op>,
    comm: &Arc<Comm>,
    launch: Launch,
) -> Result<()> {
    let counts = recvcounts.read(comm.size())?;
    let total = counts.iter().try_fold(0isize, |sum, &count| sum.checked_add_unsigned(count));
    let sent = Sent::new(sendbuf, total.ok_or_else(|| overflowing_sum(&recvcounts))? as usize, comm);
    let data = operands(sent, recvbuf, counts[comm.rank()], datatype, op)?;
    let shares = Shares::from_lengths(counts.iter().map(|count| count * datatype.size()));
    launch.collective(comm, Kind::ReduceScatter, Collective::ReduceScatter { data, shares, in_place: sent.in_place })
}

/// Combines at each process the elements of the processes up to and including it.
pub fn MPI_Scan(
    sendbuf: ConstAddress,
    recvbuf: Address,
    count: Count,
    datatype: &Arc<Datatype>,
    op: &Arc<Op>,
    comm: &Arc<Comm>,
    launch: Launch,
) -> Result<()> {
    comm.require_intra()?;
    let data = operands(Sent::new(sendbuf, count, comm), recvbuf, count, datatype, op)?;
    launch.collective(comm, Kind::Scan, Collective::Scan { data, inclusive: true })
}

/// Combines at each process the elements of the processes before it.
pub fn MPI_Exscan(
    sendbuf: ConstAddress,
    recvbuf: Address,
    count: Count,
    datatype: &Arc<Datatype>,
    op: &Arc<Op>,
    comm: &Arc<Comm>,
    launch: Launch,
) -> Result<()> {
    comm.require_intra()?;
    // Rank 0 gets no result, but must fail like the others if the program passes one buffer twice.
    let received = if comm.rank() > 0 || sendbuf.as_ptr() == recvbuf.as_ptr() { count } else { 0 };
    let data = operands(Sent::new(sendbuf, count, comm), recvbuf, received, datatype, op)?;
    launch.collective(comm, Kind::Exscan, Collective::Scan { data, inclusive: false })
}

/// The elements that a rank contributes.
#[derive(Clone, Copy)]
struct Sent {
    from: Address,
    /// Whether they are in the receive buffer instead.
    in_place: bool,
    count: usize,
}

impl Sent {
    #[inline]
    fn new(sendbuf: Address, count: usize, comm: &Comm) -> Sent {
        Sent { from: sendbuf, in_place: in_place(sendbuf, comm), count }
    }
}

#[inline(always)]
fn operands(sent: Sent, recvbuf: Address, received: usize, datatype: &Arc<Datatype>, op: &Op) -> Result<Operands> {
    let reducer = op.on(committed(datatype, "datatype")?)?;
    let send = if sent.in_place { recvbuf } else { sent.from }.buffer(sent.count, datatype)?;
    let receive = recvbuf.buffer(received, datatype)?;
    if !sent.in_place {
        check_distinct(&send, &receive)?;
    }
    Ok(Operands { send, receive, reducer, builtin: op.as_builtin() })
}
