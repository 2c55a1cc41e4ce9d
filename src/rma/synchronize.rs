//! Opening and closing epochs: fences, posts and starts, locks, and flushes.
//!
//! An access is made as soon as it is called, so the call that opens an epoch waits until the target is ready. A lock
//! on this node is taken directly, whatever the kind of window. One on another node is taken by its owner's service.
//!
//! A call that closes an epoch takes all its steps even if one fails: the accesses to the other ranks complete, the
//! locks are released, and the epoch ends.

use std::cell::Cell;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::fence;

use super::epoch::Held;
use super::lock::LockKind;
use super::origin::FlushKind;
use super::remote::{self, first_error};
use super::window::Window;
use crate::base::error::Result;
use crate::datatype::Buffer;
use crate::error;
use crate::group::Group;
use crate::job::Peer;
use crate::p2p::Mode;
use crate::request::Request;
use crate::sys::threads::threaded;
use crate::worker::{WorkerSet, pool};

/// The tags of the empty messages between the two sides of an active epoch.
const POSTED: i32 = 0;
const COMPLETED: i32 = 1;

/// Of the calls that have nothing to wait for, one in so many progresses everything.
const CALLS_PER_TEST: u32 = 256;

/// Progresses everything now and then. A program that polls a window may be waiting for a rank that needs this
/// process's messages to move, or needs its core.
#[inline(always)]
fn poll_now_and_then() {
    thread_local! {
        static CALLS: Cell<u32> = const { Cell::new(0) };
    }
    if CALLS.with(|calls| calls.replace(calls.get().wrapping_add(1))).is_multiple_of(CALLS_PER_TEST) {
        test_everything();
    }
}

#[cold]
#[inline(never)]
fn test_everything() {
    pool().test(WorkerSet::ALL);
}

impl Window {
    /// Orders this thread's loads and stores, and serves the frames that have come.
    #[inline(always)]
    pub fn sync(&self) {
        fence(SeqCst);
        if self.uses_frames {
            pool().progress(0);
        }
        poll_now_and_then();
    }

    /// The fast path of a valid flush, for a window that is all in this node's shared memory.
    #[inline(always)]
    pub fn try_flush(&self, rank: i32) -> Option<()> {
        if rank as usize >= self.fast_flushes || !self.epochs.is_locked(Some(rank as usize)) {
            return None;
        }
        // A fence costs as much as the access. On x86 loads keep their order, and an atomic is a fence already.
        if self.stored.load(Relaxed) || cfg!(not(target_arch = "x86_64")) {
            fence(SeqCst);
            if !threaded() {
                self.stored.store(false, Relaxed);
            }
        }
        poll_now_and_then();
        Some(())
    }

    #[inline]
    fn complete_at(&self, rank: usize, kind: FlushKind) -> Result<()> {
        if rank == self.rank() || self.memory_of(rank).is_some() {
            self.sync();
            return Ok(());
        }
        let peer = self.remote(rank).peer;
        let completed = self.flush_rdma(|other| other == peer).and(remote::complete(peer, kind));
        poll_now_and_then();
        completed.and(self.state.report_refusal())
    }

    #[inline]
    fn flush_rdma(&self, wanted: impl Fn(Peer) -> bool) -> Result<()> {
        if self.locals.len() < self.comm.size() { remote::flush_rdma(self.state.id, wanted) } else { Ok(()) }
    }

    /// Fails once any rank of the window has failed.
    #[inline]
    fn health(&self) -> Result<()> {
        pool().peers().health_of_all(|process| self.group().contains(process))
    }

    fn includes(&self, peer: Peer) -> bool {
        self.group().contains(pool().peers().process(peer))
    }

    fn complete_everywhere(&self, kind: FlushKind) -> Result<()> {
        let mut completed = Ok(());
        if self.uses_frames {
            let wanted = |peer| self.includes(peer);
            // The frames to a peer that failed earlier have been forgotten, so only its health shows their loss.
            completed = self.flush_rdma(wanted).and(remote::complete_all(wanted, kind)).and(self.health());
        }
        self.sync();
        completed.and(self.state.report_refusal())
    }

    #[inline]
    pub fn flush(&self, rank: i32, kind: FlushKind) -> Result<()> {
        let rank = self.check_rank("rank", rank)?;
        if !self.epochs.is_locked(Some(rank)) {
            return Err(error!(RmaSync, "rank is {rank}, which this process has not locked"));
        }
        self.complete_at(rank, kind)
    }

    pub fn flush_all(&self, kind: FlushKind) -> Result<()> {
        if !self.epochs.is_locked(None) {
            return Err(error!(RmaSync, "this process has locked no rank of the window"));
        }
        self.complete_everywhere(kind)
    }

    pub fn fence(&self, accesses_follow: bool) -> Result<()> {
        self.epochs.fence(accesses_follow)?;
        let completed = self.complete_everywhere(FlushKind::Remote);
        self.comm.team().barrier().and(completed)
    }

    /// The ranks in the window of the members of `group`.
    fn ranks_of(&self, group: &Group) -> Result<Vec<usize>> {
        let outside = |rank| error!(Group, "rank {rank} of group is not among the processes of the window");
        let ranks = group.members().iter().enumerate();
        ranks.map(|(rank, process)| self.group().rank_of(process).ok_or_else(|| outside(rank))).collect()
    }

    fn notify(&self, ranks: &[usize], tag: i32) -> Result<()> {
        let sends =
            Vec::from_iter(ranks.iter().map(|&to| self.comm.channel.isend(&Buffer::empty(), to, tag, Mode::Standard)));
        wait_for(sends)
    }

