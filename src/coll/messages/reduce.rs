//! Reductions and scans. Every algorithm here combines each element exactly as [`Tree`] says.

use std::ops::Range;

use smallvec::SmallVec;

use super::{LONG, all, doublings, gather};
use crate::base::error::Result;
use crate::coll::collective::{Blocks, Operands, Shares, copy, part, piece, pieces};
use crate::coll::net::Net;
use crate::coll::party::{Fit, Party};
use crate::coll::tree::{Tree, evaluate, holder, temporaries};
use crate::datatype::Buffer;

/// How much a rank receives from all others together before it combines it.
const BATCH: usize = 1 << 20;

pub async fn reduce<N: Net>(party: &Party<'_, N>, data: &Operands, root: Option<usize>) -> Result<()> {
    let len = data.send.len();
    let divisible = len / data.unit() >= party.size && (party.size > 2 || root.is_none());
    match root {
        _ if divisible && len / party.size >= 4 * LONG => Box::pin(by_shares(party, data, root)).await,
        _ if divisible && len >= 2 * LONG && party.size > 2 => by_seats(party, data, root, true).await,
        Some(root) => up_the_tree(party, data, root).await,
        None => by_seats(party, data, None, false).await,
    }
}

/// Combines this rank's operand with that of `peer`, the lower rank's on the left.
fn combine<N: Net>(
    party: &Party<N>,
    data: &Operands,
    mine: &Buffer,
    peer: usize,
    theirs: &Buffer,
    result: &Buffer,
) -> Result<()> {
    let (left, right) = if party.rank < peer { (mine, theirs) } else { (theirs, mine) };
    data.reducer.combine(left, right, result)
}

/// Where a rank builds its result: in the user's buffer, if it has one.
fn workspace<N: Net>(party: &Party<N>, data: &Operands, root: Option<usize>) -> Result<Buffer> {
    if root.is_none_or(|root| root == party.rank) { Ok(data.receive.clone()) } else { Buffer::scratch(data.send.len()) }
}

async fn up_the_tree<N: Net>(party: &Party<'_, N>, data: &Operands, root: usize) -> Result<()> {
    let edges = Tree::new(party.size).edges(party.rank, root);
    let mut value = data.send.clone();
    if !edges.children.is_empty() {
        let (result, theirs) = (workspace(party, data, Some(root))?, Buffer::scratch(value.len())?);
        for (child, _) in edges.children.into_iter().rev() {
            party.receive(&theirs, child).checked().await?;
            combine(party, data, &value, child, &theirs, &result)?;
            value = result.clone();
        }
    }
    match edges.parent {
        Some(parent) => party.send(&value, parent).await.map(drop),
        None => {
            copy(&data.receive, &value);
            Ok(())
        }
    }
}

/// Recursive doubling among the tree's seats, after each pair has folded into one rank. With `halving`, two partners
/// each go on with only half of what they had, and the rounds are retraced to collect the result.
async fn by_seats<N: Net>(party: &Party<'_, N>, data: &Operands, root: Option<usize>, halving: bool) -> Result<()> {
    let tree = Tree::new(party.size);
    let seat = tree.seat_of(party.rank);
    let holder_of = |seat| holder(&tree.ranks_of(seat), root);
    let mate = tree.ranks_of(seat).find(|&rank| rank != party.rank);
    if holder_of(seat) != party.rank {
        party.send(&data.send, holder_of(seat)).await?;
        return party.exchange([], root.is_none().then(|| (holder_of(seat), data.receive.clone()))).await;
    }

    let (result, theirs) = (workspace(party, data, root)?, Buffer::scratch(data.send.len())?);
    let mut value = &data.send;
    if let Some(mate) = mate {
        party.receive(&theirs, mate).checked().await?;
        combine(party, data, value, mate, &theirs, &result)?;
        value = &result;
    }
    let mut kept = 0..result.len();
    let mut halved = SmallVec::<[(usize, Range<usize>, Range<usize>); 4]>::new();
    for bit in doublings(tree.seats()) {
        let mut given = kept.clone();
        if halving {
            let middle = kept.start + kept.len() / data.unit() / 2 * data.unit();
            let (low, high) = (kept.start..middle, middle..kept.end);
            (kept, given) = if seat & bit == 0 { (low, high) } else { (high, low) };
            halved.push((bit, kept.clone(), given.clone()));
        }
        let (peer, theirs) = (holder_of(seat ^ bit), theirs.slice(0, kept.len()));
        party.shift(&part(value, given), peer, &theirs, peer).await?;
        combine(party, data, &part(value, kept.clone()), peer, &theirs, &part(&result, kept.clone()))?;
        value = &result;
    }
    copy(&result, value);

    for (bit, kept, given) in halved.into_iter().rev() {
        let (peer, kept, given) = (holder_of(seat ^ bit), part(&result, kept), part(&result, given));
        match root {
            None => party.shift(&kept, peer, &given, peer).await?,
            Some(root) if (tree.seat_of(root) ^ seat) & bit == 0 => party.exchange([], [(peer, given)]).await?,
            Some(_) => return party.send(&kept, peer).await.map(drop),
        }
    }
    party.exchange(mate.filter(|_| root.is_none()).map(|mate| (mate, result)), []).await
}

