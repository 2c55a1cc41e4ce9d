//! Collective buffering, or two-phase I/O: where the ranks' bytes interleave finely, a few aggregators access the file
//! in large pieces.
//!
//! The accessed range is divided into one file domain for each aggregator, and each domain into blocks of the size of
//! the collective buffer. A rank sends each aggregator the layout of its bytes in that domain. From it both know which
//! blocks they share, so the data moves with no further handshake, straight between the two buffers.
//!
//! No data moves until all aggregators have their layouts and buffers. From then on every rank exchanges all its
//! messages, whatever fails. So none is left waiting, and none returns while its buffer is still in use.

use std::ops::Range;

use super::communicator::{FileComm, Tag};
use super::hints::{FileHints, Toggle};
use super::mode::IoDirection;
use super::storage::Storage;
use super::transfer::{FileTransfer, is_finer_than};
use super::union::union;
use crate::base::error::Result;
use crate::datatype::{Buffer, Course, Layout};
use crate::error;
use crate::p2p::Mode;
use crate::request::Request;

/// A rank whose runs are further apart than this gains nothing from aggregators.
const COARSE: usize = 256 << 10;
/// Domains and blocks start at multiples of this, so that two aggregators never share a page of the usual size.
const ALIGNMENT: usize = 4096;
/// With holes, aggregators have to write through a mapping too, so up to this many ranks do better with their own.
/// More would each fault in the same pages.
const MAPPING_RANKS: usize = 8;

/// A rank's vote on whether to aggregate. The greatest wins.
const INDIFFERENT: usize = 0;
const IF_INTERLEAVED_WITHOUT_HOLES: usize = 1;
const IF_INTERLEAVED: usize = 2;
const ALWAYS: usize = 3;
const NEVER: usize = 4;

/// How the file is divided among the aggregators. It is the same at all ranks.
struct FileDomains {
    start: isize,
    block_size: usize,
    domain_size: usize,
    aggregators: usize,
    /// Where a read stops.
    file_size: isize,
}

impl FileDomains {
    /// Collective. Returns `None` if each rank should access the file by itself.
    async fn agree(
        comm: &FileComm,
        storage: &Storage,
        hints: &FileHints,
        transfer: &FileTransfer,
    ) -> Result<Option<FileDomains>> {
        let FileTransfer { direction, region, .. } = transfer;
        let file_size = if *direction == IoDirection::Read { storage.size().ok() } else { Some(isize::MAX as usize) };
        let vote = match hints.buffering[*direction as usize] {
            _ if region.course() != Course::Forwards || file_size.is_none() => NEVER,
            Toggle::Disable => NEVER,
            Toggle::Enable => ALWAYS,
            Toggle::Automatic if !is_finer_than(region, COARSE) => INDIFFERENT,
            Toggle::Automatic if transfer.may_map(storage) && comm.size() <= MAPPING_RANKS => {
                IF_INTERLEAVED_WITHOUT_HOLES
            }
            Toggle::Automatic => IF_INTERLEAVED,
        };
        let (start, end) = (region.span().start as usize, region.span().end as usize);
        let mut all = comm
            .allgather([start, end, region.size(), vote, file_size.unwrap_or(0), hints.buffer_size, hints.aggregators])
            .await?;
        let greatest = |field: usize| all.iter().map(|words| words[field]).max().unwrap_or(0);
        let ([_, end, _, vote, file_size], [.., buffer_size, aggregators]) = (std::array::from_fn(greatest), all[0]);
        all.retain(|[start, end, ..]| start < end);
        all.sort_unstable();
        let interleaved = all.windows(2).any(|pair| pair[1][0] < pair[0][1]);
        let total = all.iter().fold(0usize, |total, &[_, _, size, ..]| total.saturating_add(size));
        let wanted = |&&[start, ..]: &&[usize; 7]| match vote {
            IF_INTERLEAVED_WITHOUT_HOLES => interleaved && total >= end - start,
            IF_INTERLEAVED => interleaved,
            vote => vote == ALWAYS,
        };
        Ok(all.first().filter(wanted).map(|&[start, ..]| {
            let start = start - start % ALIGNMENT;
            let domain_size = (end - start).div_ceil(aggregators).next_multiple_of(ALIGNMENT);
            let block_size = buffer_size.next_multiple_of(ALIGNMENT).min(domain_size);
            FileDomains { start: start as isize, block_size, domain_size, aggregators, file_size: file_size as isize }
        }))
    }

    fn domain(&self, aggregator: usize) -> Range<isize> {
        let start = |aggregator: usize| self.start.saturating_add_unsigned(aggregator * self.domain_size);
        start(aggregator)..start(aggregator + 1)
    }

    /// The end of the block that holds `offset`. It may lie past the end of the domain.
    fn end_of_block(&self, offset: isize) -> isize {
        let start = offset - (offset.abs_diff(self.start) % self.domain_size % self.block_size) as isize;
        start.saturating_add_unsigned(self.block_size)
    }
}

/// One rank's bytes in one aggregator's domain. Both keep one, and `peer` is the other.
struct Share {
    peer: usize,
    layout: Layout,
    /// The packed bytes that have been exchanged.
    done: usize,
}

impl Share {
    fn next_offset(&self) -> Option<isize> {
        (self.done < self.layout.size()).then(|| self.layout.offset_of(self.done))
    }

