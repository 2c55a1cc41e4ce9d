//! Accumulates, atomic for each element.
//!
//! While a target's gate is open, everybody updates its memory with the processor's atomics. An update that those
//! cannot make, or not fast (a long one, a scattered one, wide or misaligned elements), closes the gate, waits for the
//! atomics under way, and uses plain vector loops under the gate's lock. So does everybody else, until a run of small
//! updates opens it again. One mechanism is in force at a time, whichever process or thread makes the update.

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};
use std::sync::atomic::{AtomicU8, AtomicU16, AtomicU32, AtomicU64, compiler_fence};

use super::memory::{load, store};
use crate::base::error::Result;
use crate::datatype::{Buffer, Kind, Predefined, Span};
use crate::op::{Builtin, Reduction};
use crate::sys::membarrier;
use crate::sys::spin::spin_until;

/// The bytes of the widest type that can be compared and swapped.
pub const WIDEST_INTEGER: usize = 16;
/// Up to this many elements are updated by atomics.
const FEW: usize = 8;
/// So many small updates in a row open a closed gate. Closing it again costs about a hundred of them.
const CALM: u32 = 1024;
/// The bytes that are updated before others get a turn at the gate's lock.
const TURN: usize = 32 << 10;

/// All zeroes is an open gate.
#[derive(Default)]
#[repr(C)]
pub struct Gate {
    /// How many more small updates it takes to open the gate. Changes only under the lock.
    closed: AtomicU32,
    locked: AtomicU32,
}

/// Counts the atomics that some threads of one process have under way, at any gate of the window.
#[derive(Default)]
#[repr(C)]
pub struct Presence(AtomicU32);

/// The way to one target's gate.
pub struct Entrance<'a, I> {
    pub gate: &'a Gate,
    pub presence: &'a Presence,
    /// Whether other threads may use `presence` at the same time.
    pub concurrent: bool,
    /// Whether a closer fences on behalf of all others, so that a plain store announces them.
    pub membarrier: bool,
    /// Every presence that may be at this gate.
    pub everyone: I,
}

struct Inside<'a> {
    presence: &'a Presence,
    concurrent: bool,
}

impl Drop for Inside<'_> {
    #[inline(always)]
    fn drop(&mut self) {
        if self.concurrent {
            self.presence.0.fetch_sub(1, Release);
        } else {
            self.presence.0.store(0, Release);
        }
    }
}

impl<'a, I: Iterator<Item = &'a Presence> + Clone> Entrance<'a, I> {
    /// Lets us make atomics while the result lives. We announce ourselves and then look; a closer does the converse.
    #[inline(always)]
    fn enter(&self) -> Option<Inside<'a>> {
        if self.membarrier && !self.concurrent {
            self.presence.0.store(1, Relaxed);
            compiler_fence(SeqCst);
        } else {
            self.presence.0.fetch_add(1, SeqCst);
        }
        let inside = Inside { presence: self.presence, concurrent: self.concurrent };
        if self.gate.closed.load(SeqCst) == 0 { Some(inside) } else { None }
    }

    fn exclusively<T>(&self, small: bool, work: impl FnOnce() -> T) -> T {
        let Gate { closed, locked } = self.gate;
        spin_until(|| (locked.load(Relaxed) == 0 && locked.swap(1, Acquire) == 0).then_some(()));
        let mut left = closed.load(Relaxed);
        if left == 0 {
            closed.store(CALM, SeqCst);
            if self.membarrier {
                membarrier::fence_processes();
            }
            self.everyone.clone().for_each(|presence| spin_until(|| (presence.0.load(SeqCst) == 0).then_some(())));
            left = CALM;
        }
        let outcome = work();
        closed.store(if small { left - 1 } else { CALM }, Release);
        locked.store(0, Release);
        outcome
    }
}

/// An operator, and a type for which it is defined.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Update {
    op: Builtin,
    element: Predefined,
}

/// Runs `$body` with `$atomic` and `$integer` as the types of `$size` bytes, which is 1, 2, 4 or 8.
macro_rules! with_word {
    ($size:expr, |$atomic:ident, $integer:ident| $body:expr) => {
        with_word!($size, $atomic, $integer, $body, 8 AtomicU64 u64, 4 AtomicU32 u32, 2 AtomicU16 u16, _ AtomicU8 u8)
    };
    ($size:expr, $atomic:ident, $integer:ident, $body:expr, $($bytes:tt $cell:ident $value:ident),*) => {
        match $size {
            $($bytes => {
                type $atomic = $cell;
                type $integer = $value;
                $body
            })*
        }
    };
}

/// The address of `target`, if it is contiguous, aligned for words of `size` bytes, and no longer than a few of them.
#[inline(always)]
fn words(target: &Buffer, size: usize) -> Option<*mut u8> {
    let fits = matches!(size, 1 | 2 | 4 | 8) && target.len() <= FEW * size;
    target.contiguous().filter(|address| fits && address.addr() & (size - 1) == 0)
}

