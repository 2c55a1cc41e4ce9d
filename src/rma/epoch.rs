//! Which epochs one process has open on a window, and so which calls it may make. Nothing here communicates.
//!
//! A call that is refused changes nothing. Accesses on this node only read atomics; every change is made under the
//! mutex. A rank on another node takes memory only while it has an epoch of its own.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU8};

use parking_lot::Mutex;

use super::lock::LockKind;
use crate::base::collections::HashMap;
use crate::base::error::{Error, Result};
use crate::error;

/// The kinds of access epoch. From `Fenced` on, all targets are open.
#[derive(Clone, Copy, PartialEq, Eq, Default)]
enum Mode {
    #[default]
    Closed,
    /// A fence starts an epoch only if an access follows it, so any other epoch may still start instead.
    AfterFence,
    Started,
    Locked,
    Fenced,
    LockedAll,
}

/// The lock that an epoch holds on a target. It is `None` if the program asserted `MPI_MODE_NOCHECK`.
pub type Held = Option<LockKind>;

/// A rank of the window, and its local index if it is on this node.
#[derive(Clone, Copy)]
pub struct Member {
    pub rank: usize,
    pub index: Option<usize>,
}

/// A local target with an epoch of its own is stored as an index into this table, plus one. 0 means no such epoch.
const HELD: [Held; 3] = [None, Some(LockKind::Shared), Some(LockKind::Exclusive)];

#[derive(Default)]
struct State {
    mode: Mode,
    /// How many targets are locked one by one.
    locked: usize,
    started: Vec<Member>,
    exposed: bool,
}

pub struct Epochs {
    /// A copy of `State::mode`, for readers that do not take the mutex.
    mode: AtomicU8,
    /// Whether an epoch of `MPI_Win_lock_all` is open that takes locks.
    locks_on_use: AtomicBool,
    /// By local index.
    local: Box<[AtomicU8]>,
    /// By rank.
    remote: Mutex<HashMap<usize, Held>>,
    state: Mutex<State>,
}

impl State {
    fn require(&self, allowed: &[Mode]) -> Result<()> {
        if allowed.contains(&self.mode) { Ok(()) } else { Err(self.wrong_epoch()) }
    }

    fn require_unexposed(&self) -> Result<()> {
        if self.exposed {
            return Err(error!(RmaSync, "the window is exposed by MPI_Win_post: call MPI_Win_wait first"));
        }
        Ok(())
    }

    #[cold]
    fn wrong_epoch(&self) -> Error {
        let (opener, closer) = match self.mode {
            Mode::Closed | Mode::AfterFence => return error!(RmaSync, "the window has no such epoch open"),
            Mode::Started => ("MPI_Win_start", "MPI_Win_complete"),
            Mode::Locked => ("MPI_Win_lock", "MPI_Win_unlock"),
            Mode::Fenced => ("MPI_Win_fence", "MPI_Win_fence"),
            Mode::LockedAll => ("MPI_Win_lock_all", "MPI_Win_unlock_all"),
        };
        error!(RmaSync, "the window is in an epoch of {opener}, which {closer} has to end first")
    }
}

impl Epochs {
    pub fn new(local_ranks: usize) -> Self {
        let (mode, locks_on_use, remote, state) = Default::default();
        Epochs { mode, locks_on_use, local: (0..local_ranks).map(|_| AtomicU8::new(0)).collect(), remote, state }
    }

    fn change<T>(&self, change: impl FnOnce(&mut State) -> Result<T>) -> Result<T> {
        let mut state = self.state.lock();
        let outcome = change(&mut state);
        self.mode.store(state.mode as u8, Relaxed);
        outcome
    }

    #[inline(always)]
    fn is(&self, mode: Mode) -> bool {
        self.mode.load(Relaxed) == mode as u8
    }

    #[inline(always)]
    fn own_epoch(&self, target: Member) -> Option<Held> {
        let Some(index) = target.index else { return self.remote.lock().get(&target.rank).copied() };
        HELD.get(usize::from(self.local.get(index)?.load(Relaxed)).wrapping_sub(1)).copied()
    }

