//! Opening and closing epochs: fences, posts and starts, locks, and flushes.
//!
//! An access is made as soon as it is called, so the call that opens an epoch waits until the target is ready. A lock
//! on this node is taken directly, whatever the kind of window. One on another node is taken by its owner's service.

use std::cell::Cell;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::fence;

use super::epoch::Held;
use super::lock::LockKind;
use super::origin::FlushKind;
use super::remote;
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

    /// Flushes, if the window is all in this node's shared memory and the call is right. Otherwise does nothing.
    #[inline(always)]
    pub fn try_flush(&self, rank: i32) -> Option<()> {
        if self.uses_frames || rank as usize >= self.locals.len() || !self.epochs.is_locked(Some(rank as usize)) {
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
        let process = self.remote(rank).peer;
        self.flush_rdma(|other| other == process);
        remote::complete(process, kind);
        poll_now_and_then();
        self.state.report_refusal()
    }

    #[inline]
    fn flush_rdma(&self, wanted: impl Fn(Peer) -> bool) {
        if self.locals.len() < self.comm.size() {
            remote::flush_rdma(wanted);
        }
    }

    fn includes(&self, peer: Peer) -> bool {
        self.group().contains(pool().peers().process(peer))
    }

    fn complete_everywhere(&self, kind: FlushKind) -> Result<()> {
        if self.uses_frames {
            self.flush_rdma(|peer| self.includes(peer));
            remote::complete_all(|peer| self.includes(peer), kind);
        }
        self.sync();
        self.state.report_refusal()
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
            drop(self.comm.channel.isend(&Buffer::empty(), origin, POSTED, Mode::Standard));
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
        held.inspect(|&kind| self.acquire(rank, kind));
        Ok(())
    }

    pub fn unlock(&self, rank: i32) -> Result<()> {
        let rank = self.check_rank("rank", rank)?;
        let held = self.epochs.held(rank)?;
        if held.is_some() && self.local_index(rank).is_none() {
            let remote = self.remote(rank);
            remote::flush_rdma(|process| process == remote.peer);
            remote.unlock();
        }
        let completed = self.complete_at(rank, FlushKind::Remote);
        held.zip(self.local_index(rank)).inspect(|&(kind, index)| self.release(index, kind));
        self.epochs.unlock(rank).and(completed)
    }

    /// Takes the locks in the order of their ranks: a waiting writer holds up readers, so any other could deadlock.
    pub fn lock_all(&self, unchecked: bool) -> Result<()> {
        self.epochs.lock_all((!unchecked).then_some(LockKind::Shared))?;
        if !unchecked {
            (0..self.comm.size()).for_each(|rank| self.acquire(rank, LockKind::Shared));
        }
        Ok(())
    }

    pub fn unlock_all(&self) -> Result<()> {
        let held = self.epochs.unlock_all()?;
        if held.is_some() {
            self.flush_rdma(|peer| self.includes(peer));
            let far = (0..self.comm.size()).filter(|&rank| self.local_index(rank).is_none());
            far.for_each(|rank| self.remote(rank).unlock());
        }
        let completed = self.complete_everywhere(FlushKind::Remote);
        held.inspect(|&kind| (0..self.locals.len()).for_each(|index| self.release(index, kind)));
        completed
    }

    fn acquire(&self, rank: usize, kind: LockKind) {
        let Some(index) = self.local_index(rank) else { return self.remote(rank).lock(kind) };
        let (lock, waiters) = (&self.state.region.block(index).lock, &self.state.region.own().waiters);
        let ticket = lock.request(kind);
        if !lock.admits(ticket) {
            waiters.fetch_add(1, SeqCst);
            pool().wait(WorkerSet::default(), &mut || lock.admits(ticket));
            waiters.fetch_sub(1, SeqCst);
        }
    }

    fn release(&self, index: usize, kind: LockKind) {
        let block = self.state.region.block(index);
        if block.lock.release(kind) {
            self.state.region.wake_waiters();
            if block.remote_waiters.load(SeqCst) > 0 {
                self.remote(self.locals[index].rank).notify_release();
            }
        }
    }
}

fn wait_for(requests: Vec<Request>) -> Result<()> {
    requests.into_iter().try_for_each(|request| request.wait().map(drop))
}
