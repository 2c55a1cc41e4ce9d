//! The tables that turn handles into objects, one for each kind.
//!
//! A slot holds an object and the one handle that names it now, so a stale handle, or one of another kind, finds
//! nothing. A look-up takes no lock and slots never move. What it returns lives until the program frees the handle.

use std::any::Any;
use std::cell::UnsafeCell;
use std::collections::VecDeque;
use std::mem::MaybeUninit;
use std::ptr::null_mut;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicIsize, AtomicPtr, AtomicU32};
use std::sync::{Arc, Once};

use parking_lot::Mutex;

use super::{Kind, Word, named, place};
use crate::error;
use crate::error::Result;
use crate::object::Meta;

/// A type whose values the program names by handles.
///
/// # Safety
/// No two types have the same `KIND`.
pub unsafe trait Object: Any + Send + Sync {
    const KIND: Kind;

    /// The objects behind constant handles, by the constants' names. Asked for once, on first use of the kind.
    fn predefined() -> Vec<(&'static str, Arc<Self>)> {
        Vec::new()
    }

    /// An object that has a `Meta` keeps one handle for as long as the program holds it.
    fn meta(&self) -> Option<&Meta> {
        None
    }
}

const INDEX_BITS: u32 = 21;
const GENERATIONS: u32 = 1 << 5;
const PLACES: usize = 1024;
const CHUNK: usize = 512;
const CHUNKS: usize = (1 << INDEX_BITS) / CHUNK;
/// So many freed slots rest before one is used again, which keeps their stale handles stale for long.
const RESTING: usize = 64;

#[repr(C)]
struct Slot {
    /// An `Arc` of the kind's type.
    object: UnsafeCell<MaybeUninit<*const ()>>,
    /// Zero while the slot is empty.
    handle: AtomicIsize,
    /// The object's, or null.
    meta: AtomicPtr<Meta>,
    /// How often the program has been given the handle and has not freed it. Changes under the table's lock.
    holds: AtomicU32,
}

// SAFETY: `object` is written only while `handle` is zero, under the table's lock, and objects are `Send + Sync`.
unsafe impl Sync for Slot {}

impl Slot {
    const fn empty() -> Self {
        Slot {
            handle: AtomicIsize::new(0),
            object: UnsafeCell::new(MaybeUninit::uninit()),
            meta: AtomicPtr::new(null_mut()),
            holds: AtomicU32::new(0),
        }
    }

    #[inline(always)]
    fn answers_to(&self, handle: Word) -> bool {
        self.handle.load(Acquire) == handle
    }

    /// The slot is a full one of `T`'s table.
    #[inline(always)]
    fn object<T: Object>(&self) -> &Arc<T> {
        // SAFETY: `fill` wrote an `Arc` of the kind's one type here.
        unsafe { &*self.object.get().cast() }
    }

    fn fill<T: Object>(&self, handle: Word, object: Arc<T>) {
        if let Some(meta) = object.meta() {
            meta.set_handle(handle);
        }
        self.meta.store(object.meta().map_or(null_mut(), |meta| (&raw const *meta).cast_mut()), Relaxed);
        self.holds.store(1, Relaxed);
        // SAFETY: nobody reads an empty slot, and an `Arc` of a sized type is one pointer.
        unsafe { self.object.get().cast::<Arc<T>>().write(object) };
        self.handle.store(handle, Release);
    }

    fn take<T: Object>(&self) -> Arc<T> {
        self.handle.store(0, Release);
        // SAFETY: the slot was full and is now empty, so this is the only copy.
        unsafe { self.object.get().cast::<Arc<T>>().read() }
    }
}

#[repr(C)]
struct Table {
    /// Each lies at its handle's `place`, or in the next slot that was empty.
    predefined: [Slot; PLACES],
    chunks: [AtomicPtr<Slot>; CHUNKS],
}

struct Spare {
    /// The predefined slots that have been filled.
    defined: Vec<&'static Slot>,
    used: u32,
    /// The last handle of each freed slot, the oldest first.
    freed: VecDeque<u32>,
}

const KINDS: usize = Kind::Session as usize + 1;
static TABLES: [Table; KINDS] = [const {
    Table { predefined: [const { Slot::empty() }; PLACES], chunks: [const { AtomicPtr::new(null_mut()) }; CHUNKS] }
}; KINDS];
static SPARE: [Mutex<Spare>; KINDS] =
    [const { Mutex::new(Spare { defined: Vec::new(), used: 0, freed: VecDeque::new() }) }; KINDS];
