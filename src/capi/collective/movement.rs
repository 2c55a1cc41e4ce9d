//! The barrier, and the collectives that move data unchanged.

use super::arguments::{Role, Side, check_own_block, in_place};
use crate::capi::prelude::*;
use crate::coll::{Blocks, Collective, Kind};
use crate::comm::Comm;
use crate::datatype::{Buffer, Datatype};

/// Waits until every process has entered the barrier.
pub fn MPI_Barrier(comm: &Arc<Comm>, launch: Launch) -> Result<()> {
    launch.collective(comm, Kind::Barrier, Collective::Barrier)
}

/// Broadcasts a message from the root to every process.
pub fn MPI_Bcast(
    buffer: Address,
    count: SignedCount,
    datatype: Handle<Datatype>,
    root: i32,
    comm: &Arc<Comm>,
    launch: Launch,
) -> Result<()> {
    let Role { root, is_root, has_block } = Role::new(root, comm)?;
    let data = if is_root || has_block { Side::only(buffer).block(count, datatype)? } else { Buffer::empty() };
    launch.collective(comm, Kind::Bcast, Collective::Bcast { data, root })
}

/// Collects an equally long block from each process at the root.
pub fn MPI_Gather(
    sendbuf: ConstAddress,
    sendcount: SignedCount,
    sendtype: Handle<Datatype>,
    recvbuf: Address,
    recvcount: SignedCount,
    recvtype: Handle<Datatype>,
    root: i32,
    comm: &Arc<Comm>,
    launch: Launch,
) -> Result<()> {
    let blocks = |ranks| Side::receive(recvbuf).even(recvcount, recvtype, ranks);
    let (send, receive, root) = rooted(Kind::Gather, (Side::send(sendbuf), sendcount, sendtype), blocks, root, comm)?;
    launch.collective(comm, Kind::Gather, Collective::Gather { send, receive, root })
}

/// Collects a block of any length from each process at the root.
pub fn MPI_Gatherv(
    sendbuf: ConstAddress,
    sendcount: SignedCount,
    sendtype: Handle<Datatype>,
    recvbuf: Address,
    recvcounts: Array<Count>,
    displs: Array<Displacement>,
    recvtype: Handle<Datatype>,
    root: i32,
    comm: &Arc<Comm>,
    launch: Launch,
) -> Result<()> {
    let blocks = |ranks| Side::receive(recvbuf).varying(recvcounts, displs, recvtype, ranks);
    let (send, receive, root) = rooted(Kind::Gatherv, (Side::send(sendbuf), sendcount, sendtype), blocks, root, comm)?;
    launch.collective(comm, Kind::Gatherv, Collective::Gather { send, receive, root })
}

/// Sends an equally long block from the root to each process.
pub fn MPI_Scatter(
    sendbuf: ConstAddress,
    sendcount: SignedCount,
    sendtype: Handle<Datatype>,
    recvbuf: Address,
    recvcount: SignedCount,
    recvtype: Handle<Datatype>,
    root: i32,
    comm: &Arc<Comm>,
    launch: Launch,
) -> Result<()> {
    let blocks = |ranks| Side::send(sendbuf).even(sendcount, sendtype, ranks);
    let (receive, send, root) =
        rooted(Kind::Scatter, (Side::receive(recvbuf), recvcount, recvtype), blocks, root, comm)?;
    launch.collective(comm, Kind::Scatter, Collective::Scatter { send, receive, root })
}

/// Sends a block of any length from the root to each process.
pub fn MPI_Scatterv(
    sendbuf: ConstAddress,
    sendcounts: Array<Count>,
    displs: Array<Displacement>,
    sendtype: Handle<Datatype>,
    recvbuf: Address,
    recvcount: SignedCount,
    recvtype: Handle<Datatype>,
    root: i32,
    comm: &Arc<Comm>,
    launch: Launch,
) -> Result<()> {
    let blocks = |ranks| Side::send(sendbuf).varying(sendcounts, displs, sendtype, ranks);
    let (receive, send, root) =
        rooted(Kind::Scatterv, (Side::receive(recvbuf), recvcount, recvtype), blocks, root, comm)?;
    launch.collective(comm, Kind::Scatterv, Collective::Scatter { send, receive, root })
}

/// Collects an equally long block from each process at every process.
pub fn MPI_Allgather(
    sendbuf: ConstAddress,
    sendcount: SignedCount,
    sendtype: Handle<Datatype>,
    recvbuf: Address,
    recvcount: SignedCount,
    recvtype: Handle<Datatype>,
    comm: &Arc<Comm>,
    launch: Launch,
) -> Result<()> {
    let receive = Side::receive(recvbuf).even(recvcount, recvtype, comm.peers().len())?;
    launch.collective(comm, Kind::Allgather, allgather((Side::send(sendbuf), sendcount, sendtype), receive, comm)?)
}