impl Update {
    #[inline(always)]
    pub fn new(op: Builtin, element: Predefined) -> Result<Self> {
        Update::simple(op, element).map_or_else(|| op.on(element).map(|_| Update { op, element }), Ok)
    }

    /// One that a single instruction makes, if the element is a word.
    #[inline(always)]
    pub fn simple(op: Builtin, element: Predefined) -> Option<Self> {
        let update = Update { op, element };
        (update.is_integer_sum() || matches!(op, Builtin::Replace | Builtin::NoOp)).then_some(update)
    }

    #[inline(always)]
    fn is_integer_sum(self) -> bool {
        self.op == Builtin::Sum && matches!(self.element.kind(), Kind::Signed(_) | Kind::Unsigned(_))
    }

    #[inline(always)]
    pub fn op(self) -> Builtin {
        self.op
    }

    pub fn element(self) -> Predefined {
        self.element
    }

    /// The packed bytes of one element. It is never zero.
    #[inline(always)]
    pub fn unit(self) -> usize {
        self.element.size().max(1)
    }

    fn reduction(self) -> Reduction {
        self.op.on(self.element).expect("an update's operator is defined for its type")
    }

    /// Updates all of `target`, which is whole elements, and gives `former` the values from before. The other buffers
    /// may be longer, and `MPI_NO_OP` ignores `operand`.
    #[inline(always)]
    pub fn apply<'a>(
        self,
        entrance: &Entrance<'a, impl Iterator<Item = &'a Presence> + Clone>,
        target: &Buffer,
        operand: &Buffer,
        former: Option<&Buffer>,
    ) {
        let (unit, words) = (self.unit(), words(target, self.unit()));
        let words = words.filter(|_| target.len() & (unit - 1) == 0);
        if let Some(address) = words
            && let Some(_inside) = entrance.enter()
        {
            for offset in (0..target.len()).step_by(unit) {
                // SAFETY: the target is whole, aligned words of this size.
                unsafe { self.by_atomic::<false>(address, offset, unit, operand, former) };
            }
        } else {
            self.by_vectors(entrance, words.is_some(), target, operand, former);
        }
    }

    /// [`apply`](Self::apply) for one element and a [`simple`](Self::simple) update, unless that needs the gate's lock.
    #[inline(always)]
    pub fn apply_to_word<'a>(
        self,
        entrance: &Entrance<'a, impl Iterator<Item = &'a Presence> + Clone>,
        target: &Buffer,
        operand: &Buffer,
        former: Option<&Buffer>,
    ) -> Option<()> {
        let (address, _inside) = (words(target, target.len())?, entrance.enter()?);
        // SAFETY: the target is one aligned word of this size.
        unsafe { self.by_atomic::<true>(address, 0, target.len(), operand, former) };
        Some(())
    }

    /// [`apply_to_word`](Self::apply_to_word) with the operand in `bytes`, which the former value then replaces.
    #[inline(always)]
    pub fn exchange_word<'a>(
        self,
        entrance: &Entrance<'a, impl Iterator<Item = &'a Presence> + Clone>,
        target: Span,
        bytes: &mut [u8],
    ) -> Option<()> {
        // SAFETY: the slice outlives the buffer, and is not used meanwhile.
        let bytes = unsafe { Buffer::bytes(bytes.as_mut_ptr(), bytes.len()) };
        self.apply_to_word(entrance, &target.into(), &bytes, Some(&bytes))
    }

    /// Updates one word of a target with an atomic, from inside the gate.
    ///
    /// # Safety
    /// `size` is 1, 2, 4 or 8, and so many bytes at `address + offset` are valid and aligned.
    #[inline(always)]
    unsafe fn by_atomic<const SIMPLE: bool>(
        self,
        address: *mut u8,
        offset: usize,
        size: usize,
        operand: &Buffer,
        former: Option<&Buffer>,
    ) {
        with_word!(size, |Atomic, Word| {
            // SAFETY: the caller vouches for the word, which all accumulates now access atomically.
            let word = unsafe { Atomic::from_ptr(address.add(offset).cast()) };
            let bytes = if self.op == Builtin::NoOp { [0; size_of::<Word>()] } else { load(operand, offset) };
            let old = match self.op {
                Builtin::NoOp => word.load(SeqCst),
                Builtin::Replace => word.swap(Word::from_ne_bytes(bytes), SeqCst),
                _ if SIMPLE || self.is_integer_sum() => word.fetch_add(Word::from_ne_bytes(bytes), SeqCst),
                _ => {
                    let next = |old: Word| Some(Word::from_ne_bytes(self.combine(bytes, old.to_ne_bytes())));
                    word.fetch_update(SeqCst, SeqCst, next).unwrap_or_else(|old| old)
                }
            };
            if let Some(former) = former {
                store(former, offset, old.to_ne_bytes());
            }
        })
    }

    #[inline(never)]
    fn combine<const N: usize>(self, mut operand: [u8; N], mut value: [u8; N]) -> [u8; N] {
        // SAFETY: the arrays outlive the buffers, and are not used meanwhile.
        let [input, inout] = [&mut operand, &mut value].map(|bytes| unsafe { Buffer::bytes(bytes.as_mut_ptr(), N) });
        let _only_user_operators_fail = self.reduction().apply(&input, &inout);
        value
    }

    #[inline(never)]
    fn by_vectors<'a>(
        self,
        entrance: &Entrance<'a, impl Iterator<Item = &'a Presence> + Clone>,
        small: bool,
        target: &Buffer,
        operand: &Buffer,
        former: Option<&Buffer>,
    ) {
        let (reduction, turn) = (self.reduction(), TURN - TURN % self.unit());
        for offset in (0..target.len()).step_by(turn) {
            let part = |buffer: &Buffer| buffer.slice(offset, turn.min(target.len() - offset));
            let (target, former, operand) =
                (part(target), former.map(part), (self.op != Builtin::NoOp).then(|| part(operand)));
            entrance.exclusively(small, || {
                former.inspect(|former| former.copy_from(&target));
                let _only_user_operators_fail = operand.map(|operand| reduction.apply(&operand, &target));
            });
        }
    }
}

