//! The receiver's end of one ring.

use super::flight::{Flight, Log, Sender};
use super::ring::{Consumer, Door, Slot};
use super::station::{Arena, SLOTS, Station};
use crate::fatal::fatal;
use crate::sys::cache::{LINE, prefetch};
use crate::transport::{INLINE, Payload};

/// A receiver that expects a payload of up to this size polls its lines too, so that they travel beside the slot.
const POLLED: usize = 512;

pub struct Incoming {
    pub(super) consumer: Consumer<'static, SLOTS>,
    arena: Arena,
    /// Only on a lane whose sender may be invited to share a copy.
    sender: Option<Box<Sender>>,
}

impl Incoming {
    pub(super) fn new(station: Station, index: usize, sender: Option<Sender>) -> Self {
        let (ring, arena) = station.ring(index);
        Incoming { consumer: Consumer::new(ring, arena.len), arena, sender: sender.map(Box::new) }
    }

    /// Offers the next frame to `wanted(kind, words, size)`, and if that agrees gives it to `read`. If the frame has
    /// yet to come, the error says where it will.
    #[inline(always)]
    pub fn take<T>(
        &mut self,
        wanted: impl FnOnce(u8, [u64; 2], usize) -> bool,
        read: impl FnOnce([u64; 2], Payload) -> T,
    ) -> Result<T, Option<Lookout>> {
        let door = self.consumer.door();
        let Some(stamp) = door.open() else {
            return Err(Some(Lookout {
                door,
                payload: self.arena.base.wrapping_add(self.consumer.offset(INLINE + 1)),
            }));
        };
        let words = [door.slot.word(0), door.slot.word(1)];
        if !wanted(stamp.kind(), words, stamp.size()) {
            return Err(None);
        }
        Ok(self.consume(
            door.slot,
            stamp.size(),
            #[inline(always)]
            |payload| read(words, payload),
        ))
    }

    /// Frees one frame after another, for as long as they have come, are inline and of this `kind`, and are taken by
    /// `read(words, payload)`. Returns their number.
    #[inline(always)]
    pub fn take_run(&mut self, kind: u8, mut read: impl FnMut([u64; 2], Payload) -> bool) -> u32 {
        self.consumer.release_while(
            #[inline(always)]
            |stamp, slot| {
                // SAFETY: the slot is ours until it is released, and holds an inline payload.
                let payload = || unsafe { Payload::new(slot.payload(), stamp.size(), None) };
                stamp.kind() == kind && read([slot.word(0), slot.word(1)], payload())
            },
        )
    }

    /// Shows the payload of the frame in `slot` to `read`, then frees the frame.
    #[inline(always)]
    pub(super) fn consume<T>(&mut self, slot: &Slot, len: usize, read: impl FnOnce(Payload) -> T) -> T {
        if len <= INLINE {
            // SAFETY: the slot is ours until it is released, and holds `len` bytes.
            let result = read(unsafe { Payload::new(slot.payload(), len, None) });
            self.consumer.release(len);
            return result;
        }
        if len > self.arena.len / 2 {
            corrupt("size", len);
        }
        let log = Log::of(slot);
        let flight = (log.written() < len).then_some(Flight { log, len, sender: self.sender.as_deref() });
        // SAFETY: a payload of this size lies wholly inside the arena, and its sender counts its bytes in the slot.
        let result =
            read(unsafe { Payload::new(self.arena.base.add(self.consumer.offset(len)), len, flight.as_ref()) });
        // The reader may have stopped before the sender has.
        flight.inspect(|flight| flight.follow(len, |_, _| ()));
        self.consumer.release(len);
        result
    }
}

#[cold]
pub(super) fn corrupt(what: &str, value: usize) -> ! {
    fatal(format_args!("shared memory is corrupt: a frame gives its {what} as {value}"))
}

/// Where a lane's next frame will appear. It can be watched without the worker's lock.
#[derive(Clone, Copy)]
pub struct Lookout {
    door: Door<'static>,
    payload: *const u8,
}

impl Lookout {
    /// Whether the frame has come. Its payload is likely to have `len` bytes.
    #[inline(always)]
    pub fn has_come(&self, len: usize) -> bool {
        if (INLINE + 1..=POLLED).contains(&len) {
            (0..len).step_by(LINE).for_each(|offset| prefetch(self.payload.wrapping_add(offset)));
        }
        self.door.open().is_some()
    }
}
