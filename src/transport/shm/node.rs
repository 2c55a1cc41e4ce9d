//! What the processes of one node share: one file of memory, and each one's desk in it.

use std::io;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicI32, AtomicU32, AtomicU64};

use crossbeam_utils::CachePadded;
use rustc_hash::FxHashMap;

use super::station::{Geometry, Station};
use crate::error;
use crate::error::{Error, Result};
use crate::process::Process;
use crate::sys::bell::{Bell, Ticket};
use crate::sys::segment::{Mapping, Segment, Shared, page_size};
use crate::sys::{cores, cross_memory, membarrier};
use crate::transport::WORKERS;

/// The segment begins with a board for hang reports: this many words for the node, and as many for each process.
pub const BOARD_WORDS: usize = 128;

/// This follows the board, and the desks follow this.
#[repr(C, align(128))]
struct Hall {
    /// The bytes allocated after the desks. Offsets are never used twice.
    allocated: AtomicU64,
    joined: AtomicU32,
    finished: AtomicU32,
    bell: Bell,
    without_membarrier: AtomicU32,
    cores: [AtomicU64; cores::MASK_WORDS],
}

/// What one process shows to the others.
#[repr(C, align(128))]
pub(super) struct Desk {
    pub bell: CachePadded<Bell>,
    helper_bell: CachePadded<Bell>,
    /// A bit for each worker that may have work.
    active: AtomicU32,
    pub pid: AtomicI32,
    /// The namespace of `pid`, or 0 once the process takes no part in single copies.
    pub pid_namespace: AtomicU64,
    /// The control group that has the process's tightest [quota](cores::Quota), or 0, and its cores.
    quota_group: AtomicU64,
    quota_cores: AtomicU32,
    /// The offset of each worker's station, or 0 before its first use.
    stations: [AtomicU64; WORKERS],
}

// SAFETY: only atomics.
unsafe impl Shared for Hall {}
// SAFETY: only atomics.
unsafe impl Shared for Desk {}
// SAFETY: it is an atomic.
unsafe impl Shared for AtomicU64 {}

pub(super) fn failure(doing: &str) -> impl Fn(io::Error) -> Error {
    move |cause| match cause.kind() {
        io::ErrorKind::OutOfMemory | io::ErrorKind::StorageFull | io::ErrorKind::FileTooLarge => {
            error!(NoMem, "cannot {doing}: {cause}")
        }
        _ => error!(Other, "cannot {doing}: {cause}"),
    }
}

pub struct Node {
    pub(super) segment: Segment,
    /// What the next three lie in. It is never unmapped, and is kept so that no leak checker reports it.
    _front: &'static Mapping,
    board: &'static [AtomicU64],
    hall: &'static Hall,
    desks: &'static [Desk],
    neighbours: Box<[Process]>,
    /// Our index in `neighbours`.
    place: usize,
    desk: &'static Desk,
    geometry: Geometry,
    crowded: bool,
    rationed: bool,
    stirred: CachePadded<AtomicBool>,
    uses_membarrier: bool,
}

impl Node {
    pub(super) fn front_size(processes: usize) -> u64 {
        (8 * BOARD_WORDS * (1 + processes) + size_of::<Hall>() + processes * size_of::<Desk>())
            .next_multiple_of(page_size()) as u64
    }

    pub(super) fn new(segment: Segment, me: Process, neighbours: Box<[Process]>) -> Result<Self> {
        let front =
            segment.map(0, Self::front_size(neighbours.len()) as usize).map_err(failure("map shared memory"))?;
        let front: &'static Mapping = Box::leak(Box::new(front));
        let board: &[AtomicU64] = front.view(0, BOARD_WORDS * (1 + neighbours.len()));
        let desks: &[Desk] = front.view(size_of_val(board) + size_of::<Hall>(), neighbours.len());
        let place = neighbours.partition_point(|&other| other < me);
        Ok(Node {
            segment,
            _front: front,
            board,
            hall: &front.view(size_of_val(board), 1)[0],
            desks,
            place,
            desk: &desks[place],
            geometry: Geometry::for_processes(neighbours.len()),
            neighbours,
            crowded: false,
            rationed: false,
            stirred: CachePadded::default(),
            uses_membarrier: false,
        })
    }

