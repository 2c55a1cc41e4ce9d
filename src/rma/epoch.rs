//! Which epochs one process has open on a window, and so which calls it may make. Nothing here communicates.
//!
//! A call that is refused changes nothing. Accesses only read atomics; every change is made under the mutex.

use std::sync::atomic::AtomicU8;
use std::sync::atomic::Ordering::Relaxed;

use parking_lot::Mutex;

use super::lock::LockKind;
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

/// A target with an epoch of its own is stored as an index into this table, plus one. 0 means no such epoch.
const HELD: [Held; 3] = [None, Some(LockKind::Shared), Some(LockKind::Exclusive)];

#[derive(Default)]
struct State {
    mode: Mode,
    /// How many targets are locked one by one.
    locked: usize,
    held_of_all: Held,
    started: Vec<usize>,
    exposed: bool,
}

pub struct Epochs {
    /// A copy of `State::mode`, for readers that do not take the mutex.
    mode: AtomicU8,
    targets: Box<[AtomicU8]>,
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
    pub fn new(ranks: usize) -> Self {
        let (mode, state) = Default::default();
        Epochs { mode, targets: (0..ranks).map(|_| AtomicU8::new(0)).collect(), state }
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
    fn own_epoch(&self, rank: usize) -> Option<Held> {
        HELD.get(usize::from(self.targets.get(rank)?.load(Relaxed)).wrapping_sub(1)).copied()
    }

    fn set_own_epoch(&self, rank: usize, epoch: Option<Held>) {
        self.targets[rank]
            .store(HELD.iter().position(|&held| Some(held) == epoch).map_or(0, |at| at as u8 + 1), Relaxed);
    }

    /// Whether `rank` may be accessed without any change of state.
    #[inline(always)]
    pub fn is_open(&self, rank: usize) -> bool {
        self.mode.load(Relaxed) >= Mode::Fenced as u8 || self.own_epoch(rank).is_some()
    }

    pub fn access(&self, rank: usize) -> Result<()> {
        if self.is_open(rank) {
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

    /// Whether `rank`, or any rank, is the target of a passive epoch, as a flush requires.
    #[inline(always)]
    pub fn is_locked(&self, rank: Option<usize>) -> bool {
        self.is(Mode::LockedAll) || self.is(Mode::Locked) && rank.is_none_or(|rank| self.own_epoch(rank).is_some())
    }

    pub fn fence(&self, accesses_follow: bool) -> Result<()> {
        self.change(|state| {
            state.require(&[Mode::Closed, Mode::AfterFence, Mode::Fenced])?;
            state.require_unexposed()?;
            state.mode = if accesses_follow { Mode::AfterFence } else { Mode::Closed };
            Ok(())
        })
    }

    pub fn start(&self, targets: &[usize]) -> Result<()> {
        self.change(|state| {
            state.require(&[Mode::Closed, Mode::AfterFence])?;
            targets.iter().for_each(|&rank| self.set_own_epoch(rank, Some(None)));
            (state.mode, state.started) = (Mode::Started, targets.to_vec());
            Ok(())
        })
    }

    /// Returns the targets of the epoch.
    pub fn complete(&self) -> Result<Vec<usize>> {
        self.change(|state| {
            state.require(&[Mode::Started])?;
            state.started.iter().for_each(|&rank| self.set_own_epoch(rank, None));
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

    pub fn lock(&self, rank: usize, held: Held) -> Result<()> {
        self.change(|state| {
            state.require(&[Mode::Closed, Mode::AfterFence, Mode::Locked])?;
            if self.own_epoch(rank).is_some() {
                return Err(error!(RmaSync, "rank is {rank}, which this process has already locked"));
            }
            self.set_own_epoch(rank, Some(held));
            (state.mode, state.locked) = (Mode::Locked, state.locked + 1);
            Ok(())
        })
    }

    /// The lock held on `rank`. The caller releases it before [`unlock`](Self::unlock), so that no other thread
    /// requests it while this process still holds it.
    pub fn held(&self, rank: usize) -> Result<Held> {
        let held = self.own_epoch(rank).filter(|_| self.is(Mode::Locked));
        held.ok_or_else(|| error!(RmaSync, "rank is {rank}, which this process has not locked with MPI_Win_lock"))
    }

    pub fn unlock(&self, rank: usize) -> Result<()> {
        self.change(|state| {
            self.held(rank)?;
            self.set_own_epoch(rank, None);
            state.locked -= 1;
            state.mode = if state.locked == 0 { Mode::Closed } else { Mode::Locked };
            Ok(())
        })
    }

    pub fn lock_all(&self, held: Held) -> Result<()> {
        self.change(|state| {
            state.require(&[Mode::Closed, Mode::AfterFence])?;
            (state.mode, state.held_of_all) = (Mode::LockedAll, held);
            Ok(())
        })
    }

    pub fn unlock_all(&self) -> Result<Held> {
        self.change(|state| {
            state.require(&[Mode::LockedAll])?;
            state.mode = Mode::Closed;
            Ok(state.held_of_all)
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

    type Call = fn(&Epochs) -> Result<()>;

    const CALLS: [(char, Call); 12] = [
        ('F', |epochs| epochs.fence(true)),
        ('f', |epochs| epochs.fence(false)),
        ('S', |epochs| epochs.start(&[0])),
        ('s', |epochs| epochs.complete().map(drop)),
        ('P', Epochs::post),
        ('p', |epochs| epochs.end_exposure(true)),
        ('L', |epochs| epochs.lock(0, Some(LockKind::Shared))),
        ('l', |epochs| epochs.unlock(0)),
        ('A', |epochs| epochs.lock_all(None)),
        ('a', |epochs| epochs.unlock_all().map(drop)),
        ('0', |epochs| epochs.access(0)),
        ('1', |epochs| epochs.access(1)),
    ];

    fn after(history: &str) -> Epochs {
        let epochs = Epochs::new(2);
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
            assert_eq!(after(history).is_locked(Some(0)), flushes, "after {history:?}");
            assert_eq!(after(history).require_closed().is_ok(), closed, "after {history:?}");
        }
    }

    #[test]
    fn locks_of_several_targets_end_one_by_one() {
        let epochs = after("L");
        epochs.lock(1, None).unwrap();
        assert_eq!((epochs.held(0).unwrap(), epochs.held(1).unwrap()), (Some(LockKind::Shared), None));
        epochs.unlock(0).unwrap();
        assert!(
            !epochs.is_open(0) && !epochs.is_locked(Some(0)) && epochs.is_locked(Some(1)) && epochs.is_locked(None)
        );
        epochs.unlock(1).unwrap();
        assert!(!epochs.is_locked(None));
    }
}
