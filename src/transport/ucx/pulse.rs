//! Notices a cut link or a dead machine, about which TCP can stay silent for a quarter of an hour.
//!
//! The first processes of the nodes form a ring, which crosses any cut. On a thread and a UCP worker of its own, each
//! sends beats to the next and listens for those of the one before, whatever its program does. Silence is counted in
//! beats and not by the clock, so a job that is suspended as a whole loses nothing. The ring also carries the letters
//! of a [`Correspondent`], which thus disturb no other worker.

use std::time::{Duration, Instant};

use rustix::event::{PollFd, PollFlags, Timespec, poll};

use super::Network;
use super::worker::Worker;
use crate::datatype::Buffer;
use crate::error::Result;
use crate::launch::Placement;
use crate::process::Process;
use crate::transport::WORKERS;

/// Setting up a connection takes a few beats, so many must fit in the time allowed.
const FEWEST_BEATS: u32 = 32;
const LONGEST_BEAT: Duration = Duration::from_millis(500);
/// How long to sleep when UCX will not promise to wake us.
const NAP: Duration = Duration::from_millis(1);

/// The node that a letter is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Addressee {
    Next,
    First,
}

/// Acts for its node in the ring.
pub trait Correspondent: Send {
    /// Called with each letter that comes, and with none at each beat. Returns the letters to send. None is empty.
    fn correspond(&mut self, letter: Option<&[u8]>) -> Vec<(Addressee, Vec<u8>)>;
}

pub struct Pulse {
    network: &'static Network,
    worker: Worker<()>,
    next: Process,
    previous: Process,
    correspondent: Box<dyn Correspondent>,
}

impl Pulse {
    /// This process's part in the ring, if it has one. Others can reach it after the launcher's next fence.
    pub fn new(
        network: &'static Network,
        placement: &Placement,
        correspondent: Box<dyn Correspondent>,
    ) -> Result<Option<Pulse>> {
        if placement.neighbours()[0] != network.me() {
            return Ok(None);
        }
        let first_of = |step: usize| {
            let node = (placement.node_of(network.me()) as usize + step) % placement.nodes();
            (0..).map(Process).find(|&process| placement.node_of(process) as usize == node).unwrap_or(network.me())
        };
        let worker = Worker::new(network, WORKERS)?;
        Ok(Some(Pulse { network, worker, next: first_of(1), previous: first_of(placement.nodes() - 1), correspondent }))
    }

    /// Does now what may need the launcher or a working link.
    pub fn connect(&mut self) {
        self.network.address(self.previous, WORKERS);
        self.worker.endpoint(self.next);
    }

    /// The thread's work, until the watcher is stopped.
    pub fn run(mut self) {
        let timeout = Some(self.network.timeout()).filter(|timeout| !timeout.is_zero());
        let beat = timeout.map_or(LONGEST_BEAT, |timeout| LONGEST_BEAT.min(timeout / FEWEST_BEATS));
        let (mut silence, mut due) = (Duration::ZERO, Instant::now() + beat);
        while self.sleep(due) {
            while self.worker.progress() {}
            while self.worker.next_finished().is_some() {}
            while let Some(message) = self.worker.next_arrival() {
                silence = Duration::ZERO;
                if let Some(letter) = message.bytes().filter(|bytes| !bytes.is_empty()) {
                    self.correspond(Some(letter));
                }
                self.worker.release(message);
            }
            if Instant::now() < due {
                continue;
            }
            if let Some(timeout) = timeout.filter(|&timeout| silence >= timeout) {
                let cause = format!("nothing has come from its node for {} s (VOLLEY_PEER_TIMEOUT)", timeout.as_secs());
                self.network.give_up_on(self.previous, &cause);
            }
            (silence, due) = (silence + beat, Instant::now() + beat);
            if self.worker.unfinished() == 0 {
                self.worker.send(self.next, Default::default(), Buffer::empty(), false, ());
            }
            self.correspond(None);
        }
    }

    fn correspond(&mut self, letter: Option<&[u8]>) {
        for (addressee, letter) in self.correspondent.correspond(letter) {
            let to = if addressee == Addressee::Next { self.next } else { Process(0) };
            self.worker.send(to, Default::default(), Buffer::from_vec(letter), false, ());
        }
    }

    /// Sleeps until `due` or the worker's next event. Returns whether to go on.
    fn sleep(&mut self, due: Instant) -> bool {
        let events = self.worker.arm().then(|| self.worker.descriptor().ok()).flatten();
        let limit = if events.is_some() { due.saturating_duration_since(Instant::now()) } else { NAP };
        let files = [self.network.watcher().stopped()].into_iter().chain(events);
        let mut files = Vec::from_iter(files.map(|file| PollFd::from_borrowed_fd(file, PollFlags::IN)));
        let _as_good_as_an_event = poll(&mut files, Timespec::try_from(limit).ok().as_ref());
        files[0].revents().is_empty()
    }
}