    /// Tells the others what this process has and may do, and draws the conclusions that all must share.
    pub(super) fn introduce(&mut self, single_copy: bool) {
        let (hall, processes) = (self.hall, self.neighbours.len());
        self.desk.pid.store(std::process::id() as i32, Relaxed);
        if single_copy && processes > 1 {
            cross_memory::admit_siblings();
            self.desk.pid_namespace.store(cross_memory::pid_namespace().unwrap_or(0), Relaxed);
        }
        for (shared, own) in hall.cores.iter().zip(cores::allowed()) {
            shared.fetch_or(own, Relaxed);
        }
        if let Some(quota) = cores::quota() {
            self.desk.quota_group.store(quota.group, Relaxed);
            self.desk.quota_cores.store(quota.cores, Relaxed);
        }
        hall.without_membarrier.fetch_add(u32::from(!membarrier::register()), Relaxed);

        if hall.joined.fetch_add(1, AcqRel) as usize + 1 == processes {
            hall.bell.ring();
        }
        loop {
            let ticket = hall.bell.arm();
            if hall.joined.load(Acquire) as usize == processes {
                break;
            }
            hall.bell.sleep(ticket, None);
        }

        let cores: u32 = hall.cores.iter().map(|word| word.load(Relaxed).count_ones()).sum();
        self.rationed = self.exceeds_a_quota_below(cores);
        self.crowded = self.rationed || processes > cores as usize;
        // Where ranks share cores they sleep often, and a fence for each message is the cheaper side to pay on.
        self.uses_membarrier = !self.crowded && hall.without_membarrier.load(Relaxed) == 0;
        if !self.uses_membarrier {
            self.desk.bell.require_fence();
        }
    }

    /// Whether some control group has more of the processes than its quota has cores, and fewer than `cores` of those.
    fn exceeds_a_quota_below(&self, cores: u32) -> bool {
        let mut members = FxHashMap::<u64, u32>::default();
        self.desks.iter().any(|desk| {
            let (group, quota) = (desk.quota_group.load(Relaxed), desk.quota_cores.load(Relaxed));
            let members = members.entry(group).or_default();
            *members += 1;
            group != 0 && quota < cores.min(*members)
        })
    }

