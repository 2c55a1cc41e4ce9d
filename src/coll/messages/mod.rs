//! Collectives made of messages: logarithmic in rounds for small data, and moving each byte least often for large.

mod all;
mod gather;
mod reduce;
mod rooted;
mod scan;

pub use gather::{
    LONGEST_RECORD, LongBlock, compact_records, fits_record, join_records, long_blocks, record, unpack_records,
};

use super::collective::Collective;
use super::point_to_point::PointToPoint;
use super::subteam::Subteam;
use crate::base::error::Result;

/// Returns how many bytes of the receive buffers stayed unfilled.
pub async fn perform<P: PointToPoint>(team: &Subteam<'_, P>, collective: &Collective) -> Result<usize> {
    match collective {
        Collective::Barrier => all::barrier(team).await.map(|()| 0),
        Collective::Bcast { data, root } => rooted::bcast(team, data, *root).await,
        Collective::Gather { send, receive, root } => gather::gather(team, send, receive, *root).await,
        Collective::Scatter { send, receive, root } => rooted::scatter(team, send, receive, *root).await,
        Collective::Allgather { send, receive } => all::allgather(team, send, receive).await,
        Collective::Alltoall { send, receive } => all::alltoall(team, send.as_ref(), receive).await,
        Collective::Reduce { data, root } => reduce::reduce(team, data, *root).await.map(|()| 0),
        Collective::ReduceScatter { data, shares, in_place } => {
            reduce::reduce_scatter(team, data, shares, *in_place).await.map(|()| 0)
        }
        Collective::Scan { data, inclusive } => scan::scan(team, data, *inclusive).await.map(|()| 0),
        Collective::Exchange { sends, receives } => team.deliver(sends.iter().cloned(), receives.iter().cloned()).await,
    }
}
