//! Broadcast, gather and scatter.

use super::{LONG, all};
use crate::coll::collective::{Blocks, Shares, copy, part};
use crate::coll::net::Net;
use crate::coll::party::Party;
use crate::coll::tree::Tree;
use crate::datatype::Buffer;
use crate::error::Result;

pub async fn bcast<N: Net>(party: &Party<'_, N>, data: &Buffer, root: usize) -> Result<()> {
    if party.size > 2 && data.len() >= 8 * LONG {
        return Box::pin(scatter_then_allgather(party, data, root)).await;
    }
    let edges = Tree::new(party.size).edges(party.rank, root);
    if let Some(parent) = edges.parent {
        party.receive(data, parent).checked().await?;
    }
    party.exchange(edges.children.into_iter().map(|(child, _)| (child, data.clone())), []).await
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
    all::allgather(&others, &blocks.of(others.rank), &blocks).await
}

/// The root's buffer and the length of a block, if it pays to pass the blocks along the tree.
fn for_tree(blocks: &Blocks, size: usize) -> Option<(&Buffer, usize)> {
    match blocks {
        Blocks::Even { whole, each } if size > 4 && *each <= LONG / 4 => Some((whole, *each)),
        _ => None,
    }
}

/// The blocks of all ranks but this one, starting with the next.
fn others<'a, N: Net>(party: &'a Party<N>, blocks: &'a Blocks) -> impl Iterator<Item = (usize, Buffer)> + 'a {
    (1..party.size).map(|distance| party.ahead(distance)).map(|rank| (rank, blocks.of(rank)))
}

/// One rank's part in moving blocks along the tree.
struct Relay {
    /// The blocks of its subtree.
    all: Buffer,
    own: Buffer,
    parent: Option<usize>,
    children: Vec<(usize, Buffer)>,
}

impl Relay {
    fn new<N: Net>(party: &Party<N>, whole: &Buffer, each: usize, root: usize) -> Result<Relay> {
        let edges = Tree::new(party.size).edges(party.rank, root);
        let all = if party.rank == root { whole.clone() } else { Buffer::scratch(edges.subtree.len() * each)? };
        let blocks = |first: usize, count: usize| all.slice((first - edges.subtree.start) * each, count * each);
        let children = edges.children.iter().map(|(child, ranks)| (*child, blocks(ranks.start, ranks.len()))).collect();
        Ok(Relay { own: blocks(party.rank, 1), all, parent: edges.parent, children })
    }
}

pub async fn gather<N: Net>(party: &Party<'_, N>, send: &Buffer, receive: &Blocks, root: usize) -> Result<()> {
    if let Some((whole, each)) = for_tree(receive, party.size) {
        let relay = Relay::new(party, whole, each, root)?;
        copy(&relay.own, send);
        party.exchange([], relay.children).await?;
        party.exchange(relay.parent.map(|parent| (parent, relay.all)), []).await
    } else if party.rank == root {
        copy(&receive.of(root), send);
        party.exchange([], others(party, receive)).await
    } else {
        party.send(send, root).await.map(drop)
    }
}

pub async fn scatter<N: Net>(party: &Party<'_, N>, send: &Blocks, receive: &Buffer, root: usize) -> Result<()> {
    if let Some((whole, each)) = for_tree(send, party.size) {
        let relay = Relay::new(party, whole, each, root)?;
        party.exchange([], relay.parent.map(|parent| (parent, relay.all))).await?;
        copy(receive, &relay.own);
        party.exchange(relay.children, []).await
    } else if party.rank == root {
        party.exchange_beside(others(party, send), [], || copy(receive, &send.of(root))).await
    } else {
        party.receive(receive, root).checked().await
    }
}