    fn expect(&self, ranks: &[usize], tag: i32) -> Vec<Request> {
        ranks.iter().map(|&from| self.comm.channel.irecv(Buffer::empty(), Some(from), Some(tag))).collect()
    }

    /// With `unchecked`, the program knows that the `origins` have not started yet, and tells them itself.
    pub fn post(&self, origins: &Group, unchecked: bool) -> Result<()> {
        let origins = self.ranks_of(origins)?;
        self.epochs.post()?;
        *self.completions.lock() = self.expect(&origins, COMPLETED);
        for &origin in origins.iter().filter(|_| !unchecked) {
            drop(self.comm.channel.isend(&Buffer::empty(), origin, POSTED, Mode::Standard).in_background(0));
        }
        Ok(())
    }

    /// With `unchecked`, the program knows that the `targets` have posted.
    pub fn start(&self, targets: &Group, unchecked: bool) -> Result<()> {
        let targets = self.ranks_of(targets)?;
        self.epochs.start(&targets)?;
        if unchecked { Ok(()) } else { wait_for(self.expect(&targets, POSTED)) }
    }

    pub fn complete(&self) -> Result<()> {
        let targets = self.epochs.complete()?;
        let completed = self.complete_everywhere(FlushKind::Remote);
        self.notify(&targets, COMPLETED).and(completed)
    }

    pub fn wait(&self) -> Result<()> {
        self.epochs.end_exposure(true)?;
        let completions = std::mem::take(&mut *self.completions.lock());
        wait_for(completions)
    }

    /// Ends the exposure epoch if that takes no waiting, and says whether it did.
    pub fn test(&self) -> Result<bool> {
        self.epochs.end_exposure(false)?;
        pool().test(WorkerSet::ALL);
        let over = self.completions.lock().iter().all(Request::is_complete);
        if over { self.wait().map(|()| true) } else { Ok(false) }
    }

    /// `held` is `None` where the program knows that nobody holds a conflicting lock or will ask for one.
    pub fn lock(&self, rank: i32, held: Held) -> Result<()> {
        let rank = self.check_rank("rank", rank)?;
        self.epochs.lock(rank, held)?;
        held.map_or(Ok(()), |kind| self.acquire(rank, kind)).or_else(|error| self.epochs.unlock(rank).and(Err(error)))
    }

    pub fn unlock(&self, rank: i32) -> Result<()> {
        let rank = self.check_rank("rank", rank)?;
        let held = self.epochs.held(rank)?;
        let index = self.local_index(rank);
        let mut outcome = Ok(());
        if held.is_some() && index.is_none() {
            let remote = self.remote(rank);
            outcome = self.flush_rdma(|peer| peer == remote.peer).and(remote.unlock());
        }
        outcome = outcome.and(self.complete_at(rank, FlushKind::Remote));
        if let Some((kind, index)) = held.zip(index) {
            outcome = outcome.and(self.release(index, kind));
        }
        self.epochs.unlock(rank).and(outcome)
    }

    /// Takes the locks in the order of their ranks. A waiting writer holds up readers, so any other order could
    /// deadlock.
    pub fn lock_all(&self, unchecked: bool) -> Result<()> {
        self.epochs.lock_all((!unchecked).then_some(LockKind::Shared))?;
        if unchecked {
            return Ok(());
        }
        (0..self.comm.size()).try_for_each(|rank| {
            self.acquire(rank, LockKind::Shared).inspect_err(|_| {
                let _first_error_is_reported = self.epochs.unlock_all().and(self.unlock_first(rank));
            })
        })
    }

    pub fn unlock_all(&self) -> Result<()> {
        let held = self.epochs.unlock_all()?;
        if held.is_some() { self.unlock_first(self.comm.size()) } else { self.complete_everywhere(FlushKind::Remote) }
    }

    /// Completes all accesses, and releases the shared locks of the first so many `ranks`.
    fn unlock_first(&self, ranks: usize) -> Result<()> {
        let far = (0..ranks).filter(|&rank| self.local_index(rank).is_none());
        let near = 0..self.locals.partition_point(|local| local.rank < ranks);
        self.flush_rdma(|peer| self.includes(peer))
            .and(first_error(far.map(|rank| self.remote(rank).unlock())))
            .and(self.complete_everywhere(FlushKind::Remote))
            .and(first_error(near.map(|index| self.release(index, LockKind::Shared))))
    }

    /// Fails once any rank has failed, since that one may hold the lock. A request that is given up keeps its place in
    /// the queue, so no further ones are made.
    fn acquire(&self, rank: usize, kind: LockKind) -> Result<()> {
        self.health()?;
        let Some(index) = self.local_index(rank) else { return self.remote(rank).lock(kind, || self.health()) };
        let lock = &self.state.region.block(index).lock;
        let ticket = lock.request(kind);
        if lock.admits(ticket) {
            return Ok(());
        }
        let wait = || pool().wait(WorkerSet::default(), &mut || lock.admits(ticket) || self.health().is_err());
        self.state.region.own_waiter().while_waiting(index, ticket, wait);
        if lock.admits(ticket) { Ok(()) } else { self.health() }
    }

    fn release(&self, index: usize, kind: LockKind) -> Result<()> {
        let block = self.state.region.block(index);
        if let Some(release) = block.lock.release(kind) {
            self.state.region.wake_next(index, release);
            if block.remote_waiters.load(SeqCst) > 0 {
                return self.remote(self.locals[index].rank).notify_release();
            }
        }
        Ok(())
    }
}

fn wait_for(requests: Vec<Request>) -> Result<()> {
    first_error(requests.into_iter().map(|request| request.wait().map(drop)))
}
