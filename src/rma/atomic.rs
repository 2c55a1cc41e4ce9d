//! Accumulates, atomic for each element.
//!
//! A small update of aligned words uses the processor's atomics if the target's gate is open. Any other (a long one, a
//! scattered one, wide or misaligned elements) is a plain vector loop under the gate's lock. Nothing here waits: a
//! function that finds the gate busy returns `None`, and has changed nothing.

use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicU8, AtomicU16, AtomicU32, AtomicU64};

use super::gate::{GateHandle, InFlight};
use super::memory::{load, store};
use crate::base::error::Result;
use crate::datatype::{Buffer, Kind, Predefined, Span};
use crate::op::{Builtin, Reduction};

/// The bytes of the widest type that can be compared and swapped.
pub const WIDEST_INTEGER: usize = 16;
/// Up to this many elements are updated by atomics.
const MAX_ATOMICS: usize = 8;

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
    let fits = matches!(size, 1 | 2 | 4 | 8) && target.len() <= MAX_ATOMICS * size;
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
    pub fn try_apply<'a>(
        self,
        gate: &GateHandle<'a, impl Iterator<Item = &'a InFlight> + Clone>,
        target: &Buffer,
        operand: &Buffer,
        former: Option<&Buffer>,
    ) -> Option<()> {
        let (unit, words) = (self.unit(), words(target, self.unit()));
        let words = words.filter(|_| target.len() & (unit - 1) == 0);
        if let Some(address) = words
            && let Some(_guard) = gate.try_atomics()
        {
            for offset in (0..target.len()).step_by(unit) {
                // SAFETY: the target is whole, aligned words of this size.
                unsafe { self.by_atomic::<false>(address, offset, unit, operand, former) };
            }
            Some(())
        } else {
            self.by_vectors(gate, words.is_some(), target, operand, former)
        }
    }

    /// [`try_apply`](Self::try_apply) for one element and a [`simple`](Self::simple) update, unless that needs the
    /// gate's lock.
    #[inline(always)]
    pub fn apply_to_word<'a>(
        self,
        gate: &GateHandle<'a, impl Iterator<Item = &'a InFlight> + Clone>,
        target: &Buffer,
        operand: &Buffer,
        former: Option<&Buffer>,
    ) -> Option<()> {
        let (address, _guard) = (words(target, target.len())?, gate.try_atomics()?);
        // SAFETY: the target is one aligned word of this size.
        unsafe { self.by_atomic::<true>(address, 0, target.len(), operand, former) };
        Some(())
    }

    /// [`apply_to_word`](Self::apply_to_word) with the operand in `bytes`, which the former value then replaces.
    #[inline(always)]
    pub fn exchange_word<'a>(
        self,
        gate: &GateHandle<'a, impl Iterator<Item = &'a InFlight> + Clone>,
        target: Span,
        bytes: &mut [u8],
    ) -> Option<()> {
        // SAFETY: the slice outlives the buffer, and is not used meanwhile.
        let bytes = unsafe { Buffer::bytes(bytes.as_mut_ptr(), bytes.len()) };
        self.apply_to_word(gate, &target.into(), &bytes, Some(&bytes))
    }

    /// Updates one word of a target with an atomic, while the gate allows atomics.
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
        gate: &GateHandle<'a, impl Iterator<Item = &'a InFlight> + Clone>,
        small: bool,
        target: &Buffer,
        operand: &Buffer,
        former: Option<&Buffer>,
    ) -> Option<()> {
        let operand = (self.op != Builtin::NoOp).then(|| operand.slice(0, target.len()));
        let reduction = self.reduction();
        gate.try_exclusive(small, || {
            former.inspect(|former| former.copy_from(target));
            let _only_user_operators_fail = operand.map(|operand| reduction.apply(&operand, target));
        })
    }
}

/// Sets `target`, which is one integer, to `new` if it equals `expected`, and gives `former` its value from before.
pub fn try_compare_and_swap<'a>(
    gate: &GateHandle<'a, impl Iterator<Item = &'a InFlight> + Clone>,
    target: &Buffer,
    [new, expected]: [&Buffer; 2],
    former: &Buffer,
) -> Option<()> {
    if swap_word(gate, target, [new, expected], former).is_some() {
        return Some(());
    }
    let integer = |buffer: &Buffer| {
        let mut bytes = [0; WIDEST_INTEGER];
        buffer.read(0, &mut bytes[..target.len()]);
        bytes
    };
    let old = gate.try_exclusive(words(target, target.len()).is_some(), || {
        let old = integer(target);
        if old == integer(expected) {
            target.copy_from(new);
        }
        old
    })?;
    former.write(0, &old[..target.len()]);
    Some(())
}

/// [`try_compare_and_swap`], unless that needs the gate's lock.
#[inline(always)]
pub fn swap_word<'a>(
    gate: &GateHandle<'a, impl Iterator<Item = &'a InFlight> + Clone>,
    target: &Buffer,
    [new, expected]: [&Buffer; 2],
    former: &Buffer,
) -> Option<()> {
    let (address, _guard) = (words(target, target.len())?, gate.try_atomics()?);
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
    use super::super::gate::{Gate, REOPEN_AFTER};
    use super::*;
    use crate::sys::membarrier;
    use crate::sys::spin::spin_until;

    /// Threads that add by atomics, by compare-and-swap and by vectors lose no update while the gate closes and opens.
    #[test]
    fn the_mechanisms_exclude_each_other() {
        const ROUNDS: u64 = 20_000;
        const CELLS: usize = 4 * MAX_ATOMICS;
        let membarrier = membarrier::register();
        let (gate, counts) = (Gate::about_to_open(), <[InFlight; 3]>::default());
        let (target, ones) = (Buffer::scratch(8 * CELLS).unwrap(), Buffer::from_vec(1u64.to_ne_bytes().repeat(CELLS)));
        target.write(0, &[0; 8 * CELLS]);
        let handle = |who| GateHandle {
            gate: &gate,
            own: &counts[who],
            user: 1,
            concurrent: false,
            membarrier,
            all: counts.iter(),
        };
        let (sum, first) = (Update::new(Builtin::Sum, Predefined::Uint64).unwrap(), target.slice(0, 8));
        let integer = |value: u64| Buffer::from_vec(value.to_ne_bytes().into());
        let add = |who, target: &Buffer| spin_until(|| sum.try_apply(&handle(who), target, &ones, None));
        std::thread::scope(|scope| {
            scope.spawn(|| (0..ROUNDS).for_each(|_| add(0, &first)));
            scope.spawn(|| {
                let (mut added, mut seen, former) = (0, 0, integer(0));
                while added < ROUNDS {
                    spin_until(|| {
                        try_compare_and_swap(&handle(1), &first, [&integer(seen + 1), &integer(seen)], &former)
                    });
                    let found = crate::coll::to_words(&former.to_vec()).sum();
                    (added, seen) = (added + u64::from(found == seen), found);
                }
            });
            for round in 0..ROUNDS {
                add(2, if round % 1000 == 0 { &target } else { &first });
            }
        });
        let cells: Vec<u64> = crate::coll::to_words(&target.to_vec()).collect();
        assert_eq!((cells[0], &cells[1..]), (3 * ROUNDS, &[ROUNDS / 1000; CELLS - 1][..]));
        (0..REOPEN_AFTER).for_each(|_| add(0, &first));
        assert!(handle(0).try_atomics().is_some());
    }
}
