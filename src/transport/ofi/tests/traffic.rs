//! Three ports that send, offer, put and get at random, and the checks of all that they hand back.
//!
//! A buffer is overwritten as soon as its token is back, so one that comes too early shows as wrong bytes elsewhere.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::sync::{Arc, LazyLock};

use fastrand::Rng;
use parking_lot::Mutex;

use super::provider::{self, Modes};
use super::tables;
use crate::base::error::Error;
use crate::datatype::{Buffer, Layout};
use crate::job::{JobId, Process};
use crate::launch::{Placement, Rank};
use crate::transport::frame::{Activity, Body, Flow, Header, Offer, Token};
use crate::transport::network::watcher::Watcher;
use crate::transport::network::{Access, Event, Port, Registration, Traffic};
use crate::transport::ofi::fabric::{Device, Endpoint, Lease};
use crate::transport::ofi::protocol::{Names, OfiPort, Owner, Purpose};
use crate::{error, job, transport};

const PROCESSES: usize = 3;
const FRAME: u8 = 1;
const OFFER: u8 = 2;
/// A few pieces, of scattered data and of some providers' longest messages.
const LONGEST: usize = 400_000;

/// All data is some stretch of this.
static NOISE: LazyLock<Vec<u8>> = LazyLock::new(|| {
    let mut noise = vec![0; 2 * LONGEST];
    Rng::with_seed(0).fill(&mut noise);
    noise
});

fn process(rank: usize) -> Process {
    JobId(0).process(rank as u32)
}

/// The names that have been asked for, and where each is to go. They come late.
type Questions = Mutex<Vec<(Process, Arc<Names>)>>;

