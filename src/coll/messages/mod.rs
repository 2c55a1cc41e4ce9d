//! Collectives made of messages: logarithmic in rounds for small data, and moving each byte least often for large.
//!
//! The choice of an algorithm depends only on what every rank knows.

mod all;
mod gather;
mod reduce;
mod rooted;

pub use gather::{LONGEST_RECORD, compact_records, finish_gather, join_records, record};
pub use rooted::uses_tree;

use super::collective::Collective;
use super::net::Net;
use super::party::Party;
use crate::base::error::Result;

/// The length at which a message takes about as long to stream as to start.
const LONG: usize = 8 << 10;

/// Gives the unfilled bytes.
pub async fn perform<N: Net>(party: &Party<'_, N>, collective: &Collective) -> Result<usize> {
    match collective {
        Collective::Barrier => all::barrier(party).await.map(|()| 0),
        Collective::Bcast { data, root } => rooted::bcast(party, data, *root).await,
        Collective::Gather { send, receive, root } => gather::gather(party, send, receive, *root).await,
        Collective::Scatter { send, receive, root } => rooted::scatter(party, send, receive, *root).await,
        Collective::Allgather { send, receive } => all::allgather(party, send, receive).await,
        Collective::Alltoall { send, receive } => all::alltoall(party, send.as_ref(), receive).await,
        Collective::Reduce { data, root } => reduce::reduce(party, data, *root).await.map(|()| 0),
        Collective::ReduceScatter { data, shares, in_place } => {
            reduce::reduce_scatter(party, data, shares, *in_place).await.map(|()| 0)
        }
        Collective::Scan { data, inclusive } => reduce::scan(party, data, *inclusive).await.map(|()| 0),
        Collective::Exchange { sends, receives } => {
            party.deliver(sends.iter().cloned(), receives.iter().cloned()).await
        }
    }
}

/// 1, 2, 4 and so on, below `size`.
fn doublings(size: usize) -> impl DoubleEndedIterator<Item = usize> {
    (0..size.next_power_of_two().ilog2()).map(|round| 1 << round)
}
