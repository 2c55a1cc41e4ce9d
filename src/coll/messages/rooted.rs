//! Broadcast and scatter.

use super::{LONG, all};
use crate::base::error::Result;
use crate::coll::bytes::{read_word, word};
use crate::coll::collective::{Blocks, Shares, copy, part};
use crate::coll::net::Net;
use crate::coll::party::{Fit, Party};
use crate::coll::tree::Tree;
use crate::datatype::Buffer;

/// The longest block of a gather or a scatter that passes along the tree, and not straight between its rank and the root.
pub const RELAYED: usize = LONG / 4;

/// Whether so many ranks gain from passing short blocks along the tree.
pub fn uses_tree(size: usize) -> bool {
    size > 4
}

/// Only the root knows the length. Short data tells it by itself. For long data the root sends an empty message down
/// the tree, which says that the length follows.
pub async fn bcast<N: Net>(party: &Party<'_, N>, room: &Buffer, root: usize) -> Result<usize> {
    let may_split = party.size > 2;
    let splits = may_split && party.rank == root && room.len() >= 8 * LONG;
    let first = if splits { Buffer::empty() } else { room.clone() };
    let len = down_the_tree(party, &first, root).await?;
    if len > 0 || !may_split {
        return Ok(room.len() - len);
    }
    let told = word(room.len() as u64);
    down_the_tree(party, &told, root).await?;
    let len = read_word(&told) as usize;
    let unfilled = party.unfilled(root, len, room.len())?;
    if len > 0 {
        Box::pin(scatter_then_allgather(party, &room.slice(0, len), root)).await?;
    }
    Ok(unfilled)
}

/// Passes on what the root has in its `room`, and gives the length of that.
async fn down_the_tree<N: Net>(party: &Party<'_, N>, room: &Buffer, root: usize) -> Result<usize> {
    let edges = Tree::new(party.size).edges(party.rank, root);
    let len = match edges.parent {
        Some(parent) => room.len() - party.receive_fitting(Fit::AtMost, room, parent).checked().await?,
        None => room.len(),
    };
    party.exchange(edges.children.into_iter().map(|(child, _)| (child, room.slice(0, len))), []).await?;
    Ok(len)
}

/// The root sends each byte once, and the others complete each other's shares. Nothing writes to the root's data.
async fn scatter_then_allgather<N: Net>(party: &Party<'_, N>, data: &Buffer, root: usize) -> Result<()> {
    let shares = Shares::split(data.len(), party.size - 1, 1);
    let without_root = |rank: usize| rank - usize::from(rank > root);
    let span =
        |ranks: std::ops::Range<usize>| part(data, shares.span(without_root(ranks.start)..without_root(ranks.end)));
    let edges = Tree::new(party.size).edges(party.rank, root);
    if let Some(parent) = edges.parent {
        party.receive(&span(edges.subtree), parent).checked().await?;
    }
    party.exchange(edges.children.into_iter().map(|(child, ranks)| (child, span(ranks))), []).await?;
    if party.rank == root {
        return Ok(());
    }
    let others: Vec<u32> = (0..party.size).filter(|&rank| rank != root).map(|rank| party.outer(rank) as u32).collect();
    let others = party.of(&others, without_root(party.rank));
    let blocks = Blocks::cut(data, &shares, others.size);
    all::allgather(&others, &blocks.of(others.rank), &blocks).await.map(drop)
}

/// The blocks of all ranks but this one, starting with the next.
pub fn others<'a, N: Net>(party: &'a Party<N>, blocks: &'a Blocks) -> impl Iterator<Item = (usize, Buffer)> + 'a {
    (1..party.size).map(|distance| party.ahead(distance)).map(|rank| (rank, blocks.of(rank)))
}

/// If the blocks are even and the party [uses the tree](uses_tree), all ranks must know whether they are [`RELAYED`],
/// and if so, how long.
pub async fn scatter<N: Net>(party: &Party<'_, N>, send: &Blocks, receive: &Buffer, root: usize) -> Result<usize> {
    match send {
        Blocks::Even { whole, each } if uses_tree(party.size) && *each <= RELAYED => {
            let edges = Tree::new(party.size).edges(party.rank, root);
            let all = if party.rank == root { whole.clone() } else { Buffer::scratch(edges.subtree.len() * each)? };
            let blocks = |first: usize, count: usize| all.slice((first - edges.subtree.start) * each, count * each);
            party.exchange([], edges.parent.map(|parent| (parent, all.clone()))).await?;
            copy(receive, &blocks(party.rank, 1));
            let children = edges.children.clone().into_iter();
            party.exchange(children.map(|(child, ranks)| (child, blocks(ranks.start, ranks.len()))), []).await?;
            Ok(0)
        }
        _ if party.rank == root => {
            party.transfer(Fit::Exact, others(party, send), [], || copy(receive, &send.of(root))).await
        }
        _ => party.receive_fitting(Fit::AtMost, receive, root).checked().await,
    }
}
