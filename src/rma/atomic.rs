//! Accumulates, atomic for each element.
//!
//! While a target's gate is open, everybody updates its memory with the processor's atomics. An update that those
//! cannot make, or not fast (a long one, a scattered one, wide or misaligned elements), closes the gate, waits for the
//! atomics under way, and uses plain vector loops under the gate's lock. So does everybody else, until a run of small
//! updates opens it again. One mechanism is in force at a time, whichever process or thread makes the update.

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};
use std::sync::atomic::{AtomicU8, AtomicU16, AtomicU32, AtomicU64};

use crate::datatype::{Buffer, Kind, Predefined};
use crate::error::Result;
use crate::op::{Builtin, Reduction};

/// Up to this many elements are updated by atomics.
const FEW: usize = 8;
/// So many small updates in a row open a closed gate.
const CALM: u32 = 64;
/// The bytes that are updated before others get a turn at the gate's lock.
const TURN: usize = 32 << 10;
const SPINS_PER_YIELD: u32 = 128;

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
    /// Every presence that may be at this gate.
    pub everyone: I,
}

impl<'a, I: Iterator<Item = &'a Presence> + Clone> Entrance<'a, I> {
    /// Runs `atomics` if the gate is open. We announce ourselves and then look; a closer does the converse.
    #[inline(always)]
    fn if_open<T>(&self, atomics: impl FnOnce() -> T) -> Option<T> {
        self.presence.0.fetch_add(1, SeqCst);
        let outcome = (self.gate.closed.load(SeqCst) == 0).then(atomics);
        if self.concurrent {
            self.presence.0.fetch_sub(1, Release);
        } else {
            self.presence.0.store(0, Release);
        }
        outcome
    }

    fn exclusively<T>(&self, small: bool, work: impl FnOnce() -> T) -> T {
        let Gate { closed, locked } = self.gate;
        spin_until(|| locked.load(Relaxed) == 0 && locked.swap(1, Acquire) == 0);
        let mut left = closed.load(Relaxed);
        if left == 0 {
            closed.store(CALM, SeqCst);
            self.everyone.clone().for_each(|presence| spin_until(|| presence.0.load(SeqCst) == 0));
            left = CALM;
        }
        let outcome = work();
        closed.store(if small { left - 1 } else { CALM }, Release);
        locked.store(0, Release);
        outcome
    }
}

