//! A board: memory on which the ranks of one node run collectives without messages.
//!
//! A collective is a series of *steps* that all ranks take in the same order. In a step, each rank may write data to
//! an area, posts a stamped cache line, and then reads the areas of those whose stamps it has seen. To post a step
//! is also to promise to have finished reading all earlier ones, which tells the others when they may reuse an area.
//!
//! A stamp holds the step's number and a hash of the signatures of all calls so far. The one comparison that a waiter
//! makes anyway thus also finds a mismatch, even in an earlier call in which neither rank looked at the other.

mod algorithms;
mod brief;
#[expect(unsafe_code, reason = "lays structures over shared memory")]
mod memory;

use std::future::poll_fn;
use std::ops::Range;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::task::Poll;

pub use brief::Brief;
use memory::{CHUNK, CHUNKS, INLINE, LINES, Memory, Scratch};

use super::bytes::{read_word, word};
use super::collective::{Blocks, Collective};
use super::messages;
use super::net::Net;
use super::party::Party;
use super::signature::{Signature, mix};
use super::tree::temporaries;
use crate::base::error::Result;
use crate::datatype::{Buffer, Span};
use crate::node::Node;
use crate::sys::doorbell::Doorbell;

/// The bits of a stamp that number the step.
const STEP_MASK: u64 = u16::MAX as u64;
/// How often a blocking call looks at a line before it turns to the rest of progress: about a microsecond.
const SPINS: u32 = 64;

/// One rank's view of a board. Calls use it one at a time, so its counters need no atomic updates.
pub struct Board {
    memory: Memory,
    rank: usize,
    size: usize,
    /// The communicator's number for each rank of the board.
    ranks: Box<[usize]>,
    node: &'static Node,
    others: Box<[&'static Doorbell]>,
    scratch: Scratch,
    /// The last step opened.
    step: AtomicU64,
    /// A step that every rank is known to have posted.
    cleared: AtomicU64,
    history: AtomicU64,
    /// The last step that used each chunk.
    chunk_steps: [AtomicU64; CHUNKS],
}

/// A step in which each rank has `len` bytes.
#[derive(Clone, Copy)]
struct Step {
    number: u64,
    stamp: u64,
    chunk: Option<usize>,
    len: usize,
    /// Whether two ranks that exchange data should write it into each other's areas. They do on every other use of a
    /// chunk, so that each writes where it last read: its core then already owns those cache lines.
    crosses: bool,
}

impl Step {
    #[inline(always)]
    fn new(number: u64, stamp: u64, len: usize) -> Step {
        let chunk = (len > INLINE).then_some(number as usize % CHUNKS);
        Step { number, stamp, chunk, len, crosses: chunk.is_some() && number as usize & CHUNKS != 0 }
    }
}

impl Board {
    /// Sets up a board for a party on one node. All its ranks get one, or none does.
    pub async fn negotiate<N: Net>(party: &Party<'_, N>, net: &N) -> Result<Option<Board>> {
        if party.size == 1 || party.size > CHUNK / 64 {
            return Ok(None);
        }
        let node = net.node();
        let created =
            node.filter(|_| party.rank == 0).and_then(|node| Memory::create(node, party.size, N::MOST_BOARDS));
        let data = word(created.as_ref().map_or(0, Memory::offset));
        messages::perform(party, &Collective::Bcast { data: data.clone(), root: 0 }).await?;
        let offset = read_word(&data);
        if offset == 0 {
            return Ok(None);
        }

        let board = node.and_then(|node| {
            let ranks: Box<[usize]> = (0..party.size).map(|rank| party.outer(rank)).collect();
            let others = ranks
                .iter()
                .filter(|&&rank| rank != net.rank())
                .map(|&rank| Some(node.doorbells.of(node.local_rank_of(net.process(rank))?)));
            Some(Board {
                memory: created.or_else(|| Memory::attach(node, offset, party.size, N::MOST_BOARDS))?,
                rank: party.rank,
                size: party.size,
                node,
                others: others.collect::<Option<_>>()?,
                ranks,
                scratch: Scratch::new(temporaries(party.size) * CHUNK)?,
                step: AtomicU64::new(0),
                cleared: AtomicU64::new(0),
                history: AtomicU64::new(0),
                chunk_steps: Default::default(),
            })
        });
        let votes = Buffer::scratch(party.size)?;
        let (send, receive) =
            (Buffer::from_vec(vec![board.is_some().into()]), Blocks::Even { whole: votes.clone(), each: 1 });
        messages::perform(party, &Collective::Allgather { send, receive }).await?;
        Ok(board.filter(|_| !votes.to_vec().contains(&0)))
    }