static FILLED: [Once; KINDS] = [const { Once::new() }; KINDS];

impl Table {
    #[inline(always)]
    fn numbered(&self, handle: Word) -> Option<&Slot> {
        let index = handle as usize % (1 << INDEX_BITS);
        let chunk = self.chunks[index / CHUNK].load(Acquire);
        // SAFETY: a chunk has `CHUNK` slots and is never freed.
        (!chunk.is_null()).then(|| unsafe { &*chunk.add(index % CHUNK) })
    }

    #[inline(always)]
    fn quickly(&self, handle: Word) -> Option<&Slot> {
        if handle == 0 {
            return None;
        }
        let slot = &self.predefined[place(handle) % PLACES];
        if slot.answers_to(handle) { Some(slot) } else { self.numbered(handle).filter(|slot| slot.answers_to(handle)) }
    }

    fn probe(&self, handle: Word) -> impl Iterator<Item = &Slot> {
        (0..PLACES).map(move |step| &self.predefined[(place(handle) + step) % PLACES])
    }

    fn slot(&self, handle: Word) -> Option<&Slot> {
        self.quickly(handle).or_else(|| self.probe(handle).find(|slot| handle != 0 && slot.answers_to(handle)))
    }
}

/// `T`'s table, with its predefined objects in it.
fn table<T: Object>() -> &'static Table {
    FILLED[T::KIND as usize].call_once(|| T::predefined().into_iter().for_each(|(name, object)| define(name, object)));
    &TABLES[T::KIND as usize]
}

/// The object that a handle names.
#[inline(always)]
pub fn lookup<T: Object>(handle: Word) -> Option<&'static Arc<T>> {
    #[cold]
    #[inline(never)]
    fn slowly<T: Object>(handle: Word) -> Option<&'static Slot> {
        table::<T>().slot(handle)
    }
    TABLES[T::KIND as usize].quickly(handle).or_else(|| slowly::<T>(handle)).map(Slot::object)
}

/// [`lookup`] without a call. It misses a predefined object until its kind has been used, or if it has been displaced.
#[inline(always)]
pub fn lookup_quickly<T: Object>(handle: Word) -> Option<&'static Arc<T>> {
    TABLES[T::KIND as usize].quickly(handle).map(Slot::object)
}

/// The `Meta` of the object that a handle names.
pub fn lookup_meta(kind: Kind, handle: Word) -> Option<&'static Meta> {
    let slot = TABLES[kind as usize].slot(handle)?;
    // SAFETY: it points into the object that the slot keeps alive.
    unsafe { slot.meta.load(Relaxed).as_ref() }
}

/// Searches all objects of a kind that have handles. `wanted` runs under the table's lock.
pub fn find<T: Object>(mut wanted: impl FnMut(&T) -> bool) -> Option<Arc<T>> {
    let table = table::<T>();
    let spare = SPARE[T::KIND as usize].lock();
    let slots = spare.defined.iter().copied().chain((0..spare.used).filter_map(|index| table.numbered(index as Word)));
    slots.filter(|slot| slot.handle.load(Acquire) != 0).map(Slot::object::<T>).find(|object| wanted(object)).cloned()
}

/// Puts an object behind the constant of this name, if the ABI has that constant.
pub fn define<T: Object>(name: &str, object: Arc<T>) {
    let Some(handle) = named(T::KIND, name) else { return };
    let mut spare = SPARE[T::KIND as usize].lock();
    let slot = TABLES[T::KIND as usize].probe(handle).find(|slot| slot.handle.load(Relaxed) == 0);
    let slot = slot.expect("a kind has fewer predefined handles than slots");
    slot.fill(handle, object);
    spare.defined.push(slot);
}

/// Makes the constant of this name invalid again.
pub fn undefine<T: Object>(name: &str) -> Option<Arc<T>> {
    let _spare = SPARE[T::KIND as usize].lock();
    TABLES[T::KIND as usize].slot(named(T::KIND, name)?).map(Slot::take)
}

