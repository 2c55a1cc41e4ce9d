//! Collectives between each process and its neighbours in a topology.

use super::arguments::Side;
use crate::capi::prelude::*;
use crate::coll::{Blocks, Collective, Kind};
use crate::comm::Comm;
use crate::datatype::{Buffer, Datatype};
use crate::topology::Neighbours;

/// Sends one block to all neighbours, and receives an equally long one from each.
pub fn MPI_Neighbor_allgather(
    sendbuf: ConstAddress,
    sendcount: SignedCount,
    sendtype: Handle<Datatype>,
    recvbuf: Address,
    recvcount: SignedCount,
    recvtype: Handle<Datatype>,
    comm: &Arc<Comm>,
    launch: Launch,
) -> Result<()> {
    let send = |count| Ok(Blocks::Listed(vec![Side::send(sendbuf).block(sendcount, sendtype)?; count]));
    let receive = |count| Side::receive(recvbuf).even(recvcount, recvtype, count);
    launch.collective(comm, Kind::NeighborAllgather, exchange(send, receive, comm)?)
}

/// Sends one block to all neighbours, and receives one of any length from each.
pub fn MPI_Neighbor_allgatherv(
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
    let send = |count| Ok(Blocks::Listed(vec![Side::send(sendbuf).block(sendcount, sendtype)?; count]));
    let receive = |count| Side::receive(recvbuf).varying(recvcounts, displs, recvtype, count);
    launch.collective(comm, Kind::NeighborAllgatherv, exchange(send, receive, comm)?)
}

/// Exchanges equally long blocks with the neighbours.
pub fn MPI_Neighbor_alltoall(
    sendbuf: ConstAddress,
    sendcount: SignedCount,
    sendtype: Handle<Datatype>,
    recvbuf: Address,
    recvcount: SignedCount,
    recvtype: Handle<Datatype>,
    comm: &Arc<Comm>,
    launch: Launch,
) -> Result<()> {
    let send = |count| Side::send(sendbuf).even(sendcount, sendtype, count);
    let receive = |count| Side::receive(recvbuf).even(recvcount, recvtype, count);
    launch.collective(comm, Kind::NeighborAlltoall, exchange(send, receive, comm)?)
}

/// Exchanges blocks of any length with the neighbours.
pub fn MPI_Neighbor_alltoallv(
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
    let send = |count| Side::send(sendbuf).varying(sendcounts, sdispls, sendtype, count);
    let receive = |count| Side::receive(recvbuf).varying(recvcounts, rdispls, recvtype, count);
    launch.collective(comm, Kind::NeighborAlltoallv, exchange(send, receive, comm)?)
}

/// Exchanges blocks of any length and datatype with the neighbours.
pub fn MPI_Neighbor_alltoallw(
    sendbuf: ConstAddress,
    sendcounts: Array<Count>,
    sdispls: Array<Aint>,
    sendtypes: Array<Arc<Datatype>>,
    recvbuf: Address,
    recvcounts: Array<Count>,
    rdispls: Array<Aint>,
    recvtypes: Array<Arc<Datatype>>,
    comm: &Arc<Comm>,
    launch: Launch,
) -> Result<()> {
    let Neighbours { sources, destinations, .. } = comm.neighbours()?;
    let send = |count| Side::send(sendbuf).mixed(sendcounts, sdispls, sendtypes, count, |i| destinations[i].is_some());
    let receive = |count| Side::receive(recvbuf).mixed(recvcounts, rdispls, recvtypes, count, |i| sources[i].is_some());
    launch.collective(comm, Kind::NeighborAlltoallw, exchange(send, receive, comm)?)
}

/// `send` and `receive` give the blocks for a number of neighbours. Without any, their arguments do not matter.
fn exchange(
    send: impl FnOnce(usize) -> Result<Blocks>,
    receive: impl FnOnce(usize) -> Result<Blocks>,
    comm: &Comm,
) -> Result<Collective> {
    let neighbours = comm.neighbours()?;
    // In a periodic dimension of size 1 or 2 both neighbours are one rank, which sends its lower block first. That
    // block comes from above, so the receives of each dimension are posted in reverse.
    let receives = transfers(&neighbours.sources, receive, neighbours.cartesian.into())?;
    Ok(Collective::Exchange { sends: transfers(&neighbours.destinations, send, 0)?, receives })
}

fn transfers(
    ranks: &[Option<usize>],
    blocks: impl FnOnce(usize) -> Result<Blocks>,
    flip: usize,
) -> Result<Vec<(usize, Buffer)>> {
    if ranks.iter().all(Option::is_none) {
        return Ok(Vec::new());
    }
    let (blocks, mut transfers) = (blocks(ranks.len())?, Vec::with_capacity(ranks.len()));
    for index in (0..ranks.len()).map(|index| index ^ flip) {
        if let Some(rank) = ranks[index] {
            transfers.push((rank, blocks.of(index)));
        }
    }
    Ok(transfers)
}