    #[inline]
    pub fn size(&self) -> usize {
        self.size
    }

    /// Begins a call, or one phase of it.
    #[inline(always)]
    pub fn begin(&self, signature: Signature) -> Pen<'_> {
        let history = mix(mix(self.history.load(Relaxed), signature.word), signature.size);
        self.history.store(history, Relaxed);
        let spins = if signature.is_nonblocking() || self.node.cores.oversubscribed() { 0 } else { SPINS };
        Pen { board: self, signature, history: history & !STEP_MASK, spins }
    }

    /// The signature on the line of `rank` for `step`.
    #[inline(always)]
    fn posted(&self, rank: usize, step: u64) -> Signature {
        let line = self.memory.line(rank, step);
        Signature { word: line.word.load(Relaxed), size: line.size.load(Relaxed) }
    }

    /// Explains why the stamp of `rank` for `step` is not this rank's. Once a mismatch has been reported the histories
    /// differ for good, and only the step whose data is `needed` has to agree.
    #[cold]
    fn compare(&self, rank: usize, step: u64, needed: bool) -> Result<()> {
        let reported = self.memory.mismatch_reported();
        let first = match reported.load(Acquire) {
            0 => step.saturating_sub(LINES as u64 - 1).max(1),
            _ => step + u64::from(!needed),
        };
        let signature = |rank, step| {
            let signature = self.posted(rank, step);
            (self.memory.line(rank, step).stamp.load(Acquire) & STEP_MASK == step & STEP_MASK).then_some(signature)
        };
        let both = (first..=step).filter_map(|step| signature(self.rank, step).zip(signature(rank, step)));
        let Some((mine, theirs)) = both.into_iter().find(|(mine, theirs)| !mine.agrees_with(*theirs)) else {
            return Ok(());
        };
        reported.store(1, Release);
        Err(mine.mismatch(self.ranks[rank], theirs))
    }
}

/// One call's use of a board.
#[derive(Clone, Copy)]
pub struct Pen<'a> {
    board: &'a Board,
    signature: Signature,
    history: u64,
    spins: u32,
}

