//! One worker's end of the shared-memory transport.
//!
//! A sender starts on the receiver's inbox. Once it has proved busy it takes a lane, and says so in its last frame on
//! the inbox; the receiver reads the lane only after that frame, so the move keeps the order.

use super::flight::{Log, PIECE, Sender};
use super::incoming::{Incoming, corrupt};
use super::node::Node;
use super::ring::{Producer, SLOT_PAYLOAD, Stamp};
use super::station::{Arena, INBOX, SLOTS, Station};
use crate::fatal::fatal;
use crate::process::Process;
use crate::sys::bell::Bell;
use crate::sys::cache::{prefetch_all_to_write, prefetch_to_write};
use crate::transport::{Body, Flow, Header, INLINE, Payload};

const _: () = assert!(INLINE == SLOT_PAYLOAD);

/// The kind of the frame that moves a sender to the lane in its first word. Higher layers do not use it.
const MOVED_TO_LANE: u8 = u8::MAX;
/// How many frames show that a sender is busy, where there are not enough lanes for all.
const BUSY: u32 = 32;
/// A sender takes the line of a slot this far ahead, so that a run of sends does not wait for one line after another.
const SLOTS_AHEAD: u32 = 4;
/// After a payload of up to this size, a sender takes the lines for another.
const PREPARED: usize = 2048;

/// Our side of the traffic to one neighbour.
struct Link {
    /// How many inline frames may be written with no further check. The layer above can hold it at 0.
    room: u32,
    /// Ours, by which the receiver knows us.
    place: u16,
    to: Process,
    producer: Producer<'static, SLOTS>,
    arena: Arena,
    bell: &'static Bell,
    station: Station,
    route: Route,
}

enum Route {
    /// On the inbox, for this many more frames.
    Inbox(u32),
    /// A lane is taken, and the frame that says so has yet to fit in the inbox.
    Moving(usize),
    Settled,
}

pub struct Port {
    node: &'static Node,
    worker: usize,
    /// By process.
    links: Vec<Option<Box<Link>>>,
    /// Empty until the station is mapped, then the inbox and the lanes in use.
    incoming: Vec<Incoming>,
    /// By process, the index in `incoming` of its lane, or one past any.
    lane_of: Vec<u8>,
    /// The ring at which the next poll starts, so that a busy one cannot starve the others.
    turn: usize,
    /// The ring that the next poll leaves alone.
    resting: Option<usize>,
    station: Option<Station>,
    pub(super) claims_offered: u32,
}

impl Port {
    pub fn new(node: &'static Node, worker: usize) -> Self {
        Port {
            node,
            worker,
            links: Vec::new(),
            incoming: Vec::new(),
            lane_of: Vec::new(),
            turn: 0,
            resting: None,
            station: None,
            claims_offered: 0,
        }
    }

