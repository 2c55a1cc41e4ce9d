//! Collective buffering: where the ranks' bytes interleave finely, a few aggregators access the file in large pieces.
//!
//! The accessed range is divided into one domain for each aggregator, and each domain into windows. A rank sends each
//! aggregator the layout of its bytes in that domain. From it both know which windows they share, so the data moves
//! with no further handshake, straight between the program's buffer and its places in the window.

use std::ops::Range;

use super::access::Transfer;
use super::hints::Switch;
use super::storage::{Manner, Stage, is_finer_than};
use super::union::union;
use super::{Direction, File};
use crate::datatype::{Buffer, Course, Layout};
use crate::error;
use crate::error::Result;
use crate::p2p::Mode;
use crate::request::Request;

/// A rank whose runs are further apart than this does as well by itself.
const COARSE: usize = 256 << 10;
/// Windows start at multiples of this, so that two aggregators never share a block of the usual size.
const BLOCK: usize = 4096;

const LAYOUT_TAG: i32 = 0;
const DATA_TAG: i32 = 1;

/// What a rank thinks of aggregating. The greatest opinion prevails.
const INDIFFERENT: usize = 0;
const IF_INTERLEAVED: usize = 1;
const ALWAYS: usize = 2;
const NEVER: usize = 3;

/// The same at all ranks.
struct Plan {
    start: isize,
    window: usize,
    domain: usize,
    aggregators: usize,
    file_size: isize,
}

impl Plan {
    /// `None` if the ranks do better each by itself.
    async fn agree(file: &File, transfer: &Transfer) -> Result<Option<Plan>> {
        let Transfer { manner, hints, region, .. } = transfer;
        let file_size =
            if manner.direction == Direction::Read { file.storage.size().ok() } else { Some(isize::MAX as usize) };
        let opinion = match hints.buffering[manner.direction as usize] {
            _ if manner.atomic || region.course() != Course::Forwards || file_size.is_none() => NEVER,
            Switch::Disable => NEVER,
            Switch::Enable => ALWAYS,
            Switch::Automatic if is_finer_than(region, COARSE) => IF_INTERLEAVED,
            Switch::Automatic => INDIFFERENT,
        };
        let (start, end) = (region.span().start as usize, region.span().end as usize);
        let mut all = file
            .party
            .allgather([start, end, opinion, file_size.unwrap_or(0), hints.window, hints.aggregators])
            .await?;
        let greatest = |field: usize| all.iter().map(|words| words[field]).max().unwrap_or(0);
        let ([_, end, opinion, file_size], [.., window, aggregators]) = (std::array::from_fn(greatest), all[0]);
        all.retain(|[start, end, ..]| start < end);
        all.sort_unstable();
        let interleaved = all.windows(2).any(|pair| pair[1][0] < pair[0][1]);
        let wanted = opinion == ALWAYS || opinion == IF_INTERLEAVED && interleaved;
        Ok(all.first().filter(|_| wanted).map(|&[start, ..]| {
            let start = start - start % BLOCK;
            let domain = (end - start).div_ceil(aggregators).next_multiple_of(BLOCK);
            Plan {
                start: start as isize,
                window: window.next_multiple_of(BLOCK),
                domain,
                aggregators,
                file_size: file_size as isize,
            }
        }))
    }

    fn domain(&self, aggregator: usize) -> Range<isize> {
        let start = |aggregator: usize| self.start.saturating_add_unsigned(aggregator * self.domain);
        start(aggregator)..start(aggregator + 1)
    }

    /// The window around `offset`. Its end may reach past that of the domain.
    fn window(&self, offset: isize) -> Range<isize> {
        let start = offset - (offset.abs_diff(self.start) % self.domain % self.window) as isize;
        start..start.saturating_add_unsigned(self.window)
    }
}

/// One rank's bytes in one domain, and how far the two have got with them.
struct Share {
    peer: usize,
    layout: Layout,
    done: usize,
}

impl Share {
    fn next_offset(&self) -> Option<isize> {
        (self.done < self.layout.size()).then(|| self.layout.offset_of(self.done))
    }

    /// The packed bytes that are left below `end`.
    fn advance(&mut self, end: isize) -> Range<usize> {
        let reached = self.layout.position_of(end);
        std::mem::replace(&mut self.done, reached)..reached
    }
}

