//! Where records come from, and how a program's handle finds one without a lock.
//!
//! Freeing a record is one store to it, by any thread. A pool finds its free records again by walking over them, so no
//! free list is shared between threads.

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicPtr, AtomicUsize};

use super::key::{INDEX_BITS, Key};
use super::record::{Awaited, DONE, Pending, Record, Watched};
use crate::launch::fatal::fatal;

const BLOCK: usize = 256;
const BLOCKS: usize = (1 << INDEX_BITS) / BLOCK;

type Block = [Record; BLOCK];

static TABLE: [AtomicPtr<Block>; BLOCKS] = [const { AtomicPtr::new(std::ptr::null_mut()) }; BLOCKS];
/// The first block stays absent, so that no record has the index of [`Key::DONE`].
static BLOCKS_MADE: AtomicUsize = AtomicUsize::new(1);

/// The record in use under `key`.
#[inline(always)]
pub fn find(key: Key) -> Option<&'static Record> {
    if key == Key::DONE {
        return Some(&DONE);
    }
    let index = key.0 as usize % (1 << INDEX_BITS);
    // SAFETY: a block is complete before it is entered in the table, and is never freed.
    let block = unsafe { TABLE[index / BLOCK].load(Acquire).as_ref() }?;
    Some(&block[index % BLOCK]).filter(|record| record.key() == key)
}

/// A pool of records.
pub struct Records {
    /// The rest of the block that the walk is in.
    ahead: &'static [Record],
    blocks: Vec<&'static Block>,
    /// How many blocks the walk has entered since it began at the first.
    entered: usize,
    /// How many records it found in use.
    skipped: usize,
    worker: Option<u8>,
}

impl Records {
    pub fn new(worker: Option<usize>) -> Self {
        Records { ahead: &[], blocks: Vec::new(), entered: 0, skipped: 0, worker: worker.map(|index| index as u8) }
    }

    #[inline(always)]
    pub fn begin(&mut self, context: u64, awaited: Awaited) -> (Watched, Pending) {
        // SAFETY: the search gives a free record of this pool.
        self.begin_next(context, awaited).unwrap_or_else(|| unsafe { self.search().begin(context, awaited) })
    }

    /// [`begin`](Self::begin), if the next record is free.
    #[inline(always)]
    pub fn begin_next(&mut self, context: u64, awaited: Awaited) -> Option<(Watched, Pending)> {
        let (record, rest) = self.ahead.split_first().filter(|(record, _)| record.is_free())?;
        self.ahead = rest;
        // SAFETY: the record is free, and this pool's.
        Some(unsafe { record.begin(context, awaited) })
    }

    /// The walk starts over as soon as it has taken as many records as it has skipped. That keeps it on the few that
    /// are in the cache, at a constant cost per record taken, and the pool within twice what was ever in use.
    #[inline(never)]
    fn search(&mut self) -> &'static Record {
        loop {
            while let Some(record) = self.ahead.split_off_first() {
                // SAFETY: the record is this pool's.
                if unsafe { record.reclaim() } {
                    return record;
                }
                self.skipped += 1;
            }
            let full = self.entered == self.blocks.len();
            let walked = self.entered * BLOCK;
            if 2 * self.skipped <= walked && walked > 0 || (full && !self.grow()) {
                (self.entered, self.skipped) = (0, 0);
            }
            self.ahead = self.blocks[self.entered];
            self.entered += 1;
        }
    }

    /// Adds a block, unless the table is full and this pool still has free records.
    #[cold]
    fn grow(&mut self) -> bool {
        let Ok(number) = BLOCKS_MADE.fetch_update(Relaxed, Relaxed, |made| (made < BLOCKS).then_some(made + 1)) else {
            if self.skipped == self.entered * BLOCK {
                fatal(format_args!("more than {} requests are in use: complete or free some", 1 << INDEX_BITS));
            }
            return false;
        };
        let records: Box<[Record]> = (0..BLOCK).map(|index| Record::new(number * BLOCK + index, self.worker)).collect();
        let block: &mut Block = Box::leak(records).try_into().expect("a block has that many records");
        TABLE[number].store(block, Release);
        self.blocks.push(block);
        true
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::completion::Status;

    fn retire((_watched, pending): (Watched, Pending)) {
        pending.complete(Status::EMPTY);
    }

    #[test]
    fn a_key_is_stale_once_its_record_is_reused() {
        let mut records = Records::new(None);
        let first = records.begin(0, Awaited::Other);
        let key = first.0.key();
        assert!(find(key).is_some_and(|record| first.1.is_for(record)));
        retire(first);
        let _others: Vec<_> = (0..4 * BLOCK).map(|_| records.begin(0, Awaited::Other)).collect();
        assert!(find(key).is_none());
    }

    #[test]
    fn a_pool_stays_within_twice_what_is_in_use() {
        let mut records = Records::new(None);
        let _held: Vec<_> = (0..10 * BLOCK).map(|_| records.begin(0, Awaited::Other)).collect();
        (0..100 * BLOCK).for_each(|_| retire(records.begin(0, Awaited::Other)));
        assert!(records.blocks.len() <= 20);
    }
}
