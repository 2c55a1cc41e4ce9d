//! Barrier, allgather and all-to-all: every rank hears from every other.

use smallvec::SmallVec;

use super::{LONG, doublings};
use crate::base::error::Result;
use crate::coll::collective::{Blocks, Shares, copy, part, piece};
use crate::coll::net::Net;
use crate::coll::party::{Fit, Party};
use crate::datatype::Buffer;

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

pub async fn allgather<N: Net>(party: &Party<'_, N>, send: &Buffer, receive: &Blocks) -> Result<usize> {
    let average = (0..party.size).map(|rank| receive.len_of(rank)).sum::<usize>() / party.size;
    let bundles = party.size > 3 && (average < LONG || receive.longest() / 2 > average);
    if bundles && bruck_allgather(party, send, receive).await? {
        return Ok(0);
    }
    // A ring: each block moves one rank further in each round, straight between the users' buffers.
    let (mut passed, mut unfilled) = (send.clone(), 0);
    for distance in 1..party.size {
        let room = receive.of(party.behind(distance));
        let left = party.deliver([(party.ahead(1), passed)], [(party.behind(1), room.clone())]).await?;
        passed = room.slice(0, room.len() - left);
        unfilled += left;
    }
    copy(&receive.of(party.rank), send);
    Ok(unfilled)
}

/// Each rank collects the blocks from its own onwards, doubling their number in each round.
///
/// That needs full blocks. A rank that does not fill its own, or has heard of one, sends empty messages from then on.
/// In the end all ranks have heard, have written nothing, and return false.
async fn bruck_allgather<N: Net>(party: &Party<'_, N>, send: &Buffer, receive: &Blocks) -> Result<bool> {
    let shares = Shares::from_lengths((0..party.size).map(|distance| receive.len_of(party.ahead(distance))));
    let all = Buffer::scratch(shares.span(0..party.size).len())?;
    part(&all, shares.of(0)).copy_from(send);
    let mut full = send.len() == receive.len_of(party.rank);
    for held in doublings(party.size) {
        let count = held.min(party.size - held);
        let (known, new) = (part(&all, shares.span(0..count)), part(&all, shares.span(held..held + count)));
        let known = if full { known } else { Buffer::empty() };
        full &= party.deliver([(party.behind(held), known)], [(party.ahead(held), new)]).await? == 0;
    }
    if full {
        for distance in 0..party.size {
            receive.of(party.ahead(distance)).copy_from(&part(&all, shares.of(distance)));
        }
    }
    Ok(full)
}

pub async fn alltoall<N: Net>(party: &Party<'_, N>, send: Option<&Blocks>, receive: &Blocks) -> Result<usize> {
    if let Some(each) = receive.each().filter(|&each| party.size > 8 && each <= LONG / 32) {
        return bruck_alltoall(party, send.unwrap_or(receive), receive, each).await.map(|()| 0);
    }
    let Some(send) = send else { return alltoall_in_place(party, receive).await.map(|()| 0) };
    // Sparse patterns are common where the lengths are listed. Both ends know which blocks are empty.
    let moved = |blocks: &Blocks, rank| (blocks.each().is_some() || blocks.len_of(rank) > 0).then(|| blocks.of(rank));
    copy(&receive.of(party.rank), &send.of(party.rank));
    pairwise(party, Fit::AtMost, |rank| moved(send, rank), |rank| moved(receive, rank)).await
}

/// Transfers directly to and from every other rank, staggered so that no rank is everyone's first.
pub async fn pairwise<N: Net>(
    party: &Party<'_, N>,
    fit: Fit,
    to: impl Fn(usize) -> Option<Buffer>,
    from: impl Fn(usize) -> Option<Buffer>,
) -> Result<usize> {
    let mut unfilled = 0;
    for first in (1..party.size).step_by(WINDOW) {
        let distances = first..party.size.min(first + WINDOW);
        let sends: SmallVec<[_; 2]> =
            distances.clone().map(|d| party.ahead(d)).filter_map(|r| Some((r, to(r)?))).collect();
        let receives: SmallVec<[_; 2]> =
            distances.map(|d| party.behind(d)).filter_map(|r| Some((r, from(r)?))).collect();
        unfilled += party.transfer(fit, sends, receives, || ()).await?;
    }
    Ok(unfilled)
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