struct Network(job::Job, &'static Questions);

impl Owner for Network {
    fn job(&self) -> &job::Job {
        &self.0
    }

    fn watcher(&self) -> &Watcher {
        static WATCHER: LazyLock<Watcher> = LazyLock::new(|| Watcher::new().unwrap());
        &WATCHER
    }

    fn look_up(&self, process: Process, _: usize, answer_to: Arc<Names>) {
        self.1.lock().push((process, answer_to));
    }

    fn blame(&self, process: Process, cause: &str) -> Error {
        error!(ProcFailed, "{process}: {cause}")
    }
}

/// What is to be done when a token is back.
struct Awaited {
    rank: usize,
    peer: usize,
    /// A buffer, and the bytes that it must then hold.
    expected: Option<(Buffer, &'static [u8])>,
    /// It is then overwritten.
    source: Buffer,
    _registration: Option<Box<dyn Registration>>,
}

pub struct Job {
    modes: Modes,
    rng: Rng,
    ports: Vec<OfiPort>,
    questions: &'static Questions,
    retired: &'static Mutex<Vec<Endpoint<Purpose>>>,
    /// The headers of the frames on their way from one rank to another. Their words say which noise they carry.
    sent: BTreeMap<(usize, usize), VecDeque<Header>>,
    awaited: BTreeMap<u32, Awaited>,
    tokens: u32,
    /// A rank that is not polled.
    pub stopped: Option<usize>,
    dead: Option<usize>,
    /// Who has been told of that death.
    bereaved: BTreeSet<usize>,
}

impl Job {
    pub fn start(modes: Modes, mut rng: Rng) -> Job {
        provider::start(modes, rng.fork(), PROCESSES);
        let (questions, retired) = (&*Box::leak(Box::default()), &*Box::leak(Box::default()));
        let waiting =
            transport::ofi::provider::waiting(&Device { provider: modes.provider.into(), ..Device::default() });
        let open = |rank| {
            let job = job::Job::new(process(rank), PROCESSES, Placement::new(Rank(rank as u32), 0..PROCESSES));
            let endpoint = Lease::new(Endpoint::new(tables::open(rank, waiting)), retired);
            OfiPort::new(Box::leak(Box::new(Network(job, questions))), 0, endpoint, Box::new(|| ())).unwrap()
        };
        let (ports, (sent, awaited, tokens, stopped, dead, bereaved)) =
            ((0..PROCESSES).map(open).collect(), Default::default());
        Job { modes, rng, ports, questions, retired, sent, awaited, tokens, stopped, dead, bereaved }
    }

    /// Starts something, and lets a little happen.
    pub fn act(&mut self) {
        let from = self.rng.usize(..self.dead.unwrap_or(PROCESSES));
        let to = (from + self.rng.usize(1..PROCESSES)) % PROCESSES;
        let longest = self.ports[from].max_payload();
        match self.rng.u8(..8) {
            0 | 1 => self.offer(from, to),
            2 => self.access(from, to),
            _ => {
                let len = if self.rng.u8(..8) == 0 { longest } else { self.length(longest) - 1 };
                self.send(from, to, len)
            }
        }
        for _ in 0..self.rng.u8(..3) {
            provider::with(|fabric| fabric.step());
        }
        if self.rng.u8(..8) == 0 {
            self.answer();
        }
        self.poll(from);
    }

    /// Gives a port one of the names that have been asked for. Returns whether there was any.
    fn answer(&mut self) -> bool {
        let question = self.questions.lock().pop();
        question.map(|(process, names)| names.deliver((process, Ok(vec![process.rank() as u8])))).is_some()
    }

    pub fn send(&mut self, from: usize, to: usize, len: usize) {
        let (header, data) = self.message(FRAME, (from, to), len);
        if self.stopped.is_some() || !self.ports[from].try_send(process(to), &header, Body::whole(&data)) {
            let token = self.rng.bool().then(|| self.token((from, to), None, data.clone()));
            self.ports[from].send(process(to), &header, data, token);
        }
    }

    fn offer(&mut self, from: usize, to: usize) {
        let len = self.length(LONGEST);
        let (header, data) = self.message(OFFER, (from, to), len);
        let token = self.token((from, to), None, data.clone());
        self.ports[from].offer(process(to), &header, data, token);
    }

    /// Puts to, or gets from, the end of a new region, which goes when the access has been flushed.
    fn access(&mut self, origin: usize, target: usize) {
        let (len, offset) = (self.length(LONGEST), self.rng.usize(..100));
        let (region, local) = (Buffer::from_vec(vec![0; offset + len]), Buffer::from_vec(vec![0; len]));
        let Ok(registration) = self.ports[target].register(&region) else { return assert!(!self.modes.has_rma) };
        let (access, source, sink) = match self.rng.bool() {
            true => (Access::Put, local.clone(), region.slice(offset, len)),
            false => (Access::Get, region.slice(offset, len), local.clone()),
        };
        source.write(0, &NOISE[..len]);
        let token = match access {
            Access::Put => self.token((origin, target), None, source),
            Access::Get => self.token((origin, target), Some((sink.clone(), &NOISE[..len])), source),
        };
        let flushed = self.token((origin, target), Some((sink, &NOISE[..len])), Buffer::empty());
        let port = &mut self.ports[origin];
        let memory = port.attach(process(target), &[registration.key(), &[0; 5]].concat()).unwrap();
        port.access(access, memory, offset, &local, Some(token));
        port.flush(process(target), flushed);
        self.awaited.get_mut(&flushed.0).unwrap()._registration = Some(registration);
    }

    /// From 1 to `longest`, with all orders of magnitude as likely.
    fn length(&mut self, longest: usize) -> usize {
        let limit = longest >> (3 * self.rng.u32(..longest.ilog2() / 3));
        self.rng.usize(1..=limit)
    }

    /// Contiguous or scattered.
    fn buffer(&mut self, len: usize) -> Buffer {
        const RUN: usize = 1000;
        let memory = Buffer::from_vec(vec![0; len + len / RUN + 2 * RUN + 2]);
        let layout = Layout::run(RUN).repeat(len / RUN + 2, RUN as isize + 1).unwrap();
        if self.rng.bool() { memory } else { memory.select(0, layout).unwrap() }.slice(0, len)
    }

    fn message(&mut self, kind: u8, route: (usize, usize), len: usize) -> (Header, Buffer) {
        let (start, data) = (self.rng.usize(..LONGEST), self.buffer(len));
        data.write(0, &NOISE[start..][..len]);
        let header = Header { kind, words: [start as u64, len as u64, self.rng.u64(..)] };
        self.sent.entry(route).or_default().push_back(header);
        (header, data)
    }

    fn token(
        &mut self,
        (rank, peer): (usize, usize),
        expected: Option<(Buffer, &'static [u8])>,
        source: Buffer,
    ) -> Token {
        self.tokens += 1;
        self.awaited.insert(self.tokens, Awaited { rank, peer, expected, source, _registration: None });
        Token(self.tokens)
    }

    fn poll(&mut self, rank: usize) -> bool {
        let mut offers = Vec::new();
        let mut any = self.ports[rank].poll(&mut |from, header, payload| {
            let from = from.rank() as usize;
            assert_eq!(self.sent.entry((from, rank)).or_default().pop_front(), Some(header));
            let (bytes, mut received) = (&NOISE[header.words[0] as usize..][..header.words[1] as usize], Vec::new());
            payload.append_to(&mut received);
            match header.kind {
                FRAME => assert!(received == bytes),
                _ => offers.push((from, Offer::decode(payload).unwrap(), bytes)),
            }
            if self.rng.u8(..4) == 0 { Flow::Pause } else { Flow::Continue }
        });
        offers.into_iter().for_each(|(from, offer, bytes)| self.take_offer((rank, from), offer, bytes));
        while let Some(event) = self.ports[rank].next_event() {
            self.check(rank, event);
            any = true;
        }
        any
    }

    /// Refuses it, or fetches it into a buffer that may be shorter or longer.
    fn take_offer(&mut self, (rank, from): (usize, usize), offer: Offer, bytes: &'static [u8]) {
        assert_eq!(offer.len, bytes.len());
        let room = match self.rng.u8(..8) {
            0 => return self.ports[rank].refuse(offer).unwrap(),
            1 => 0,
            2 => self.rng.usize(..2 * offer.len),
            _ => offer.len,
        };
        let (buffer, len) = (self.buffer(room), room.min(offer.len));
        let token = self.token((rank, from), Some((buffer.slice(0, len), &bytes[..len])), Buffer::empty());
        self.ports[rank].fetch(offer, buffer, token).unwrap();
    }

    fn check(&mut self, rank: usize, event: Event) {
        let (token, result) = match event {
            Event::Ended(token, result) => (token, result),
            Event::Lost(lost, cause) => {
                assert_eq!(Some(lost), self.dead.map(process), "{}", cause.message());
                return assert!(self.bereaved.insert(rank) && cause.message().contains("reset"));
            }
        };
        let awaited = self.awaited.remove(&token.0).expect("a token comes back once");
        assert!(awaited.rank == rank && (result.is_ok() || Some(awaited.peer) == self.dead));
        assert!(result.is_err() || awaited.expected.is_none_or(|(buffer, bytes)| buffer.to_vec() == bytes));
        awaited.source.write(0, &vec![0; awaited.source.len()]);
    }

    pub fn kill_last(&mut self) {
        self.dead = Some(PROCESSES - 1);
        provider::with(|fabric| fabric.cards[PROCESSES - 1].is_dead = true);
    }

    pub fn undelivered(&self, from: usize, to: usize) -> usize {
        self.sent[&(from, to)].len()
    }

    pub fn arm(&mut self, rank: usize) -> Activity {
        self.ports[rank].arm()
    }

    /// Goes on until nothing happens any more. A port that has said that it may sleep is polled only for a completion.
    pub fn settle(&mut self) {
        const PATIENCE: usize = 20;
        let (mut quiet, mut is_asleep) = (0, [false; PROCESSES]);
        for _ in 0..1_000_000 {
            let mut any = self.answer() | provider::with(|fabric| (0..8).filter(|_| fabric.step()).count() > 0);
            for (rank, is_asleep) in is_asleep.iter_mut().enumerate().take(self.dead.unwrap_or(PROCESSES)) {
                let is_woken = provider::with(|fabric| !fabric.cards[rank].completions.is_empty());
                if Some(rank) != self.stopped && (is_woken || !*is_asleep) {
                    let has_moved = self.poll(rank);
                    *is_asleep = !has_moved && self.arm(rank) == Activity::Idle;
                    any |= has_moved;
                }
            }
            quiet = if any { 0 } else { quiet + 1 };
            if quiet == PATIENCE {
                return;
            }
        }
        panic!("the ports never come to rest");
    }

    /// Checks that all comes to its end, and that no rule has been broken.
    pub fn finish(mut self) {
        self.settle();
        if let Some(dead) = self.dead {
            // A port learns of a death from an operation that fails.
            (0..dead).for_each(|rank| self.send(rank, dead, 4000));
            self.settle();
            self.sent.retain(|&(from, to), _| from != dead && to != dead);
            self.awaited.retain(|_, awaited| awaited.rank != dead);
        } else {
            let Traffic { begun, ended } = self.ports.iter().map(Port::traffic).sum();
            assert_eq!(begun, ended);
        }
        let provider = self.modes.provider;
        assert!(self.sent.values().all(VecDeque::is_empty), "{provider}: a frame has not come");
        assert!(self.awaited.is_empty(), "{provider}: a token has not come back");
        (0..PROCESSES)
            .filter(|_| self.dead.is_none())
            .for_each(|rank| _ = self.ports[rank].poll(&mut |_, _, _| panic!()));
        assert!(
            self.dead.is_some() || provider::with(|fabric| fabric.regions.is_empty()),
            "{provider}: a region is open"
        );
        self.ports.clear();
        self.retired.lock().clear();
        provider::with(|fabric| {
            assert_eq!(fabric.broken_rules, BTreeSet::new(), "{provider}");
            assert!(fabric.cards.iter().all(|card| card.open_objects == 0), "{provider}: an object is open");
        });
    }
}
