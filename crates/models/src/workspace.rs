//! The steps of collectives in shared memory, with rings so short that a rank which runs ahead soon has to wait. A cell
//! stands in for the data of each flag and of each part of a chunk.

use loom::cell::UnsafeCell;
use loom::thread;

use crate::flags::{Cursor, Flag, Place, Seen};
use crate::{explore, leak};

const FLAGS: usize = 4;
const CHUNKS: usize = 2;
const PARTS: usize = FLAGS / CHUNKS;

#[derive(Default)]
struct Memory {
    flags: [[Flag; FLAGS]; 2],
    in_flags: [[UnsafeCell<u64>; FLAGS]; 2],
    /// Both ranks write these, as they do when each writes where it has last read.
    chunks: [[UnsafeCell<u64>; PARTS]; CHUNKS],
}

// SAFETY: that the flags order all accesses to the cells is what loom checks here.
unsafe impl Sync for Memory {}

impl Memory {
    fn area(&self, writer: usize, step: u64, place: Place) -> &[UnsafeCell<u64>] {
        let (slot, chunk) = (step as usize % FLAGS, &self.chunks[step as usize % CHUNKS]);
        match place {
            Place::Flag => &self.in_flags[writer][slot..=slot],
            Place::PartOfChunk => &chunk[slot / CHUNKS..=slot / CHUNKS],
            Place::Chunk => chunk,
        }
    }

    fn wait(&self, rank: usize, step: u64) {
        while self.flags[rank][step as usize % FLAGS].look(step) != Seen::Set {
            thread::yield_now();
        }
    }

    fn check(&self, writer: usize, step: u64, place: Place) {
        for cell in self.area(writer, step, place) {
            // SAFETY: loom fails the test if this races.
            assert_eq!(cell.with(|cell| unsafe { *cell }), step);
        }
    }
}

/// A step in which one rank writes and the other reads: at once, or if it is `late`, in the next step too.
#[derive(Clone, Copy)]
struct Step {
    writer: usize,
    place: Place,
    late: bool,
}

fn take_steps(memory: &Memory, me: usize, steps: &[Step]) {
    let (cursor, other, mut unread) = (Cursor::<FLAGS, CHUNKS>::default(), 1 - me, None);
    for &Step { writer, place, late } in steps {
        let step = loop {
            // A reader learns where the data lies only from the writer's flag.
            match cursor.try_begin(if writer == me { place } else { Place::Flag }) {
                Ok(step) => break step,
                Err(awaited) => {
                    memory.wait(other, awaited);
                    cursor.note_cleared(awaited);
                }
            }
        };
        for cell in memory.area(me, step, place).iter().filter(|_| writer == me) {
            // SAFETY: loom fails the test if this races.
            cell.with_mut(|cell| unsafe { *cell = step });
        }
        memory.flags[me][step as usize % FLAGS].set(step, [step, 0]);
        cursor.note_use(step, place, step + u64::from(late));
        unread.take().into_iter().for_each(|earlier| memory.check(other, earlier, Place::Chunk));
        if writer == other {
            memory.wait(other, step);
            assert_eq!(memory.flags[other][step as usize % FLAGS].signature(), [step, 0]);
            memory.check(other, step, place);
            unread = late.then_some(step);
        }
    }
}

fn explore_steps<const N: usize>(steps: [(usize, Place, bool); N]) {
    let steps = steps.map(|(writer, place, late)| Step { writer, place, late });
    explore(2, move || {
        let memory = leak(Memory::default());
        let second = thread::spawn(move || take_steps(memory, 1, &steps));
        take_steps(memory, 0, &steps);
        second.join().unwrap();
    });
}

#[test]
fn a_writer_that_runs_ahead_overwrites_nothing_unread() {
    for place in [Place::Flag, Place::PartOfChunk, Place::Chunk] {
        explore_steps([(0, place, false); 6]);
    }
}

#[test]
fn parts_and_whole_chunks_take_turns_in_the_same_memory() {
    use Place::*;
    explore_steps([PartOfChunk, Chunk, Chunk, PartOfChunk, PartOfChunk].map(|place| (0, place, false)));
    explore_steps([(0, Chunk), (1, PartOfChunk), (1, PartOfChunk), (0, Chunk), (1, Chunk)].map(|(w, p)| (w, p, false)));
}

#[test]
fn a_chunk_may_be_read_one_step_later() {
    explore_steps([(0, Place::Chunk, true), (0, Place::Flag, false), (0, Place::Chunk, true), (0, Place::Flag, false)]);
}