    fn set_own_epoch(&self, Member { rank, index }: Member, epoch: Option<Held>) {
        let code = HELD.iter().position(|&held| Some(held) == epoch).map_or(0, |at| at as u8 + 1);
        match (index, epoch) {
            (Some(index), _) => self.local[index].store(code, Relaxed),
            (None, Some(held)) => drop(self.remote.lock().insert(rank, held)),
            (None, None) => drop(self.remote.lock().remove(&rank)),
        }
    }

    /// Whether `target` may be accessed without any change of state.
    #[inline(always)]
    pub fn is_open(&self, target: Member) -> bool {
        self.mode.load(Relaxed) >= Mode::Fenced as u8 || self.own_epoch(target).is_some()
    }

    /// Whether an access to another node has to ask for its target's lock, unless an earlier one has.
    #[inline(always)]
    pub fn locks_on_use(&self) -> bool {
        self.locks_on_use.load(Relaxed)
    }

    pub fn access(&self, target @ Member { rank, .. }: Member) -> Result<()> {
        if self.is_open(target) {
            return Ok(());
        }
        self.change(|state| match state.mode {
            Mode::AfterFence | Mode::Fenced => {
                state.mode = Mode::Fenced;
                Ok(())
            }
            Mode::Started => Err(error!(RmaSync, "target_rank is {rank}, which is not in the group of MPI_Win_start")),
            Mode::Locked => Err(error!(RmaSync, "target_rank is {rank}, which this process has not locked")),
            Mode::Closed | Mode::LockedAll => Err(error!(
                RmaSync,
                "no epoch is open: call MPI_Win_fence, MPI_Win_start, MPI_Win_lock or MPI_Win_lock_all first"
            )),
        })
    }

    /// Whether `target`, or any rank, is in a passive epoch, as a flush requires.
    #[inline(always)]
    pub fn is_locked(&self, target: Option<Member>) -> bool {
        self.is(Mode::LockedAll)
            || self.is(Mode::Locked) && target.is_none_or(|target| self.own_epoch(target).is_some())
    }

    pub fn fence(&self, accesses_follow: bool) -> Result<()> {
        self.change(|state| {
            state.require(&[Mode::Closed, Mode::AfterFence, Mode::Fenced])?;
            state.require_unexposed()?;
            state.mode = if accesses_follow { Mode::AfterFence } else { Mode::Closed };
            Ok(())
        })
    }

    pub fn start(&self, targets: Vec<Member>) -> Result<()> {
        self.change(|state| {
            state.require(&[Mode::Closed, Mode::AfterFence])?;
            targets.iter().for_each(|&target| self.set_own_epoch(target, Some(None)));
            (state.mode, state.started) = (Mode::Started, targets);
            Ok(())
        })
    }

    /// Returns the targets of the epoch.
    pub fn complete(&self) -> Result<Vec<Member>> {
        self.change(|state| {
            state.require(&[Mode::Started])?;
            state.started.iter().for_each(|&target| self.set_own_epoch(target, None));
            state.mode = Mode::Closed;
            Ok(std::mem::take(&mut state.started))
        })
    }

    pub fn post(&self) -> Result<()> {
        self.change(|state| {
            state.require_unexposed()?;
            state.require(&[Mode::Closed, Mode::AfterFence, Mode::Started, Mode::Locked, Mode::LockedAll])?;
            state.exposed = true;
            Ok(())
        })
    }

    /// Ends the exposure epoch if it is `over`.
    pub fn end_exposure(&self, over: bool) -> Result<()> {
        self.change(|state| {
            if !state.exposed {
                return Err(error!(RmaSync, "the window is not exposed: call MPI_Win_post first"));
            }
            state.exposed = !over;
            Ok(())
        })
    }

    pub fn lock(&self, target @ Member { rank, .. }: Member, held: Held) -> Result<()> {
        self.change(|state| {
            state.require(&[Mode::Closed, Mode::AfterFence, Mode::Locked])?;
            if self.own_epoch(target).is_some() {
                return Err(error!(RmaSync, "rank is {rank}, which this process has already locked"));
            }
            self.set_own_epoch(target, Some(held));
            (state.mode, state.locked) = (Mode::Locked, state.locked + 1);
            Ok(())
        })
    }