impl Pen<'_> {
    /// Starts the next step, unless others may still read what it would overwrite. Then it gives the step that they all
    /// have to post first. The previous step must have been posted.
    #[inline(always)]
    fn try_open(&self, len: usize) -> std::result::Result<Step, u64> {
        let board = self.board;
        let number = board.step.load(Relaxed) + 1;
        let step = Step::new(number, self.history | number & STEP_MASK, len);
        let line_free = (number + 1).saturating_sub(LINES as u64);
        let chunk_free =
            step.chunk.map(|chunk| board.chunk_steps[chunk].load(Relaxed)).map_or(0, |last| last + last.min(1));
        if board.cleared.load(Relaxed) < line_free.max(chunk_free) {
            // Asking for half of the lines at once spares the next steps a look at everyone.
            return Err(chunk_free.max(number.saturating_sub(LINES as u64 / 2)));
        }
        self.prolong(step, step);
        board.step.store(number, Relaxed);
        Ok(step)
    }

    /// A step that this rank has posted without data, now that it knows that others have `len` bytes in it.
    #[inline(always)]
    fn widen(&self, step: Step, len: usize) -> Step {
        let step = Step::new(step.number, step.stamp, len);
        self.prolong(step, step);
        step
    }

    /// The pen of a rank that tells the others that it sends `len` bytes in this call.
    #[inline(always)]
    fn sending(self, len: usize) -> Self {
        Pen { signature: self.signature.with_own_size(len), ..self }
    }

    /// What `rank`, which has posted `step`, says that it sends.
    #[inline(always)]
    fn sent_by(&self, rank: usize, step: Step) -> usize {
        self.board.posted(rank, step.number).size as usize
    }

    /// How much of `room` stays unfilled when `sent` bytes come from a rank. They must fit.
    #[inline]
    fn unfilled(&self, from: usize, sent: usize, room: usize) -> Result<usize> {
        self.signature.unfilled(self.board.ranks[from], sent, room)
    }

    #[inline]
    async fn open(&self, len: usize) -> Result<Step> {
        let board = self.board;
        loop {
            match self.try_open(len) {
                Ok(step) => return Ok(step),
                Err(wanted) => {
                    let stamp = board.memory.line(board.rank, wanted).stamp.load(Relaxed);
                    self.watch(wanted, stamp, 0..board.size, false).await?;
                    board.cleared.store(wanted, Relaxed);
                }
            }
        }
    }

    /// Lets ranks go on reading the areas of `step` until they post the step after `later`.
    #[inline(always)]
    fn prolong(&self, step: Step, later: Step) {
        step.chunk.inspect(|&chunk| self.board.chunk_steps[chunk].store(later.number, Relaxed));
    }

    #[inline(always)]
    fn area(&self, step: Step, rank: usize) -> Span {
        self.board.memory.data(rank, step.number, step.chunk, step.len)
    }

    /// Where `writer` leaves what it has for all the others.
    #[inline(always)]
    fn notice(&self, step: Step, writer: usize) -> Span {
        self.area(step, writer ^ usize::from(self.board.size == 2 && step.crosses))
    }

    #[inline(always)]
    fn post(&self, step: Step) {
        let line = self.board.memory.line(self.board.rank, step.number);
        line.word.store(self.signature.word, Relaxed);
        line.size.store(self.signature.size, Relaxed);
        line.stamp.store(step.stamp, Release);
        // The next line travels to this core while the rank waits, rather than when it has something to post.
        self.board.memory.line(self.board.rank, step.number + 1).claim.store(0, Relaxed);
        for doorbell in &self.board.others {
            doorbell.notify();
        }
        self.board.node.doorbells.stay_awake();
    }

    /// Drops from the front of `ranks` those that have posted `step` with `stamp`, and says whether none are left.
    #[inline(always)]
    fn skip_posted(&self, step: u64, stamp: u64, ranks: &mut Range<usize>, spins: &mut u32) -> bool {
        while ranks.start < ranks.end {
            if ranks.start != self.board.rank {
                let line = self.board.memory.line(ranks.start, step);
                loop {
                    match line.stamp.load(Acquire).wrapping_sub(stamp) {
                        0 => break,
                        behind if (behind as i16) < 0 && *spins > 0 => *spins -= 1,
                        _ => return false,
                    }
                    std::hint::spin_loop();
                }
            }
            ranks.start += 1;
        }
        true
    }

    /// Waits until `ranks` have posted `step`, which this rank has posted with `stamp`.
    #[inline]
    fn watch(&self, step: u64, stamp: u64, mut ranks: Range<usize>, needed: bool) -> impl Future<Output = Result<()>> {
        let mut spins = self.spins;
        poll_fn(move |context| {
            while !self.skip_posted(step, stamp, &mut ranks, &mut spins) {
                match self.board.memory.line(ranks.start, step).stamp.load(Acquire).wrapping_sub(stamp) {
                    behind if (behind as i16) < 0 => {
                        // No event tells of a new stamp, so this has to be polled again.
                        context.waker().wake_by_ref();
                        return Poll::Pending;
                    }
                    differs if differs as i16 == 0 && differs != 0 => self.board.compare(ranks.start, step, needed)?,
                    _ => {}
                }
                ranks.start += 1;
            }
            Poll::Ready(Ok(()))
        })
    }

    /// Waits until the areas of `ranks` may be read, for a step that this rank has posted.
    #[inline]
    fn wait(&self, step: Step, ranks: Range<usize>) -> impl Future<Output = Result<()>> {
        self.watch(step.number, step.stamp, ranks, true)
    }

    /// Notes that this rank has waited for all the others.
    #[inline]
    fn heard_all(&self, step: Step) {
        self.board.cleared.store(step.number, Relaxed);
    }

    /// Takes a step without data. For a call that goes by messages, this lets ranks in another call notice.
    #[inline]
    pub async fn announce(&self) -> Result<()> {
        self.post(self.open(0).await?);
        Ok(())
    }
}
