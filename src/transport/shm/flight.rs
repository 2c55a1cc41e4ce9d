//! A long payload, which its receiver reads while its sender is still writing it.
//!
//! A receiver that comes early may instead invite the sender to copy straight between their buffers, half each. The
//! sender never waits to be invited, so a send takes no longer if the receiver is busy.

use std::cell::RefCell;
use std::ops::Range;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicU64};

use super::node::Node;
use super::ring::{SLOT_PAYLOAD, Slot};
use super::single_copy::Remote;
use crate::datatype::Buffer;
use crate::process::Process;
use crate::sys::cache::prefetch_all_to_write;
use crate::sys::cross_memory::Direction;
use crate::sys::spin::spin_until;
use crate::transport::Body;
use crate::transport::method::{Chooser, Method};

/// Below this size, two system calls cost more than they can save.
const WORTH_SHARING: usize = 16 << 10;
/// A payload is written in about this many pieces, within the bounds of [`PIECE`].
const PIECES: usize = 8;
/// Each piece costs the transfer of a cache line, and the first keeps the receiver waiting.
pub const PIECE: Range<usize> = 2 << 10..8 << 10;
/// The sender takes the lines for so many bytes while it writes as many before them.
const BLOCK: usize = 1 << 10;

// The states of `Log::reply`.
const SILENT: u32 = 0;
const INVITED: u32 = 1;
const HAS_READ: u32 = 2;
const COULD_NOT_READ: u32 = 3;

/// What the two sides tell each other. It takes the place of an inline payload in the slot.
#[repr(C)]
pub struct Log {
    /// The bytes in the arena so far.
    written: AtomicU32,
    reply: AtomicU32,
    /// The sender's buffer, or 0 if the receiver may not invite it.
    source: AtomicU64,
    destination: AtomicU64,
    /// Whether the sender has written its half at the destination, and now waits for the reply.
    placed: AtomicBool,
}

/// Has the kernel copy one side's half of `len` bytes.
///
/// # Safety
/// `local` is valid for `len` bytes.
unsafe fn copy_half(node: &Node, direction: Direction, local: *mut u8, remote: Remote, len: usize) -> bool {
    let half = if direction == Direction::Read { 0..len / 2 } else { len / 2..len };
    // SAFETY: the caller's promise.
    node.copy(direction, &unsafe { Buffer::bytes(local, len) }, remote, half)
}

impl Log {
    #[inline(always)]
    pub fn of(slot: &Slot) -> &Log {
        const { assert!(size_of::<Log>() <= SLOT_PAYLOAD) };
        // SAFETY: the slot's payload is aligned and large enough, and both sides access it atomically for such a frame.
        unsafe { &*slot.payload().cast() }
    }

    /// The address of `body`, if its receiver may invite us to share the copy.
    pub fn offer(node: &Node, to: Process, body: Body) -> Option<*mut u8> {
        body.address().filter(|_| body.size() >= WORTH_SHARING && to != node.me() && node.may_copy_with(to))
    }

    /// Comes before the frame is published.
    #[inline(always)]
    pub fn begin(&self, written: usize, offer: Option<*mut u8>) {
        self.written.store(written as u32, Relaxed);
        self.reply.store(SILENT, Relaxed);
        self.source.store(offer.map_or(0, |address| address as u64), Relaxed);
        self.placed.store(false, Relaxed);
    }

