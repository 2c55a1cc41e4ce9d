//! What is under way in a simulated network, and when each thing happens.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::time::Duration;

use fastrand::Rng;
use slab::Slab;

use crate::base::error::{Error, Result};
use crate::datatype::Buffer;
use crate::error;
use crate::job::Process;
use crate::transport::frame::{Header, Token};
use crate::transport::network::order::Order;
use crate::transport::network::{Event, Traffic, Wake};

/// A process, and the number of one of its ports.
pub(super) type Address = (Process, usize);

/// What a process has asked of the network.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Usage {
    /// Frames, offers, puts and gets.
    pub messages: usize,
    pub bytes: usize,
    pub connections: BTreeSet<Process>,
}

pub(super) struct Mailbox {
    pub frames: VecDeque<(Process, Header, Vec<u8>)>,
    pub events: VecDeque<Event>,
    pub traffic: Traffic,
    pub is_armed: bool,
    wake: Wake,
}

/// The traffic from one port to another.
#[derive(Default)]
pub(super) struct Connection {
    /// The frames that have yet to leave.
    pub queued: VecDeque<(Header, Buffer, Option<Token>)>,
    departed: u32,
    order: Order<(Header, Vec<u8>)>,
    /// When the last put or get so far will be complete.
    pub accessed_until: Duration,
}

pub(super) struct Offered {
    pub from: Address,
    pub to: Process,
    pub data: Buffer,
    pub token: Token,
}

type Action = Box<dyn FnOnce(&mut Fabric) + Send>;

pub struct Fabric {
    rng: Rng,
    now: Duration,
    /// By time, and then in the order given.
    agenda: BTreeMap<(Duration, u64), Action>,
    scheduled: u64,
    longest_delay: Duration,
    pub(super) max_payload: usize,
    /// How many frames may wait to leave for one port.
    pub(super) room: usize,
    pub(super) mailboxes: BTreeMap<Address, Mailbox>,
    pub(super) connections: BTreeMap<(Address, Process), Connection>,
    pub(super) offers: Slab<Offered>,
    pub(super) registered: Slab<Buffer>,
    dead: BTreeSet<Process>,
    /// The processes whose doorbells have been woken since the scheduler last looked.
    pub woken: Vec<Process>,
    pub usage: BTreeMap<Process, Usage>,
}

impl Fabric {
    pub fn new(mut rng: Rng) -> Fabric {
        let (agenda, mailboxes, connections, offers, registered, dead, woken, usage) = Default::default();
        Fabric {
            longest_delay: Duration::from_micros([5, 200, 3000][rng.usize(..3)]),
            max_payload: [4096, 16 << 10][rng.usize(..2)],
            room: [1, 4, 64][rng.usize(..3)],
            rng,
            now: Duration::ZERO,
            scheduled: 0,
            agenda,
            mailboxes,
            connections,
            offers,
            registered,
            dead,
            woken,
            usage,
        }
    }

    /// When the next thing happens, if anything is under way.
    pub fn next_time(&self) -> Option<Duration> {
        self.agenda.first_key_value().map(|(&(time, _), _)| time)
    }

    /// Lets all happen that is due by `now`.
    pub fn advance(&mut self, now: Duration) {
        self.now = now;
        while let Some(due) = self.agenda.first_entry().filter(|due| due.key().0 <= now) {
            due.remove()(self);
        }
    }

    /// Ends what waits for `process`. In time its loss is told to the ports that have a connection with it, and to all
    /// ports of the processes that are `told` in any case.
    pub fn kill(&mut self, process: Process, told: impl Fn(Process) -> bool) {
        self.dead.insert(process);
        for key in Vec::from_iter(self.offers.iter().filter(|(_, offer)| offer.to == process).map(|(key, _)| key)) {
            let Offered { from, token, .. } = self.offers.remove(key);
            self.end(from, Some(token), Err(lost(process)));
        }
        let is_connected = |(other, port): Address| {
            [((other, port), process), ((process, port), other)].iter().any(|ends| self.connections.contains_key(ends))
        };
        let notices = |&address: &Address| address.0 != process && (told(address.0) || is_connected(address));
        for address in Vec::from_iter(self.mailboxes.keys().copied().filter(notices)) {
            self.later(move |fabric| fabric.tell(address, Event::Lost(process, lost(process))));
        }
    }

    pub(super) fn health(&self, process: Process) -> Result<()> {
        if self.dead.contains(&process) { Err(lost(process)) } else { Ok(()) }
    }

    pub(super) fn open(&mut self, address: Address, wake: Wake) {
        let (frames, events, traffic) = Default::default();
        self.mailboxes.insert(address, Mailbox { frames, events, traffic, is_armed: false, wake });
    }

    pub(super) fn toss(&mut self) -> bool {
        self.rng.bool()
    }

    pub(super) fn mailbox(&mut self, address: Address) -> &mut Mailbox {
        self.mailboxes.get_mut(&address).expect("all ports are open before any is used")
    }

    /// Counts a message of `len` bytes, and gives its connection.
    pub(super) fn count(&mut self, from: Address, to: Process, len: usize) -> &mut Connection {
        let usage = self.usage.entry(from.0).or_default();
        (usage.messages, usage.bytes) = (usage.messages + 1, usage.bytes + len);
        usage.connections.insert(to);
        if self.dead.contains(&to) {
            self.later(move |fabric| fabric.tell(from, Event::Lost(to, lost(to))));
        }
        self.connections.entry((from, to)).or_default()
    }

    /// Gives the time at which `action` will happen.
    pub(super) fn later(&mut self, action: impl FnOnce(&mut Fabric) + Send + 'static) -> Duration {
        self.after(self.now, action)
    }

    pub(super) fn after(&mut self, earliest: Duration, action: impl FnOnce(&mut Fabric) + Send + 'static) -> Duration {
        let time = earliest.max(self.now) + self.longest_delay.mul_f64(self.rng.f64().powi(3));
        self.scheduled += 1;
        self.agenda.insert((time, self.scheduled), Box::new(action));
        time
    }

    /// Takes the oldest frame of a connection out of its buffer, and sends it on its way.
    pub(super) fn depart(&mut self, from: Address, to: Process) {
        let connection = self.connections.entry((from, to)).or_default();
        let Some((header, payload, token)) = connection.queued.pop_front() else { return };
        let (sequence, frame) = (connection.departed, (header, payload.to_vec()));
        connection.departed += 1;
        self.end(from, token, Ok(()));
        self.later(move |fabric| {
            let mut due = Vec::new();
            fabric.connections.entry((from, to)).or_default().order.admit(sequence, frame, |frame| due.push(frame));
            for (header, payload) in due {
                fabric.mailbox((to, from.1)).frames.push_back((from.0, header, payload));
                fabric.wake((to, from.1));
            }
        });
    }

    pub(super) fn end(&mut self, address: Address, token: Option<Token>, result: Result<()>) {
        token.into_iter().for_each(|token| self.tell(address, Event::Ended(token, result.clone())));
    }

    fn tell(&mut self, address: Address, event: Event) {
        self.mailbox(address).events.push_back(event);
        self.wake(address);
    }

    /// Only an armed port wakes its process, so that a missing call of `arm` shows as a hang.
    fn wake(&mut self, address: Address) {
        let mailbox = self.mailbox(address);
        if std::mem::take(&mut mailbox.is_armed) {
            (mailbox.wake)();
            self.woken.push(address.0);
        }
    }
}

pub(super) fn lost(process: Process) -> Error {
    error!(ProcFailed, "{process} has died")
}