/// Collects a block of any length from each process at every process.
pub fn MPI_Allgatherv(
    sendbuf: ConstAddress,
    sendcount: SignedCount,
    sendtype: Handle<Datatype>,
    recvbuf: Address,
    recvcounts: Array<Count>,
    displs: Array<Displacement>,
    recvtype: Handle<Datatype>,
    comm: &Arc<Comm>,
    launch: Launch,
) -> Result<()> {
    let receive = Side::receive(recvbuf).varying(recvcounts, displs, recvtype, comm.peers().len())?;
    launch.collective(comm, Kind::Allgatherv, allgather((Side::send(sendbuf), sendcount, sendtype), receive, comm)?)
}

/// Sends an equally long block from each process to each process.
pub fn MPI_Alltoall(
    sendbuf: ConstAddress,
    sendcount: SignedCount,
    sendtype: Handle<Datatype>,
    recvbuf: Address,
    recvcount: SignedCount,
    recvtype: Handle<Datatype>,
    comm: &Arc<Comm>,
    launch: Launch,
) -> Result<()> {
    let receive = Side::receive(recvbuf).even(recvcount, recvtype, comm.peers().len())?;
    let send = |side: Side, ranks| side.even(sendcount, sendtype, ranks);
    launch.collective(comm, Kind::Alltoall, alltoall(sendbuf, send, receive, comm)?)
}

/// Sends a block of any length from each process to each process.
pub fn MPI_Alltoallv(
    sendbuf: ConstAddress,
    sendcounts: Array<Count>,
    sdispls: Array<Displacement>,
    sendtype: Handle<Datatype>,
    recvbuf: Address,
    recvcounts: Array<Count>,
    rdispls: Array<Displacement>,
    recvtype: Handle<Datatype>,
    comm: &Arc<Comm>,
    launch: Launch,
) -> Result<()> {
    let receive = Side::receive(recvbuf).varying(recvcounts, rdispls, recvtype, comm.peers().len())?;
    let send = |side: Side, ranks| side.varying(sendcounts, sdispls, sendtype, ranks);
    launch.collective(comm, Kind::Alltoallv, alltoall(sendbuf, send, receive, comm)?)
}

/// Sends a block of any length and datatype from each process to each process.
pub fn MPI_Alltoallw(
    sendbuf: ConstAddress,
    sendcounts: Array<Count>,
    sdispls: Array<Displacement>,
    sendtypes: Array<Arc<Datatype>>,
    recvbuf: Address,
    recvcounts: Array<Count>,
    rdispls: Array<Displacement>,
    recvtypes: Array<Arc<Datatype>>,
    comm: &Arc<Comm>,
    launch: Launch,
) -> Result<()> {
    let receive = Side::receive(recvbuf).mixed(recvcounts, rdispls, recvtypes, comm.peers().len())?;
    let send = |side: Side, ranks| side.mixed(sendcounts, sdispls, sendtypes, ranks);
    launch.collective(comm, Kind::Alltoallw, alltoall(sendbuf, send, receive, comm)?)
}

/// The arguments for a rank's one block.
type Block = (Side, SignedCount, Handle<Datatype>);

/// A rank's own block, the root's blocks, and the root, for a gather or a scatter.
#[inline]
fn rooted(
    kind: Kind,
    (side, count, datatype): Block,
    blocks: impl FnOnce(usize) -> Result<Blocks>,
    root: i32,
    comm: &Comm,
) -> Result<(Buffer, Blocks, usize)> {
    let Role { root, is_root, has_block } = Role::new(root, comm)?;
    let has_block = has_block && !(is_root && side.address.is_in_place());
    let own = if has_block { side.block(count, datatype)? } else { Buffer::empty() };
    if !is_root {
        let each = matches!(kind, Kind::Gather | Kind::Scatter).then_some(own.len());
        return Ok((own, Blocks::unused(each), root));
    }
    let blocks = blocks(comm.peers().len())?;
    match kind {
        _ if !has_block => {}
        Kind::Gather | Kind::Gatherv => check_own_block(&own, &blocks.of(root))?,
        _ => check_own_block(&blocks.of(root), &own)?,
    }
    Ok((own, blocks, root))
}

#[inline]
fn allgather((side, count, datatype): Block, receive: Blocks, comm: &Comm) -> Result<Collective> {
    if in_place(side.address, comm) {
        return Ok(Collective::Allgather { send: receive.of(comm.rank()), receive });
    }
    let send = side.block(count, datatype)?;
    if !comm.is_inter() {
        check_own_block(&send, &receive.of(comm.rank()))?;
    }
    Ok(Collective::Allgather { send, receive })
}

#[inline]
fn alltoall(
    sendbuf: Address,
    send: impl FnOnce(Side, usize) -> Result<Blocks>,
    receive: Blocks,
    comm: &Comm,
) -> Result<Collective> {
    if in_place(sendbuf, comm) {
        return Ok(Collective::Alltoall { send: None, receive });
    }
    let send = send(Side::send(sendbuf), comm.peers().len())?;
    if !comm.is_inter() {
        check_own_block(&send.of(comm.rank()), &receive.of(comm.rank()))?;
    }
    Ok(Collective::Alltoall { send: Some(send), receive })
}
