//! Collectives within one group, wherever its ranks are.

use super::call::Call;
use super::collective::{Blocks, Collective, piece};
use super::plan::{Algorithm, Operation, Shape, plan};
use super::point_to_point::PointToPoint;
use super::words::{read_word, word};
use super::{levels, messages};
use crate::base::error::Result;
use crate::datatype::Buffer;
use crate::group::Layout;

/// Returns how many bytes of the receive buffers stayed unfilled.
pub async fn perform<P: PointToPoint>(call: &Call<'_, P>, collective: &Collective) -> Result<usize> {
    let may_relay =
        || matches!(plan(Shape::even(Operation::Scatter, 0), call.ranks()), Algorithm::TwoLevel | Algorithm::Tree);
    match collective {
        Collective::Scatter { send: Blocks::Even { whole, each }, receive, root } if may_relay() => {
            Box::pin(relayed_scatter(call, whole, *each, receive, *root)).await
        }
        _ => as_planned(call, collective).await,
    }
}

async fn as_planned<P: PointToPoint>(call: &Call<'_, P>, collective: &Collective) -> Result<usize> {
    match call.layout {
        Layout::OneNode => call.within_node(collective).await,
        Layout::Nodes(nodes)
            if let algorithm @ (Algorithm::TwoLevel | Algorithm::MultiLeader) =
                plan(collective.shape(), call.ranks()) =>
        {
            Box::pin(levels::perform(call, nodes, collective, algorithm)).await
        }
        _ => messages::perform(&call.everyone(), collective).await,
    }
}

/// Ranks that pass blocks on need their length, which the root sends ahead of them.
async fn relayed_scatter<P: PointToPoint>(
    call: &Call<'_, P>,
    whole: &Buffer,
    each: usize,
    room: &Buffer,
    root: usize,
) -> Result<usize> {
    let told = word(each as u64);
    Box::pin(as_planned(call, &Collective::Bcast { data: told.clone(), root })).await?;
    let each = read_word(&told) as usize;
    let send = Blocks::Even { whole: whole.clone(), each };
    Box::pin(as_planned(call, &Collective::Scatter { send, receive: piece(room, 0, each), root })).await?;
    if call.p2p.rank() == root { Ok(0) } else { call.signature.unfilled(root, each, room.len()) }
}