    /// The nodes of `processes` simulated processes, which one thread can drive.
    #[cfg(test)]
    pub fn simulate(processes: u32, single_copy: bool) -> Vec<&'static Node> {
        use std::os::fd::AsFd;
        let segment = Segment::create().unwrap();
        segment.extend(Self::front_size(processes as usize)).unwrap();
        let simulate = |me| {
            let file = segment.as_fd().try_clone_to_owned().unwrap();
            let node = Node::new(file.into(), Process(me), (0..processes).map(Process).collect()).unwrap();
            node.desk.pid.store(std::process::id() as i32, Relaxed);
            node.desk.pid_namespace.store(single_copy.into(), Relaxed);
            &*Box::leak(Box::new(node))
        };
        (0..processes).map(simulate).collect()
    }

    pub fn me(&self) -> Process {
        self.neighbours[self.place]
    }

    /// The processes of this node in ascending order, this one included.
    pub fn neighbours(&self) -> &[Process] {
        &self.neighbours
    }

    /// The index of `process` among the neighbours, if it is one.
    pub fn place_of(&self, process: Process) -> Option<usize> {
        self.neighbours.binary_search(&process).ok()
    }

    /// Whether the node has more processes than cores for them, so that a peer may well not be running.
    #[inline]
    pub fn crowded(&self) -> bool {
        self.crowded
    }

    /// Whether what crowds the node is a quota of time. A yield then finds the core free, and only uses the quota up.
    #[inline]
    pub fn rationed(&self) -> bool {
        self.rationed
    }

    /// Notes that work has moved on in shared memory, where no transport sees it, so that waits stay awake.
    #[inline]
    pub fn stir(&self) {
        if !self.stirred.load(Relaxed) {
            self.stirred.store(true, Relaxed);
        }
    }

    /// Whether [`stir`](Self::stir) has been called since the last look.
    pub fn was_stirred(&self) -> bool {
        self.stirred.swap(false, Relaxed)
    }

    pub fn board(&self) -> &'static [AtomicU64] {
        self.board
    }

    /// Whether every process of the node is reached by [`membarrier::fence_everyone`], and that is worth its price.
    pub fn uses_membarrier(&self) -> bool {
        self.uses_membarrier
    }

    pub(super) fn place(&self) -> usize {
        self.place
    }

    pub(super) fn desk(&self, place: usize) -> &'static Desk {
        &self.desks[place]
    }

    /// The largest payload of one frame.
    #[inline]
    pub fn max_payload(&self) -> usize {
        self.geometry.max_payload()
    }

    #[inline]
    pub(super) fn geometry(&self) -> Geometry {
        self.geometry
    }

    /// The bell on which this process's waits sleep.
    pub fn bell(&self) -> &'static Bell {
        &self.desk.bell
    }

    /// Arms [`bell`](Self::bell), and says whether every sender is sure to notice.
    pub fn arm(&self) -> (Ticket, bool) {
        let ticket = self.desk.bell.arm();
        (ticket, !self.uses_membarrier || membarrier::fence_everyone())
    }

    /// Wakes the waits of the neighbour `process`, after a store to memory that they may be watching.
    #[inline]
    pub fn ring(&self, process: Process) {
        self.bell_of(process).inspect(|bell| bell.tap());
    }

    /// The bell on which the waits of the neighbour `process` sleep.
    pub fn bell_of(&self, process: Process) -> Option<&'static Bell> {
        self.place_of(process).map(|place| &*self.desks[place].bell)
    }

    /// The bell on which the helper thread of the neighbour `process` sleeps.
    pub fn helper_bell(&self, process: Process) -> Option<&'static Bell> {
        self.place_of(process).map(|place| &*self.desks[place].helper_bell)
    }

    /// Has the helper thread of `process`, if that is a neighbour, serve what we have sent.
    pub fn summon(&self, process: Process) {
        self.helper_bell(process).inspect(|bell| bell.ring());
    }

    /// A bit for each of our workers that has ever had work.
    #[inline]
    pub fn active_workers(&self) -> u32 {
        self.desk.active.load(Acquire)
    }

    /// Makes our waits sweep `worker` from now on.
    pub fn activate(&self, worker: usize) {
        self.desk.active.fetch_or(1 << worker, Release);
    }

    /// Maps the station of a worker of the process at `place`, creating it on first use, and has its owner poll it.
    pub(super) fn station(&self, place: usize, worker: usize) -> Result<Station> {
        let desk = &self.desks[place];
        let mut offset = desk.stations[worker].load(Acquire);
        if offset == 0 {
            let len = self.geometry.station_size();
            let fresh = self.reserve(len);
            self.segment.extend(fresh + len as u64).map_err(failure("extend shared memory"))?;
            offset = desk.stations[worker].compare_exchange(0, fresh, AcqRel, Acquire).err().unwrap_or(fresh);
        }
        desk.active.fetch_or(1 << worker, Release);
        Station::map(&self.segment, offset, self.geometry).map_err(failure("map shared memory"))
    }

    pub(super) fn reserve(&self, len: usize) -> u64 {
        let padded = len.next_multiple_of(page_size()) as u64;
        Self::front_size(self.neighbours.len()) + self.hall.allocated.fetch_add(padded, Relaxed)
    }

    /// Tells the neighbours that this process will start no more communication.
    pub fn announce_finish(&self) {
        if self.hall.finished.fetch_add(1, AcqRel) as usize + 1 == self.neighbours.len() {
            self.desks.iter().for_each(|desk| desk.bell.ring());
        }
    }

    pub fn all_finished(&self) -> bool {
        self.hall.finished.load(Acquire) as usize == self.neighbours.len()
    }
}
