//! Gather.
//!
//! Only the root knows how much room there is, and only each sender how much it fills. So what passes along the tree
//! are *records*: a rank, the length of its block, and the block if it is short. A long block goes straight to the root.

use super::rooted::others;
use crate::base::error::Result;
use crate::coll::collective::{Blocks, copy};
use crate::coll::plan::{Algorithm, Operation, RELAYED};
use crate::coll::point_to_point::PointToPoint;
use crate::coll::subteam::{Fit, Subteam};
use crate::coll::tree::Tree;
use crate::datatype::Buffer;

const HEADER: usize = 2 * size_of::<u32>();
pub const LONGEST_RECORD: usize = HEADER + RELAYED;
/// The length in the record of a block that goes straight to the root.
const DIRECT: u32 = u32::MAX;

pub async fn gather<P: PointToPoint>(
    team: &Subteam<'_, P>,
    send: &Buffer,
    receive: &Blocks,
    root: usize,
) -> Result<usize> {
    if team.plan(receive.shape(Operation::Gather)) == Algorithm::Tree {
        let records = join_records(team, &record(team.rank, send)?, LONGEST_RECORD, root).await?;
        finish_gather(team, &records, send, receive, root).await
    } else if team.rank == root {
        team.transfer(Fit::AtMost, [], others(team, receive), || copy(&receive.of(root), send)).await
    } else {
        team.deliver([(root, send.clone())], []).await
    }
}

pub fn record(rank: usize, block: &Buffer) -> Result<Buffer> {
    let (len, carried) = if block.len() <= RELAYED { (block.len() as u32, block.len()) } else { (DIRECT, 0) };
    let record = Buffer::scratch(HEADER + carried)?;
    record.write(0, [rank as u32, len].map(u32::to_ne_bytes).as_flattened());
    record.slice(HEADER, carried).copy_from(block);
    Ok(record)
}

/// The rank in the record at `offset`, its block if the record holds that, and the record's length.
fn parse(records: &Buffer, offset: usize) -> (usize, Option<Buffer>, usize) {
    let mut header = [[0; size_of::<u32>()]; 2];
    records.read(offset, header.as_flattened_mut());
    let [rank, len] = header.map(u32::from_ne_bytes);
    let block = (len != DIRECT).then(|| records.slice(offset + HEADER, len as usize));
    let record_len = HEADER + block.as_ref().map_or(0, Buffer::len);
    (rank as usize, block, record_len)
}

/// Closes the gaps between records that lie [`LONGEST_RECORD`] bytes apart.
pub fn compact_records(spaced: &Buffer) -> Buffer {
    let mut end = 0;
    for offset in (0..spaced.len()).step_by(LONGEST_RECORD) {
        let (.., len) = parse(spaced, offset);
        spaced.slice(end, len).copy_from(&spaced.slice(offset, len));
        end += len;
    }
    spaced.slice(0, end)
}

/// Passes each rank's `own` records, of at most `most` bytes, up the tree. The root gets them all.
pub async fn join_records<P: PointToPoint>(
    team: &Subteam<'_, P>,
    own: &Buffer,
    most: usize,
    root: usize,
) -> Result<Buffer> {
    let edges = Tree::new(team.size).edges(team.rank, root);
    let (all, mut end) = (Buffer::scratch(own.len() + (edges.subtree.len() - 1) * most)?, own.len());
    all.copy_from(own);
    for (child, ranks) in edges.children.into_iter().rev() {
        let room = all.slice(end, ranks.len() * most);
        end += room.len() - team.deliver([], [(child, room.clone())]).await?;
    }
    let records = all.slice(0, end);
    team.exchange(edges.parent.map(|parent| (parent, records.clone())), []).await?;
    Ok(records)
}

/// Once the root has all the `records`: puts their blocks in place, and moves the long ones.
pub async fn finish_gather<P: PointToPoint>(
    team: &Subteam<'_, P>,
    records: &Buffer,
    send: &Buffer,
    receive: &Blocks,
    root: usize,
) -> Result<usize> {
    if team.rank != root {
        return team.deliver((send.len() > RELAYED).then(|| (root, send.clone())), []).await;
    }
    copy(&receive.of(root), send);
    let (mut offset, mut long, mut unfilled) = (0, Vec::new(), Ok(0));
    while offset < records.len() {
        let (rank, block, len) = parse(records, offset);
        offset += len;
        match block {
            _ if rank == root => {}
            Some(block) => {
                receive.of(rank).copy_from(&block);
                unfilled = unfilled.and_then(|sum| Ok(sum + team.unfilled(rank, block.len(), receive.len_of(rank))?));
            }
            None => long.push((rank, receive.of(rank))),
        }
    }
    Ok(team.deliver([], long).await? + unfilled?)
}