    pub fn node(&self) -> &'static Node {
        self.node
    }

    /// The largest payload of one frame.
    #[inline]
    pub fn max_payload(&self) -> usize {
        self.node.max_payload()
    }

    /// The express path: sends a frame with an inline body, if the way to `to` is known to be open.
    #[inline(always)]
    pub fn send_express(&mut self, to: Process, kind: u8, words: &[u64], payload: Body) -> bool {
        let Some(link) = self.links.get_mut(to.index()).and_then(Option::as_deref_mut) else { return false };
        if link.room == 0 || payload.size() > INLINE {
            return false;
        }
        link.room -= 1;
        let reservation = link.producer.reserve_known();
        // SAFETY: the slot is ours until it is published, and the payload fits in it.
        unsafe { payload.write(0, reservation.slot.payload(), payload.size()) };
        reservation.publish(Stamp::new(kind, link.place, payload.size()), words);
        prefetch_to_write(link.producer.slot_ahead(SLOTS_AHEAD).payload());
        link.bell.tap();
        true
    }

    #[inline(always)]
    pub fn is_express(&self, to: Process) -> bool {
        matches!(self.links.get(to.index()), Some(Some(link)) if link.room > 0)
    }

    /// Opens or closes the express path to `to`. Every [`send`](Self::send) closes it.
    #[inline]
    pub fn set_express(&mut self, to: Process, open: bool) {
        if let Some(Some(link)) = self.links.get_mut(to.index()) {
            link.room = if open { link.producer.known_room() } else { 0 };
        }
    }

    /// Sends a frame to the neighbour `to`, unless there is no room for it now.
    pub fn send(&mut self, to: Process, header: &Header, body: Body) -> bool {
        assert!(body.size() <= self.max_payload());
        let node = self.node;
        let link = self.link(to);
        link.room = 0;
        if !matches!(link.route, Route::Settled) {
            link.seek_lane(node);
        }
        link.send(node, header, body)
    }

    /// Whether a payload of `len` bytes for the neighbour `to` would fit now.
    pub fn has_room(&mut self, to: Process, len: usize) -> bool {
        self.link(to).producer.has_room(len)
    }

    #[inline]
    fn link(&mut self, to: Process) -> &mut Link {
        if self.links.len() <= to.index() {
            self.links.resize_with(to.index() + 1, || None);
        }
        self.links[to.index()].get_or_insert_with(|| Link::connect(self.node, self.worker, to))
    }

    /// Whether every frame for which a sender has taken room in the inbox has been read.
    pub fn is_drained(&self) -> bool {
        self.incoming.get(INBOX).is_none_or(|inbox| inbox.consumer.is_drained())
    }

    /// The station of the neighbour `process`.
    pub(super) fn station_of(&mut self, process: Process) -> Station {
        self.link(process).station
    }

    pub(super) fn own_station(&mut self) -> Station {
        *self.station.get_or_insert_with(|| {
            let station = self.node.station(self.node.place(), self.worker);
            let station = station.unwrap_or_else(|error| fatal(format_args!("{error}")));
            self.incoming.push(Incoming::new(station, INBOX, None));
            station
        })
    }

    /// The lane of `from`, if it has one.
    #[inline(always)]
    pub fn lane(&mut self, from: Process) -> Option<&mut Incoming> {
        self.incoming.get_mut(*self.lane_of.get(from.index())? as usize)
    }

    /// Shows each lane to `read`, until that asks for a pause. The next poll then passes over that one lane.
    #[inline(always)]
    pub fn visit_lanes(&mut self, mut read: impl FnMut(&mut Incoming) -> Flow) {
        let lanes = self.incoming.iter_mut().enumerate().skip(INBOX + 1);
        self.resting = lanes.filter_map(|(index, lane)| (read(lane) == Flow::Pause).then_some(index)).next();
    }

    /// Lets the senders on lanes see that all frames so far have been handled.
    pub fn acknowledge(&mut self) {
        self.incoming.iter_mut().skip(INBOX + 1).for_each(|lane| lane.consumer.acknowledge());
    }

    /// Whether the neighbour `to` has [acknowledged](Self::acknowledge) all our frames. `None` if we have no lane.
    #[inline]
    pub fn is_acknowledged(&mut self, to: Process) -> Option<bool> {
        self.links.get_mut(to.index())?.as_mut()?.producer.is_acknowledged()
    }

    /// Hands the frames that have come to `handle`, at most a ring's worth from each. Returns whether there were any.
    #[inline(always)]
    pub fn poll(&mut self, mut handle: impl FnMut(Process, Header, Payload) -> Flow) -> bool {
        if self.incoming.is_empty() {
            if self.node.active_workers() & 1 << self.worker == 0 {
                return false;
            }
            self.own_station();
        }
        let (mut any, mut unvisited, resting) = (false, self.incoming.len(), self.resting.take());
        while unvisited > 0 {
            unvisited -= 1;
            let index = self.turn;
            self.turn = if index + 1 < self.incoming.len() { index + 1 } else { 0 };
            if resting == Some(index) {
                continue;
            }
            for _ in 0..SLOTS {
                let incoming = &mut self.incoming[index];
                let door = incoming.consumer.door();
                let Some(stamp) = door.open() else { break };
                any = true;
                let Some(&from) = self.node.neighbours().get(stamp.sender() as usize) else {
                    corrupt("sender", stamp.sender().into())
                };
                let header = Header { kind: stamp.kind(), words: std::array::from_fn(|word| door.slot.word(word)) };
                if header.kind == MOVED_TO_LANE {
                    incoming.consumer.release(0);
                    self.open_lane(from, header.words[0] as usize);
                    // The new lane's frames were sent before this poll, so it must find them too.
                    unvisited = self.incoming.len();
                } else if incoming.consume(
                    door.slot,
                    stamp.size(),
                    #[inline(always)]
                    |payload| handle(from, header, payload),
                ) == Flow::Pause
                {
                    return true;
                }
            }
        }
        any
    }

    #[cold]
    fn open_lane(&mut self, from: Process, ring: usize) {
        if !(1..=self.node.geometry().lanes).contains(&ring) {
            corrupt("lane", ring);
        }
        if self.lane_of.len() <= from.index() {
            self.lane_of.resize(from.index() + 1, u8::MAX);
        }
        self.lane_of[from.index()] = self.incoming.len() as u8;
        let station = self.own_station();
        let sender = Sender { node: self.node, process: from, chooser: Default::default() };
        // A shared copy that comes too late writes wrong bytes for a moment, which a program could see in a window.
        self.incoming.push(Incoming::new(station, ring, Some(sender).filter(|_| self.worker != 0)));
    }
}

