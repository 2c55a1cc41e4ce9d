//! Barrier, allgather and all-to-all: every rank hears from every other.

use smallvec::SmallVec;

use super::{LONG, doublings};
use crate::coll::collective::{Blocks, Shares, copy, part, piece};
use crate::coll::net::Net;
use crate::coll::party::Party;
use crate::datatype::Buffer;
use crate::error::Result;

/// How many peers a rank exchanges with at once.
const WINDOW: usize = 64;

/// Dissemination: after each round a rank has heard, at some remove, from twice as many.
pub async fn barrier<N: Net>(party: &Party<'_, N>) -> Result<()> {
    let nothing = Buffer::empty();
    for distance in doublings(party.size) {
        party.shift(&nothing, party.ahead(distance), &nothing, party.behind(distance)).await?;
    }
    Ok(())
}

pub async fn allgather<N: Net>(party: &Party<'_, N>, send: &Buffer, receive: &Blocks) -> Result<()> {
    let average = (0..party.size).map(|rank| receive.len_of(rank)).sum::<usize>() / party.size;
    if party.size > 3 && (average < LONG || receive.longest() / 2 > average) {
        return bruck_allgather(party, send, receive).await;
    }
    // A ring: each block moves one rank further in each round, straight between the users' buffers.
    for distance in 1..party.size {
        let passed = if distance == 1 { send.clone() } else { receive.of(party.behind(distance - 1)) };
        party.shift(&passed, party.ahead(1), &receive.of(party.behind(distance)), party.behind(1)).await?;
    }
    copy(&receive.of(party.rank), send);
    Ok(())
}

/// Each rank collects the blocks from its own onwards, doubling their number in each round.
async fn bruck_allgather<N: Net>(party: &Party<'_, N>, send: &Buffer, receive: &Blocks) -> Result<()> {
    let shares = Shares::from_lengths((0..party.size).map(|distance| receive.len_of(party.ahead(distance))));
    let all = Buffer::scratch(shares.span(0..party.size).len())?;
    part(&all, shares.of(0)).copy_from(send);
    for held in doublings(party.size) {
        let count = held.min(party.size - held);
        let (known, new) = (part(&all, shares.span(0..count)), part(&all, shares.span(held..held + count)));
        party.shift(&known, party.behind(held), &new, party.ahead(held)).await?;
    }
    for distance in 0..party.size {
        receive.of(party.ahead(distance)).copy_from(&part(&all, shares.of(distance)));
    }
    Ok(())
}

pub async fn alltoall<N: Net>(party: &Party<'_, N>, send: Option<&Blocks>, receive: &Blocks) -> Result<()> {
    if let Some(each) = receive.each().filter(|&each| party.size > 8 && each <= LONG / 32) {
        return bruck_alltoall(party, send.unwrap_or(receive), receive, each).await;
    }
    let Some(send) = send else { return alltoall_in_place(party, receive).await };
    // Sparse patterns are common where the lengths are listed. Both ends know which blocks are empty.
    let moved = |blocks: &Blocks, rank| (blocks.each().is_some() || blocks.len_of(rank) > 0).then(|| blocks.of(rank));
    copy(&receive.of(party.rank), &send.of(party.rank));
    pairwise(party, |rank| moved(send, rank), |rank| moved(receive, rank)).await
}

/// Transfers directly to and from every other rank, staggered so that no rank is everyone's first.
pub async fn pairwise<N: Net>(
    party: &Party<'_, N>,
    to: impl Fn(usize) -> Option<Buffer>,
    from: impl Fn(usize) -> Option<Buffer>,
) -> Result<()> {
    for first in (1..party.size).step_by(WINDOW) {
        let distances = first..party.size.min(first + WINDOW);
        let sends: SmallVec<[_; 2]> =
            distances.clone().map(|d| party.ahead(d)).filter_map(|r| Some((r, to(r)?))).collect();
        let receives: SmallVec<[_; 2]> =
            distances.map(|d| party.behind(d)).filter_map(|r| Some((r, from(r)?))).collect();
        party.exchange(sends, receives).await?;
    }
    Ok(())
}

/// Ranks whose numbers have the same sum swap their blocks, so only the blocks under way need a copy.
async fn alltoall_in_place<N: Net>(party: &Party<'_, N>, blocks: &Blocks) -> Result<()> {
    for first in (0..party.size).step_by(WINDOW) {
        let (mut sends, mut receives) = (Vec::new(), Vec::new());
        for sum in first..party.size.min(first + WINDOW) {
            let peer = (sum + party.size - party.rank) % party.size;
            if peer != party.rank {
                let saved = Buffer::scratch(blocks.len_of(peer))?;
                saved.copy_from(&blocks.of(peer));
                sends.push((peer, saved));
                receives.push((peer, blocks.of(peer)));
            }
        }
        party.exchange(sends, receives).await?;
    }
    Ok(())
}

/// A block that has `distance` to go makes one hop for each bit of it.
async fn bruck_alltoall<N: Net>(party: &Party<'_, N>, send: &Blocks, receive: &Blocks, each: usize) -> Result<()> {
    let total = party.size * each;
    let (held, leaving, arriving) = (Buffer::scratch(total)?, Buffer::scratch(total / 2)?, Buffer::scratch(total / 2)?);
    for distance in 0..party.size {
        held.slice(distance * each, each).copy_from(&send.of(party.ahead(distance)));
    }
    for hop in doublings(party.size) {
        // The blocks that move lie in runs, which are packed back to back.
        let starts = (hop..party.size).step_by(2 * hop);
        let runs = || starts.clone().map(|start| piece(&held, start * each, hop * each)).enumerate();
        let len = starts.clone().map(|start| hop.min(party.size - start) * each).sum();
        runs().for_each(|(index, run)| piece(&leaving, index * hop * each, run.len()).copy_from(&run));
        party.shift(&leaving.slice(0, len), party.ahead(hop), &arriving.slice(0, len), party.behind(hop)).await?;
        runs().for_each(|(index, run)| run.copy_from(&piece(&arriving, index * hop * each, run.len())));
    }
    for distance in 0..party.size {
        receive.of(party.behind(distance)).copy_from(&held.slice(distance * each, each));
    }
    Ok(())
}
