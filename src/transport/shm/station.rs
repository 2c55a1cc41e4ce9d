//! The shared memory in which one worker receives: an inbox, lanes, and the words by which copies are shared out.

use std::io;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU32, AtomicU64};

use crossbeam_utils::CachePadded;

use super::ring::Ring;
use crate::sys::segment::{Mapping, Segment, Shared};

pub const SLOTS: usize = 256;
pub const CLAIMS: usize = 128;
/// The index of the inbox among a station's rings. The lanes follow it.
pub const INBOX: usize = 0;
const INBOX_ARENA: usize = 256 << 10;
/// What the lanes' arenas take together, however many processes the node has.
const LANE_ARENAS: usize = 1 << 20;

/// The shape of every station of a node: few processes get few lanes with large arenas.
#[derive(Clone, Copy)]
pub struct Geometry {
    pub lanes: usize,
    lane_arena: usize,
}

impl Geometry {
    pub fn for_processes(processes: usize) -> Self {
        let lanes = processes.next_power_of_two().clamp(4, 16);
        Geometry { lanes, lane_arena: LANE_ARENAS / lanes }
    }

    /// A quarter of an arena, so that one payload can be written while others are read.
    #[inline]
    pub fn max_payload(self) -> usize {
        self.lane_arena / 4
    }

    pub fn station_size(self) -> usize {
        self.arenas_start() + INBOX_ARENA + LANE_ARENAS
    }

    fn arenas_start(self) -> usize {
        (size_of::<Front>() + (1 + self.lanes) * size_of::<Ring<SLOTS>>()).next_multiple_of(4096)
    }
}

#[repr(C)]
struct Front {
    lanes_taken: CachePadded<AtomicU32>,
    claims: [CachePadded<AtomicU64>; CLAIMS],
}

// SAFETY: only atomics.
unsafe impl Shared for Front {}
// SAFETY: only atomics and cells of bytes.
unsafe impl Shared for Ring<SLOTS> {}

/// A ring's bytes for payloads that do not fit a slot.
#[derive(Clone, Copy)]
pub struct Arena {
    pub base: *mut u8,
    pub len: usize,
}

// SAFETY: the memory is mapped for the life of the process, and the ring decides who may use which part of it.
unsafe impl Send for Arena {}

/// A mapped station. It stays mapped for the life of the process.
#[derive(Clone, Copy)]
pub struct Station {
    memory: &'static Mapping,
    geometry: Geometry,
}

impl Station {
    pub fn map(segment: &Segment, offset: u64, geometry: Geometry) -> io::Result<Self> {
        Ok(Station { memory: Box::leak(Box::new(segment.map(offset, geometry.station_size())?)), geometry })
    }

    fn front(self) -> &'static Front {
        &self.memory.view(0, 1)[0]
    }

    /// Takes a lane for good, if one is left, and returns the index of its ring.
    pub fn take_lane(self) -> Option<usize> {
        let next = |taken| (taken < self.geometry.lanes as u32).then_some(taken + 1);
        self.front().lanes_taken.fetch_update(Relaxed, Relaxed, next).ok().map(|taken| 1 + taken as usize)
    }

    pub fn ring(self, index: usize) -> (&'static Ring<SLOTS>, Arena) {
        let ring = &self.memory.view(size_of::<Front>(), 1 + self.geometry.lanes)[index];
        let (offset, len) = match index {
            INBOX => (0, INBOX_ARENA),
            lane => (INBOX_ARENA + (lane - 1) * self.geometry.lane_arena, self.geometry.lane_arena),
        };
        (ring, Arena { base: self.memory.address().wrapping_add(self.geometry.arenas_start() + offset), len })
    }

    pub fn claim_word(self, index: usize) -> &'static AtomicU64 {
        &self.front().claims[index % CLAIMS]
    }
}