impl Link {
    #[cold]
    fn connect(node: &'static Node, worker: usize, to: Process) -> Box<Link> {
        let Some(place) = node.place_of(to) else { fatal(format_args!("rank {} is not on this node", to.0)) };
        let station = node.station(place, worker).unwrap_or_else(|error| fatal(format_args!("{error}")));
        node.activate(worker);
        let (ring, arena) = station.ring(INBOX);
        let lanes_for_all = node.neighbours().len() <= node.geometry().lanes;
        Box::new(Link {
            room: 0,
            place: node.place() as u16,
            to,
            producer: Producer::new(ring, arena.len, false),
            arena,
            bell: &node.desk(place).bell,
            station,
            route: Route::Inbox(if lanes_for_all { 0 } else { BUSY }),
        })
    }

    #[cold]
    fn seek_lane(&mut self, node: &Node) {
        match &mut self.route {
            Route::Inbox(0) => self.route = self.station.take_lane().map_or(Route::Settled, Route::Moving),
            Route::Inbox(left) => *left -= 1,
            Route::Moving(_) | Route::Settled => {}
        }
        if let Route::Moving(lane) = self.route
            && self.send(node, &Header { kind: MOVED_TO_LANE, words: [lane as u64, 0, 0] }, Body::Bytes(&[]))
        {
            let (ring, arena) = self.station.ring(lane);
            (self.producer, self.arena, self.route) = (Producer::new(ring, arena.len, true), arena, Route::Settled);
        }
    }

    #[inline]
    fn send(&mut self, node: &Node, header: &Header, body: Body) -> bool {
        let len = body.size();
        let Some(reservation) = self.producer.reserve(len) else { return false };
        let (slot, stamp) = (reservation.slot, Stamp::new(header.kind, self.place, len));
        let to = if len <= INLINE { slot.payload() } else { self.arena.base.wrapping_add(reservation.offset) };
        // A receiver must not wait on a sender that has no core.
        if len <= PIECE.start || node.crowded() {
            // Stores wait for their lines one after another, and hints side by side.
            prefetch_all_to_write(to, len.min(PIECE.start));
            // SAFETY: the reservation gives us `len` bytes at `to`.
            unsafe { body.write(0, to, len) };
            if len > INLINE {
                Log::of(slot).begin(len, None);
            }
            reservation.publish(stamp, &header.words);
        } else {
            let (log, offer) = (Log::of(slot), Log::offer(node, self.to, body).filter(|_| self.producer.is_sole()));
            log.begin(0, offer);
            reservation.publish(stamp, &header.words);
            // SAFETY: as above.
            unsafe { log.write(body, to, offer, node, self.to) };
        }
        self.bell.tap();
        if (INLINE + 1..=PREPARED).contains(&len)
            && let Some(next) = self.producer.next_offset(len)
        {
            prefetch_all_to_write(self.arena.base.wrapping_add(next), len);
        }
        true
    }
}
