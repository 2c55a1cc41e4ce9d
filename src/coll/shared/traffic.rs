//! Counts, in tests, the cache lines of workspaces that cross from one part of the machine to another.
//!
//! A line that a rank reads comes from the rank that wrote it, unless a rank with the same cache has read it since. A
//! look at a flag that is not yet set is not counted.

#[cfg(not(test))]
#[inline(always)]
pub fn note_write(_address: *const u8, _len: usize) {}

#[cfg(not(test))]
#[inline(always)]
pub fn note_read(_address: *const u8, _len: usize) {}

#[cfg(test)]
pub use counting::*;

#[cfg(test)]
mod counting {
    use std::cell::RefCell;
    use std::collections::BTreeMap;

    use rustc_hash::FxHashMap;

    use crate::node::Location;
    use crate::sys::cache::LINE;

    /// The lines that have crossed between packages, between the NUMA nodes of one, and between the caches of one of those.
    pub type Crossings = [usize; Location::LEVELS];

    #[derive(Default)]
    struct Machine {
        /// By the address of each rank's mapping: its length, and where the rank is.
        mappings: BTreeMap<usize, (usize, Location)>,
        /// By line: the writer's cache, and then the others that have it.
        holders: FxHashMap<usize, Vec<Location>>,
        crossings: Crossings,
    }

    thread_local! {
        static MACHINE: RefCell<Option<Machine>> = const { RefCell::new(None) };
    }

    /// Counts the traffic of the one workspace that this thread makes next.
    pub fn start_counting() {
        MACHINE.set(Some(Machine::default()));
    }

    pub fn take_crossings() -> Crossings {
        MACHINE.with_borrow_mut(|machine| std::mem::take(&mut machine.as_mut().unwrap().crossings))
    }

    pub fn note_mapping(address: *const u8, len: usize, location: Location) {
        MACHINE.with_borrow_mut(|machine| machine.as_mut()?.mappings.insert(address.addr(), (len, location)));
    }

    fn each_line(address: *const u8, len: usize, visit: impl Fn(&mut Vec<Location>, Location, &mut Crossings)) {
        MACHINE.with_borrow_mut(|machine| {
            let Machine { mappings, holders, crossings } = machine.as_mut().filter(|_| len > 0)?;
            let (base, &(mapped, location)) = mappings.range(..=address.addr()).next_back()?;
            let offset = Some(address.addr() - base).filter(|&offset| offset < mapped)?;
            for line in offset / LINE..(offset + len).div_ceil(LINE) {
                visit(holders.entry(line).or_default(), location, crossings);
            }
            Some(())
        });
    }

    pub fn note_write(address: *const u8, len: usize) {
        each_line(address, len, |holders, writer, _| *holders = vec![writer]);
    }

    pub fn note_read(address: *const u8, len: usize) {
        each_line(address, len, |holders, reader, crossings| {
            if let Some(writer) = holders.first().filter(|_| !holders.contains(&reader)) {
                crossings[writer.common_levels(reader)] += 1;
                holders.push(reader);
            }
        });
    }
}