    /// The lock held on `target`. The caller releases it before [`unlock`](Self::unlock), so that no other thread
    /// requests it while this process still holds it.
    pub fn held(&self, target @ Member { rank, .. }: Member) -> Result<Held> {
        let held = self.own_epoch(target).filter(|_| self.is(Mode::Locked));
        held.ok_or_else(|| error!(RmaSync, "rank is {rank}, which this process has not locked with MPI_Win_lock"))
    }

    pub fn unlock(&self, target: Member) -> Result<()> {
        self.change(|state| {
            self.held(target)?;
            self.set_own_epoch(target, None);
            state.locked -= 1;
            state.mode = if state.locked == 0 { Mode::Closed } else { Mode::Locked };
            Ok(())
        })
    }

    pub fn lock_all(&self, takes_locks: bool) -> Result<()> {
        self.change(|state| {
            state.require(&[Mode::Closed, Mode::AfterFence])?;
            state.mode = Mode::LockedAll;
            self.locks_on_use.store(takes_locks, Relaxed);
            Ok(())
        })
    }

    /// Returns whether the epoch took locks.
    pub fn unlock_all(&self) -> Result<bool> {
        self.change(|state| {
            state.require(&[Mode::LockedAll])?;
            state.mode = Mode::Closed;
            Ok(self.locks_on_use.swap(false, Relaxed))
        })
    }

    /// Checks that the window may be freed.
    pub fn require_closed(&self) -> Result<()> {
        self.change(|state| state.require(&[Mode::Closed, Mode::AfterFence]).and(state.require_unexposed()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const NEAR: Member = Member { rank: 0, index: Some(0) };
    const FAR: Member = Member { rank: 1, index: None };

    type Call = fn(&Epochs) -> Result<()>;

    const CALLS: [(char, Call); 12] = [
        ('F', |epochs| epochs.fence(true)),
        ('f', |epochs| epochs.fence(false)),
        ('S', |epochs| epochs.start(vec![NEAR])),
        ('s', |epochs| epochs.complete().map(drop)),
        ('P', Epochs::post),
        ('p', |epochs| epochs.end_exposure(true)),
        ('L', |epochs| epochs.lock(NEAR, Some(LockKind::Shared))),
        ('l', |epochs| epochs.unlock(NEAR)),
        ('A', |epochs| epochs.lock_all(false)),
        ('a', |epochs| epochs.unlock_all().map(drop)),
        ('0', |epochs| epochs.access(NEAR)),
        ('1', |epochs| epochs.access(FAR)),
    ];

    fn after(history: &str) -> Epochs {
        let epochs = Epochs::new(1);
        for letter in history.chars() {
            CALLS.iter().find(|call| call.0 == letter).unwrap().1(&epochs).unwrap();
        }
        epochs
    }

    #[test]
    fn each_history_allows_exactly_the_standards_calls() {
        for (history, allowed, flushes, closed) in [
            ("", "FfSPLA", false, true),
            ("F", "FfSPLA01", false, true),
            ("F0", "Ff01", false, false),
            ("F0f", "FfSPLA", false, true),
            ("FLl", "FfSPLA", false, true),
            ("S", "sP0", false, false),
            ("PSs", "SpLA", false, false),
            ("PSsp", "FfSPLA", false, true),
            ("L", "Pl0", true, false),
            ("A", "Pa01", true, false),
            ("Aa", "FfSPLA", false, true),
        ] {
            let found = CALLS.iter().filter(|call| call.1(&after(history)).is_ok()).map(|call| call.0);
            assert_eq!(found.collect::<String>(), allowed, "after {history:?}");
            assert_eq!(after(history).is_locked(Some(NEAR)), flushes, "after {history:?}");
            assert_eq!(after(history).require_closed().is_ok(), closed, "after {history:?}");
        }
    }

    #[test]
    fn locks_of_several_targets_end_one_by_one() {
        let epochs = after("L");
        epochs.lock(FAR, None).unwrap();
        assert_eq!((epochs.held(NEAR).unwrap(), epochs.held(FAR).unwrap()), (Some(LockKind::Shared), None));
        epochs.unlock(NEAR).unwrap();
        assert!(
            !epochs.is_open(NEAR)
                && !epochs.is_locked(Some(NEAR))
                && epochs.is_locked(Some(FAR))
                && epochs.is_locked(None)
        );
        epochs.unlock(FAR).unwrap();
        assert!(!epochs.is_locked(None));
    }
}