    /// Takes the bytes that are left below the offset `end`, and returns their packed positions.
    fn advance(&mut self, end: isize) -> Range<usize> {
        let reached = self.layout.position_of(end);
        std::mem::replace(&mut self.done, reached)..reached
    }
}

/// Carries out a collective access, and returns the number of this rank's bytes. If it is aggregated, it fails at every
/// rank or at none.
pub async fn perform(comm: &FileComm, storage: &Storage, hints: &FileHints, transfer: &FileTransfer) -> Result<usize> {
    let domains = if comm.size() > 1 { FileDomains::agree(comm, storage, hints, transfer).await? } else { None };
    let Some(domains) = domains else { return transfer.run(storage) };
    let region = transfer.region.clip(0..transfer.region.position_of(domains.file_size));
    let in_domain = |(aggregator, &peer)| {
        let (layout, packed) = region.cut(domains.domain(aggregator));
        (!packed.is_empty()).then(|| (Share { peer, layout, done: 0 }, transfer.data.slice(packed.start, packed.len())))
    };
    let own: Vec<_> = comm.candidates[..domains.aggregators].iter().enumerate().filter_map(in_domain).collect();

    let with_buffer =
        |shares: Vec<Share>| Ok((Buffer::scratch(if shares.is_empty() { 0 } else { domains.block_size })?, shares));
    let (buffer, served) = comm.agree(exchange_layouts(comm, &own).await.and_then(with_buffer)).await?;

    let mut requests = Vec::new();
    for (mut share, data) in own {
        while let Some(offset) = share.next_offset() {
            let bytes = share.advance(domains.end_of_block(offset));
            let data = data.slice(bytes.start, bytes.len());
            requests.push(post(comm, transfer.direction == IoDirection::Write, data, share.peer, Tag::Data));
        }
    }
    let outcome = serve(comm, storage, &domains, transfer, &buffer, served).await;
    comm.agree(outcome.and(complete(requests).await)).await.map(|()| region.size())
}

/// Sends the layouts of this rank's shares to their aggregators, and returns the shares in this rank's own domain.
async fn exchange_layouts(comm: &FileComm, own: &[(Share, Buffer)]) -> Result<Vec<Share>> {
    let mut encoded = vec![Vec::new(); comm.size()];
    own.iter().for_each(|(share, _)| share.layout.encode(&mut encoded[share.peer]));
    let lengths = comm.alltoall(&Vec::from_iter(encoded.iter().map(Vec::len))).await?;
    let (mut requests, mut received) = (Vec::new(), Vec::new());
    for (peer, len) in lengths.into_iter().enumerate().filter(|&(_, len)| len > 0) {
        // With no memory for a layout we still take its message, and drop the bytes.
        let space = Buffer::scratch(len);
        requests.push(post(comm, false, space.as_ref().cloned().unwrap_or_default(), peer, Tag::Layout));
        received.push(space.map(|space| (peer, space)));
    }
    for (peer, layout) in encoded.into_iter().enumerate().filter(|(_, layout)| !layout.is_empty()) {
        requests.push(post(comm, true, Buffer::from_vec(layout), peer, Tag::Layout));
    }
    let exchanged = complete(requests).await;
    let received = received.into_iter().collect::<Result<Vec<_>>>()?;
    exchanged?;
    let decode =
        |(peer, bytes): (_, Buffer)| Ok(Share { peer, layout: Layout::decode(&mut &bytes.to_vec()[..])?, done: 0 });
    received.into_iter().map(decode).collect()
}

fn post(comm: &FileComm, sending: bool, data: Buffer, peer: usize, tag: Tag) -> Request {
    let channel = &comm.inner.channel;
    if sending {
        channel.isend(&data, peer, tag as i32, Mode::Standard)
    } else {
        channel.irecv(data, Some(peer), Some(tag as i32))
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

/// An aggregator's work, a block at a time. After a failure it leaves the file alone, but still exchanges the data.
async fn serve(
    comm: &FileComm,
    storage: &Storage,
    domains: &FileDomains,
    own: &FileTransfer,
    buffer: &Buffer,
    mut shares: Vec<Share>,
) -> Result<()> {
    let mut outcome = Ok(());
    while let Some(start) = shares.iter().filter_map(Share::next_offset).min() {
        let end = domains.end_of_block(start);
        let part_of = |share: &mut Share| {
            Some(share.advance(end))
                .filter(|bytes| !bytes.is_empty())
                .map(|bytes| (share.peer, share.layout.clip(bytes)))
        };
        let parts: Vec<(usize, Layout)> = shares.iter_mut().filter_map(part_of).collect();
        let in_buffer = |layout: Layout| buffer.select(-start, layout).expect("the buffer holds a block");
        let region = union(start, parts.iter().map(|part| &part.1));
        let block = FileTransfer { data: in_buffer(region.clone()), region, ..*own };
        let access = || match block.run(storage)? {
            moved if moved < block.data.len() => Err(error!(Io, "{:?} shrank while it was being read", storage.path())),
            _ => Ok(()),
        };
        let reading = own.direction == IoDirection::Read;
        if reading {
            outcome = outcome.and_then(|()| access());
        }
        let requests =
            parts.into_iter().map(|(peer, part)| post(comm, reading, in_buffer(part), peer, Tag::Data)).collect();
        outcome = outcome.and(complete(requests).await);
        if !reading {
            outcome = outcome.and_then(|()| access());
        }
    }
    outcome
}