/// Sets `target`, which is one integer, to `new` if it equals `expected`, and gives `former` its value from before.
pub fn compare_and_swap<'a>(
    entrance: &Entrance<'a, impl Iterator<Item = &'a Presence> + Clone>,
    target: &Buffer,
    [new, expected]: [&Buffer; 2],
    former: &Buffer,
) {
    if swap_word(entrance, target, [new, expected], former).is_some() {
        return;
    }
    let integer = |buffer: &Buffer| {
        let mut bytes = [0; WIDEST_INTEGER];
        buffer.read(0, &mut bytes[..target.len()]);
        bytes
    };
    let old = entrance.exclusively(words(target, target.len()).is_some(), || {
        let old = integer(target);
        if old == integer(expected) {
            target.copy_from(new);
        }
        old
    });
    former.write(0, &old[..target.len()]);
}

/// [`compare_and_swap`], unless that needs the gate's lock.
#[inline(always)]
pub fn swap_word<'a>(
    entrance: &Entrance<'a, impl Iterator<Item = &'a Presence> + Clone>,
    target: &Buffer,
    [new, expected]: [&Buffer; 2],
    former: &Buffer,
) -> Option<()> {
    let (address, _inside) = (words(target, target.len())?, entrance.enter()?);
    with_word!(target.len(), |Atomic, Word| {
        let (new, expected) = (Word::from_ne_bytes(load(new, 0)), Word::from_ne_bytes(load(expected, 0)));
        // SAFETY: the word is aligned and is the target, which all accumulates now access atomically.
        let word = unsafe { Atomic::from_ptr(address.cast()) };
        let (Ok(found) | Err(found)) = word.compare_exchange(expected, new, SeqCst, SeqCst);
        store(former, 0, found.to_ne_bytes());
    });
    Some(())
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Threads that add by atomics, by compare-and-swap and by vectors lose no update while the gate swings.
    #[test]
    fn the_mechanisms_exclude_each_other() {
        const ROUNDS: u64 = 20_000;
        const CELLS: usize = 4 * FEW;
        let membarrier = membarrier::register();
        let (gate, presences) = (Gate::default(), <[Presence; 3]>::default());
        let (target, ones) = (Buffer::scratch(8 * CELLS).unwrap(), Buffer::from_vec(1u64.to_ne_bytes().repeat(CELLS)));
        target.write(0, &[0; 8 * CELLS]);
        let entrance = |who| Entrance {
            gate: &gate,
            presence: &presences[who],
            concurrent: false,
            membarrier,
            everyone: presences.iter(),
        };
        let (sum, first) = (Update::new(Builtin::Sum, Predefined::Uint64).unwrap(), target.slice(0, 8));
        let integer = |value: u64| Buffer::from_vec(value.to_ne_bytes().into());
        std::thread::scope(|scope| {
            scope.spawn(|| (0..ROUNDS).for_each(|_| sum.apply(&entrance(0), &first, &ones, None)));
            scope.spawn(|| {
                let (mut added, mut seen, former) = (0, 0, integer(0));
                while added < ROUNDS {
                    compare_and_swap(&entrance(1), &first, [&integer(seen + 1), &integer(seen)], &former);
                    let found = crate::coll::to_words(&former.to_vec()).sum();
                    (added, seen) = (added + u64::from(found == seen), found);
                }
            });
            for round in 0..ROUNDS {
                sum.apply(&entrance(2), if round % 1000 == 0 { &target } else { &first }, &ones, None);
            }
        });
        let cells: Vec<u64> = crate::coll::to_words(&target.to_vec()).collect();
        assert_eq!((cells[0], &cells[1..]), (3 * ROUNDS, &[ROUNDS / 1000; CELLS - 1][..]));
        (0..CALM).for_each(|_| sum.apply(&entrance(0), &first, &ones, None));
        assert_eq!(gate.closed.load(Relaxed), 0);
    }
}