    /// Moves all of a published `body` to the receiver `to`. With an `offer`, no other sender may use the ring.
    ///
    /// # Safety
    /// `arena` is valid for the body's size.
    pub unsafe fn write(&self, body: Body, arena: *mut u8, mut offer: Option<*mut u8>, node: &Node, to: Process) {
        let len = body.size();
        let piece = (len / PIECES).next_multiple_of(PIECE.start).min(PIECE.end);
        let block = if body.address().is_some() { BLOCK } else { piece };
        prefetch_all_to_write(arena, BLOCK);
        let (mut done, mut told) = (0, 0);
        while done < len {
            if let Some(source) = offer.take_if(|_| self.reply.load(Acquire) != SILENT) {
                let remote = Remote { process: to, address: self.destination.load(Relaxed) };
                // SAFETY: the offer is the address of the body.
                if unsafe { copy_half(node, Direction::Write, source, remote, len) } {
                    self.placed.store(true, Release);
                    if spin_until(|| Some(self.reply.load(Acquire)).filter(|&reply| reply != INVITED)) == HAS_READ {
                        return;
                    }
                }
            }
            let end = len.min(done + block);
            prefetch_all_to_write(arena.wrapping_add(end), BLOCK.min(len - end));
            // SAFETY: the caller's promise. The receiver reads no further than the count, and waits for its end.
            unsafe { body.write(done, arena.add(done), end - done) };
            done = end;
            if done == len || done - told >= piece {
                // Pairs with the acquire in `written`.
                self.written.store(done as u32, Release);
                told = done;
            }
        }
    }

    #[inline(always)]
    pub fn written(&self) -> usize {
        self.written.load(Acquire) as usize
    }
}

/// What a receiver knows of the one sender on a lane.
pub struct Sender {
    pub node: &'static Node,
    pub process: Process,
    pub chooser: RefCell<Chooser>,
}

/// The receiver's side.
pub struct Flight<'a> {
    pub log: &'a Log,
    pub len: usize,
    pub sender: Option<&'a Sender>,
}

impl Flight<'_> {
    /// Calls `take(start, count)` on the first `len` bytes of the arena, piece by piece as they are written.
    pub fn follow(&self, len: usize, mut take: impl FnMut(usize, usize)) {
        let mut taken = 0;
        while taken < len {
            let arrived = spin_until(|| Some(self.log.written().min(len)).filter(|&arrived| arrived > taken));
            take(taken, arrived - taken);
            taken = arrived;
        }
    }

    /// Brings the first `len` bytes to `to`. After that the arena may not hold them.
    ///
    /// # Safety
    /// `arena` is the payload's place, which has `len` bytes or more, and `to` is valid for `len` bytes.
    #[inline(never)]
    pub unsafe fn land(&self, arena: *const u8, to: *mut u8, len: usize) {
        let source = self.log.source.load(Relaxed);
        let is_early = source != 0 && len == self.len && self.log.written() <= len / 4;
        let sender = self.sender.filter(|sender| is_early && sender.node.may_copy_with(sender.process));
        let shares = |sender: &&Sender| sender.chooser.borrow_mut().begin(len) == Method::SingleCopy;
        // SAFETY: the caller's promise.
        unsafe {
            if !sender.filter(shares).is_some_and(|sender| self.share(sender, source, to)) {
                self.follow(len, |start, count| arena.add(start).copy_to_nonoverlapping(to.add(start), count));
            }
        }
        sender.inspect(|sender| sender.chooser.borrow_mut().end());
    }

    /// Returns whether all the bytes are at `to`. If the sender finishes before it sees the invitation, its program may
    /// have changed what we read, and the arena has the right bytes.
    ///
    /// # Safety
    /// `to` is valid for the payload's size.
    unsafe fn share(&self, sender: &Sender, source: u64, to: *mut u8) -> bool {
        let Flight { log, len, .. } = *self;
        log.destination.store(to as u64, Relaxed);
        log.reply.store(INVITED, Release);
        let remote = Remote { process: sender.process, address: source };
        // SAFETY: the caller's promise.
        let has_read = unsafe { copy_half(sender.node, Direction::Read, to, remote, len) };
        log.reply.store(if has_read { HAS_READ } else { COULD_NOT_READ }, Release);
        let placed = || log.placed.load(Acquire);
        let shared = has_read && spin_until(|| (placed() || log.written() == len).then(placed));
        if shared {
            log.written.store(len as u32, Relaxed);
        }
        shared
    }
}