/// Each rank reduces one share, and the shares are collected. No rank sends more than twice the data.
async fn by_shares<N: Net>(party: &Party<'_, N>, data: &Operands, root: Option<usize>) -> Result<()> {
    let shares = Shares::split(data.send.len(), party.size, data.unit());
    let (blocks, mine) = if root.is_none_or(|root| root == party.rank) {
        (Blocks::cut(&data.receive, &shares, party.size), part(&data.receive, shares.of(party.rank)))
    } else {
        (Blocks::unused(None), Buffer::scratch(shares.of(party.rank).len())?)
    };
    reduce_own_share(party, &data.with(&data.send, &mine), &shares, false).await?;
    match root {
        Some(root) => gather::gather(party, &mine, &blocks, root).await.map(drop),
        None => all::allgather(party, &mine, &blocks).await.map(drop),
    }
}

pub async fn reduce_scatter<N: Net>(
    party: &Party<'_, N>,
    data: &Operands,
    shares: &Shares,
    in_place: bool,
) -> Result<()> {
    if party.size <= 4 || data.send.len() / party.size >= LONG / 2 {
        return reduce_own_share(party, data, shares, in_place).await;
    }
    let all = Buffer::scratch(data.send.len())?;
    Box::pin(reduce(party, &data.with(&data.send, &all), None)).await?;
    data.receive.copy_from(&part(&all, shares.of(party.rank)));
    Ok(())
}

/// Every rank gets its share of every operand directly, a batch at a time, and evaluates the whole tree on it.
async fn reduce_own_share<N: Net>(
    party: &Party<'_, N>,
    data: &Operands,
    shares: &Shares,
    in_place: bool,
) -> Result<()> {
    let tree = Tree::new(party.size);
    let batch = (BATCH / party.size).max(4 * LONG).next_multiple_of(data.unit());
    let each = batch.min(data.receive.len());
    let (operands, scratch) = (Buffer::scratch(party.size * each)?, Buffer::scratch(temporaries(party.size) * each)?);
    for offset in pieces(shares.longest(), batch) {
        let outgoing = |rank| piece(&part(&data.send, shares.of(rank)), offset, batch);
        let result = piece(&data.receive, offset, batch);
        let incoming = |rank| operands.slice(rank * each, result.len());
        let moved = |buffer: Buffer| (offset == 0 || !buffer.is_empty()).then_some(buffer);
        all::pairwise(party, Fit::Exact, |rank| moved(outgoing(rank)), |rank| moved(incoming(rank))).await?;
        // In place, the result may cover a part of this rank's operand, but nothing that a later batch needs.
        if in_place {
            incoming(party.rank).copy_from(&outgoing(party.rank));
        }
        let operand = |rank| if rank == party.rank && !in_place { outgoing(rank) } else { incoming(rank) };
        let middle = |ranks: &Range<usize>| tree.middle(ranks);
        evaluate(&data.reducer, party.size, middle, operand, &scratch, &result)?;
    }
    Ok(())
}

/// After each round, a rank holds the reduction over twice as many ranks up to itself.
pub async fn scan<N: Net>(party: &Party<'_, N>, data: &Operands, inclusive: bool) -> Result<()> {
    let next = |distance| Some(party.rank + distance).filter(|&rank| rank < party.size);
    let theirs = Buffer::scratch(data.send.len())?;
    let (mut value, mut first) = (&data.send, 0);
    if !inclusive {
        // An exclusive scan is an inclusive one, on the ranks from 1 on, of their predecessors' operands.
        let (to, from) = (next(1).map(|to| (to, value.clone())), party.rank.checked_sub(1));
        party.exchange(to, from.map(|from| (from, theirs.clone()))).await?;
        if party.rank == 0 {
            return Ok(());
        }
        data.receive.copy_from(&theirs);
        (value, first) = (&data.receive, 1);
    }
    for distance in doublings(party.size - first) {
        let (to, from) = (next(distance), party.rank.checked_sub(distance).filter(|&from| from >= first));
        party.exchange(to.map(|to| (to, value.clone())), from.map(|from| (from, theirs.clone()))).await?;
        if from.is_some() {
            data.reducer.combine(&theirs, value, &data.receive)?;
            value = &data.receive;
        }
    }
    copy(&data.receive, value);
    Ok(())
}
