//! The byte-range locks of atomic mode, among the ranks that opened a file together.
//!
//! The file system's locks will not do: they may hold only within a node, and the program may hold one itself. So a
//! window at rank 0 has a table with the range that each rank holds or waits for.
//!
//! A rank enters its range, and then receives a message from each rank whose entry conflicted with it. Later it clears
//! its entry, and sends a message to each rank whose entry conflicts then. Those are the ranks that came after it, so
//! conflicting accesses run in the order of their arrival, and all others at the same time.

use std::ops::Range;

use parking_lot::Mutex;

use super::communicator::Tag;
use super::mode::IoDirection;
use crate::base::error::Result;
use crate::comm::Comm;
use crate::datatype::{Buffer, Predefined};
use crate::p2p::Mode;
use crate::rma::{FlushKind, Hints, LockKind, Shape, TargetBuffer, Window};

/// A row of the table. All zeroes is an empty range, which conflicts with nothing.
#[derive(Clone, Copy, Default)]
struct LockedRange {
    start: u64,
    end: u64,
    writes: bool,
}

impl LockedRange {
    const SIZE: usize = 3 * size_of::<u64>();

    fn encode(self) -> Vec<u8> {
        [self.start, self.end, self.writes.into()].into_iter().flat_map(u64::to_ne_bytes).collect()
    }

    fn decode(bytes: &[u8; LockedRange::SIZE]) -> LockedRange {
        let [start, end, writes] = std::array::from_fn(|word| u64::from_ne_bytes(bytes.as_chunks().0[word]));
        LockedRange { start, end, writes: writes != 0 }
    }

    fn conflicts_with(self, other: LockedRange) -> bool {
        (self.writes || other.writes) && self.start < other.end && other.start < self.end
    }
}

pub struct RangeLocks {
    table: Window,
    /// A rank has one entry, so its threads take turns.
    threads: Mutex<()>,
}

impl RangeLocks {
    /// Collective.
    pub fn new(comm: &Comm) -> Result<RangeLocks> {
        let shape =
            Shape { size: if comm.rank() == 0 { comm.size() * LockedRange::SIZE } else { 0 }, unit: LockedRange::SIZE };
        Ok(RangeLocks { table: Window::allocate(comm, shape, Hints::default())?, threads: Mutex::new(()) })
    }

    /// Runs `access` while no other rank writes any of `bytes`, nor reads one if `direction` is a write.
    pub fn with<T>(
        &self,
        comm: &Comm,
        bytes: Range<isize>,
        direction: IoDirection,
        access: impl FnOnce() -> Result<T>,
    ) -> Result<T> {
        let _turn = self.threads.lock();
        let own =
            LockedRange { start: bytes.start as u64, end: bytes.end as u64, writes: direction == IoDirection::Write };
        for earlier in self.publish(comm, own, own)? {
            comm.channel.irecv(Buffer::empty(), Some(earlier), Some(Tag::Unlocked as i32)).wait()?;
        }
        let outcome = access();
        for later in self.publish(comm, LockedRange::default(), own)? {
            comm.channel.isend(&Buffer::empty(), later, Tag::Unlocked as i32, Mode::Standard).wait()?;
        }
        outcome
    }

    /// Sets this rank's row to `row`, and returns the other ranks whose rows conflict with `own` at that moment.
    fn publish(&self, comm: &Comm, row: LockedRange, own: LockedRange) -> Result<Vec<usize>> {
        let datatype = Predefined::Byte.datatype();
        let at = |rank: usize, bytes: &Buffer| TargetBuffer {
            rank: 0,
            displacement: rank as isize,
            count: bytes.len(),
            datatype,
        };
        let (rows, row) = (Buffer::from_vec(vec![0; comm.size() * LockedRange::SIZE]), Buffer::from_vec(row.encode()));
        self.table.lock(0, Some(LockKind::Exclusive))?;
        let exchange = || {
            self.table.get::<()>(&rows, at(0, &rows))?;
            self.table.flush(0, FlushKind::Local)?;
            self.table.put::<()>(&row, at(comm.rank(), &row))
        };
        exchange().and(self.table.unlock(0))?;
        let rows = rows.to_vec();
        let conflicts = |&(rank, row): &(usize, _)| rank != comm.rank() && LockedRange::decode(row).conflicts_with(own);
        Ok(rows.as_chunks().0.iter().enumerate().filter(conflicts).map(|(rank, _)| rank).collect())
    }

    /// Collective.
    pub fn free(&self) -> Result<()> {
        self.table.free()
    }
}