/// A handle for the program, which is to free it.
pub fn publish<T: Object>(object: Arc<T>) -> Result<Word> {
    let table = table::<T>();
    let mut spare = SPARE[T::KIND as usize].lock();
    let holds_it = |slot: &&Slot| slot.handle.load(Relaxed) != 0 && Arc::ptr_eq(slot.object(), &object);
    let known = match object.meta().map(Meta::handle) {
        Some(0) => None,
        Some(handle) => table.slot(handle).filter(holds_it),
        None => spare.defined.iter().copied().find(holds_it),
    };
    if let Some(slot) = known {
        slot.holds.store(slot.holds.load(Relaxed).saturating_add(1), Relaxed);
        return Ok(slot.handle.load(Relaxed));
    }
    let full = spare.used == 1 << INDEX_BITS;
    let last = if full || spare.freed.len() > RESTING {
        let freed = spare.freed.pop_front();
        freed.ok_or_else(|| error!(NoMem, "all {} handles of this kind are in use", 1 << INDEX_BITS))?
    } else {
        let index = spare.used as usize;
        if index.is_multiple_of(CHUNK) {
            let chunk: Box<[Slot]> = (0..CHUNK).map(|_| Slot::empty()).collect();
            table.chunks[index / CHUNK].store(Box::into_raw(chunk).cast(), Release);
        }
        spare.used += 1;
        index as u32
    };
    // Generation zero is left to MPICH's predefined pair types.
    let generation = (last >> INDEX_BITS) % GENERATIONS % (GENERATIONS - 1) + 1;
    let bits = (0b10 << 30) | ((T::KIND as u32) << 26) | (generation << INDEX_BITS) | (last % (1 << INDEX_BITS));
    let handle = bits as i32 as Word;
    table.numbered(handle).expect("its chunk exists").fill(handle, object);
    Ok(handle)
}

/// Takes back a handle that `publish` gave. If it is the last one, `last` runs first, with no lock held, and may refuse.
/// A predefined handle stays as it is, and gives `false`.
pub fn release<T: Object>(handle: Word, last: impl FnOnce() -> Result<()>) -> Result<bool> {
    let Some(slot) = table::<T>().numbered(handle).filter(|slot| slot.answers_to(handle)) else { return Ok(false) };
    let spare = &SPARE[T::KIND as usize];
    {
        let _spare = spare.lock();
        if slot.holds.load(Relaxed) > 1 {
            slot.holds.fetch_sub(1, Relaxed);
            return Ok(true);
        }
    }
    last()?;
    let mut spare = spare.lock();
    let object = (slot.answers_to(handle) && slot.holds.fetch_sub(1, Relaxed) == 1).then(|| {
        spare.freed.push_back(handle as u32);
        slot.take::<T>()
    });
    // Dropping the object may run the program's code.
    drop(spare);
    drop(object);
    Ok(true)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::object::{Errhandler, Info, Reaction};

    fn free<T: Object>(handle: Word) -> bool {
        release::<T>(handle, || Ok(())).unwrap()
    }

    #[test]
    fn a_handle_names_its_own_object_and_only_until_it_is_freed() {
        let objects: Vec<_> = (0..3 * CHUNK).map(|_| Arc::new(Info::new())).collect();
        let handles: Vec<_> = objects.iter().map(|object| publish(object.clone()).unwrap()).collect();
        for (object, &handle) in objects.iter().zip(&handles) {
            assert!(Arc::ptr_eq(lookup(handle).unwrap(), object));
            assert!(lookup::<Errhandler>(handle).is_none());
            assert!(free::<Info>(handle));
            assert_eq!(Arc::strong_count(object), 1);
        }
        for object in objects {
            assert!(!handles.contains(&publish(object).unwrap()));
        }
        assert!(handles.iter().chain(&[0, -1, Word::MAX]).all(|&handle| lookup::<Info>(handle).is_none()));
    }

    #[test]
    fn an_object_with_a_meta_keeps_its_handle_until_the_last_hold_goes() {
        let errhandler = Errhandler::new(Reaction::Return);
        let handle = publish(errhandler.clone()).unwrap();
        assert_eq!(publish(errhandler).unwrap(), handle);
        assert!(release::<Errhandler>(handle, || panic!("a hold is left")).unwrap());
        assert!(release::<Errhandler>(handle, || Err(error!(Other, "refused"))).is_err());
        assert!(free::<Errhandler>(handle));
        assert!(lookup::<Errhandler>(handle).is_none());
    }

    #[test]
    fn predefined_handles_stay() {
        let handle = named(Kind::Errhandler, "MPI_ERRORS_RETURN").unwrap();
        assert!(!free::<Errhandler>(handle));
        assert_eq!(publish(lookup::<Errhandler>(handle).unwrap().clone()).unwrap(), handle);
    }
}