/// Carries out a collective access, and returns this rank's bytes. Once it is aggregated, all ranks share any failure.
pub async fn perform(file: &File, transfer: &Transfer) -> Result<usize> {
    let Transfer { manner, region, data, .. } = transfer;
    let plan = if file.party.comm.size() > 1 { Plan::agree(file, transfer).await? } else { None };
    let Some(plan) = plan else { return file.storage.transfer(*manner, region, data) };
    let region = region.clip(0..region.position_of(plan.file_size));
    let channel = &file.party.comm.channel;

    let (mut requests, mut lengths) = (Vec::new(), vec![0; file.party.comm.size()]);
    for (aggregator, &peer) in file.party.candidates[..plan.aggregators].iter().enumerate() {
        let (layout, packed) = region.cut(plan.domain(aggregator));
        if packed.is_empty() {
            continue;
        }
        let mut encoded = Vec::new();
        layout.encode(&mut encoded);
        lengths[peer] = encoded.len();
        requests.push(channel.isend(&Buffer::from_vec(encoded), peer, LAYOUT_TAG, Mode::Standard));
        let mut share = Share { peer, layout, done: 0 };
        while let Some(offset) = share.next_offset() {
            let bytes = share.advance(plan.window(offset).end);
            let data = data.slice(packed.start + bytes.start, bytes.len());
            requests.push(post(file, manner.direction == Direction::Write, data, peer));
        }
    }

    let mut shares = Vec::new();
    for (peer, len) in file.party.alltoall(&lengths).await?.into_iter().enumerate().filter(|&(_, len)| len > 0) {
        let encoded = Buffer::scratch(len)?;
        channel.irecv(encoded.clone(), Some(peer), Some(LAYOUT_TAG)).await?;
        shares.push(Share { peer, layout: Layout::decode(&mut &encoded.to_vec()[..])?, done: 0 });
    }
    let served = serve(file, &plan, *manner, shares).await;
    let outcome = served.and(complete(requests).await);
    file.party.agree(outcome).await.map(|()| region.size())
}

fn post(file: &File, sending: bool, data: Buffer, peer: usize) -> Request {
    let channel = &file.party.comm.channel;
    if sending {
        channel.isend(&data, peer, DATA_TAG, Mode::Standard)
    } else {
        channel.irecv(data, Some(peer), Some(DATA_TAG))
    }
}

/// Waits for all, even after one has failed.
async fn complete(requests: Vec<Request>) -> Result<()> {
    let mut outcome = Ok(());
    for request in requests {
        outcome = outcome.and(request.await.map(drop));
    }
    outcome
}

/// An aggregator's part. After the file has failed it still exchanges the data, so that no rank is left waiting.
async fn serve(file: &File, plan: &Plan, manner: Manner, mut shares: Vec<Share>) -> Result<()> {
    let (mut stage, mut outcome) = (Stage::default(), Ok(()));
    while let Some(start) = shares.iter().filter_map(Share::next_offset).min() {
        let end = plan.window(start).end;
        let part_of = |share: &mut Share| {
            Some(share.advance(end))
                .filter(|bytes| !bytes.is_empty())
                .map(|bytes| (share.peer, share.layout.clip(bytes)))
        };
        let parts: Vec<(usize, Layout)> = shares.iter_mut().filter_map(part_of).collect();
        let covered = union(start, parts.iter().map(|part| &part.1));
        let window = stage.of(covered.span().len())?;
        let places = |layout: Layout| window.select(-start, layout).expect("the window spans its parts");
        let access = || match file.storage.transfer(manner, &covered, &places(covered.clone()))? {
            moved if moved < covered.size() => {
                Err(error!(Io, "{:?} shrank while it was being read", file.storage.path()))
            }
            _ => Ok(()),
        };
        let reading = manner.direction == Direction::Read;
        if reading {
            outcome = outcome.and_then(|()| access());
        }
        let requests = parts.into_iter().map(|(peer, part)| post(file, reading, places(part), peer)).collect();
        outcome = outcome.and(complete(requests).await);
        if !reading {
            outcome = outcome.and_then(|()| access());
        }
    }
    outcome
}