/// For a condition that a thread which waits for nothing is about to make true.
fn spin_until(done: impl Fn() -> bool) {
    let mut spins = 0u32;
    while !done() {
        spins = spins.wrapping_add(1);
        if spins.is_multiple_of(SPINS_PER_YIELD) { std::thread::yield_now() } else { std::hint::spin_loop() }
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

/// The address of `target`, if it is a few aligned words of `size` bytes.
#[inline(always)]
fn words(target: &Buffer, size: usize) -> Option<*mut u8> {
    let fits = matches!(size, 1 | 2 | 4 | 8) && target.len() <= FEW * size;
    target.contiguous().filter(|address| fits && address.addr() & (size - 1) == 0)
}

impl Update {
    #[inline(always)]
    pub fn new(op: Builtin, element: Predefined) -> Result<Self> {
        let update = Update { op, element };
        if !(matches!(op, Builtin::Replace | Builtin::NoOp) || update.is_integer_sum()) {
            op.on(element)?;
        }
        Ok(update)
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
        const UNITS: [u8; 256] = {
            let (mut units, mut index) = ([1; 256], 0);
            while index < Predefined::ALL.len() {
                let size = Predefined::ALL[index].size();
                units[index] = if size > 0 { size as u8 } else { 1 };
                index += 1;
            }
            units
        };
        UNITS[self.element as usize].into()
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
        let words = words(target, self.unit());
        let by_atomics = |address| entrance.if_open(|| self.by_atomics(address, target.len(), operand, former));
        if words.and_then(by_atomics).is_none() {
            self.by_vectors(entrance, words.is_some(), target, operand, former);
        }
    }

    #[inline(always)]
    fn by_atomics(self, address: *mut u8, len: usize, operand: &Buffer, former: Option<&Buffer>) {
        with_word!(self.unit(), |Atomic, Integer| {
            for offset in (0..len / size_of::<Integer>()).map(|index| index * size_of::<Integer>()) {
                // SAFETY: the word is aligned and lies in the target, which all accumulates now access atomically.
                let word = unsafe { Atomic::from_ptr(address.add(offset).cast()) };
                let mut bytes = [0; size_of::<Integer>()];
                if self.op != Builtin::NoOp {
                    operand.read(offset, &mut bytes);
                }
                let old = match self.op {
                    _ if self.is_integer_sum() => word.fetch_add(Integer::from_ne_bytes(bytes), SeqCst),
                    Builtin::NoOp => word.load(SeqCst),
                    Builtin::Replace => word.swap(Integer::from_ne_bytes(bytes), SeqCst),
                    _ => {
                        let next = |old: Integer| Some(Integer::from_ne_bytes(self.combine(bytes, old.to_ne_bytes())));
                        word.fetch_update(SeqCst, SeqCst, next).unwrap_or_else(|old| old)
                    }
                };
                if let Some(former) = former {
                    former.write(offset, &old.to_ne_bytes());
                }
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

/// An integer of up to 16 bytes, as it lies in memory, with zeroes after it.
pub type Integer = [u8; 16];

/// Sets `target`, which is one integer, to `new` if it equals `expected`. Returns its value from before.
#[inline]
pub fn compare_and_swap<'a>(
    entrance: &Entrance<'a, impl Iterator<Item = &'a Presence> + Clone>,
    target: &Buffer,
    new: &Integer,
    expected: &Integer,
) -> Integer {
    let (mut old, len) = (Integer::default(), target.len());
    let word = words(target, len);
    let by_atomics = |address: *mut u8| {
        entrance.if_open(|| {
            with_word!(len, |Atomic, Word| {
                let value = |bytes: &Integer| Word::from_ne_bytes(std::array::from_fn(|index| bytes[index]));
                // SAFETY: the word is aligned and is the target, which all accumulates now access atomically.
                let word = unsafe { Atomic::from_ptr(address.cast()) };
                let (Ok(found) | Err(found)) = word.compare_exchange(value(expected), value(new), SeqCst, SeqCst);
                old[..size_of::<Word>()].copy_from_slice(&found.to_ne_bytes());
            })
        })
    };
    if word.and_then(by_atomics).is_none() {
        entrance.exclusively(word.is_some(), || {
            target.read(0, &mut old[..len]);
            if old == *expected {
                target.write(0, &new[..len]);
            }
        });
    }
    old
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Threads that add by atomics, by compare-and-swap and by vectors lose no update while the gate swings.
    #[test]
    fn the_mechanisms_exclude_each_other() {
        const ROUNDS: u64 = 20_000;
        const CELLS: usize = 4 * FEW;
        let (gate, presences) = (Gate::default(), <[Presence; 3]>::default());
        let (target, ones) = (Buffer::scratch(8 * CELLS).unwrap(), Buffer::from_vec(1u64.to_ne_bytes().repeat(CELLS)));
        target.write(0, &[0; 8 * CELLS]);
        let entrance =
            |who| Entrance { gate: &gate, presence: &presences[who], concurrent: false, everyone: presences.iter() };
        let (sum, first) = (Update::new(Builtin::Sum, Predefined::Uint64).unwrap(), target.slice(0, 8));
        let integer =
            |value: u64| -> Integer { std::array::from_fn(|at| value.to_ne_bytes().get(at).copied().unwrap_or(0)) };
        std::thread::scope(|scope| {
            scope.spawn(|| (0..ROUNDS).for_each(|_| sum.apply(&entrance(0), &first, &ones, None)));
            scope.spawn(|| {
                let (mut added, mut seen) = (0, 0);
                while added < ROUNDS {
                    let found = compare_and_swap(&entrance(1), &first, &integer(seen + 1), &integer(seen));
                    added += u64::from(found == integer(seen));
                    seen = u64::from_ne_bytes(*found.first_chunk().unwrap());
                }
            });
            for round in 0..ROUNDS {
                sum.apply(&entrance(2), if round % 100 == 0 { &target } else { &first }, &ones, None);
            }
        });
        let cells: Vec<u64> = crate::coll::to_words(&target.to_vec()).collect();
        assert_eq!((cells[0], &cells[1..]), (3 * ROUNDS, &[ROUNDS / 100; CELLS - 1][..]));
        (0..CALM).for_each(|_| sum.apply(&entrance(0), &first, &ones, None));
        assert_eq!(gate.closed.load(Relaxed), 0);
    }
}
