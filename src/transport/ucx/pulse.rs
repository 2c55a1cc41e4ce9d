//! Notices a cut link or a dead machine, about which TCP can stay silent for a quarter of an hour.
//!
//! The first processes of the nodes form a ring, which crosses any cut. On a thread and a UCP worker of its own, each
//! sends beats to the next and listens for those of the one before, whatever its program does. Silence is counted in
//! beats and not by the clock, so a job that is suspended as a whole loses nothing.

use std::sync::mpsc::{Receiver, RecvTimeoutError};
use std::time::Duration;

use super::Network;
use super::worker::Worker;
use crate::datatype::Buffer;
use crate::error::Result;
use crate::launch::Placement;
use crate::process::Process;
use crate::transport::WORKERS;

/// Setting up a connection takes a few beats, so many must fit in the time allowed.
const FEWEST_BEATS: u32 = 32;
const LONGEST_BEAT: Duration = Duration::from_secs(1);

pub struct Pulse {
    network: &'static Network,
    worker: Worker<()>,
    next: Process,
    previous: Process,
}

impl Pulse {
    /// This process's part in the ring, if it has one. Others can reach it after the launcher's next fence.
    pub fn new(network: &'static Network, placement: &Placement) -> Result<Option<Pulse>> {
        if placement.neighbours()[0] != network.me() || network.timeout().is_zero() {
            return Ok(None);
        }
        let first_of = |step: usize| {
            let node = (placement.node_of(network.me()) as usize + step) % placement.nodes();
            (0..).map(Process).find(|&process| placement.node_of(process) as usize == node).unwrap_or(network.me())
        };
        let worker = Worker::new(network, WORKERS)?;
        Ok(Some(Pulse { network, worker, next: first_of(1), previous: first_of(placement.nodes() - 1) }))
    }

    /// Does now what may need the launcher or a working link.
    pub fn connect(&mut self) {
        self.network.address(self.previous, WORKERS);
        self.worker.endpoint(self.next);
    }

    /// The thread's work, until the other end of `running` is dropped.
    pub fn run(mut self, running: Receiver<()>) {
        let timeout = self.network.timeout();
        let beat = LONGEST_BEAT.min(timeout / FEWEST_BEATS);
        let mut silence = Duration::ZERO;
        while running.recv_timeout(beat) == Err(RecvTimeoutError::Timeout) {
            if self.worker.unfinished() == 0 {
                self.worker.send(self.next, Default::default(), Buffer::empty(), false, ());
            }
            while self.worker.progress() {}
            while self.worker.next_finished().is_some() {}
            silence += beat;
            while let Some(message) = self.worker.next_arrival() {
                self.worker.release(message);
                silence = Duration::ZERO;
            }
            if silence >= timeout {
                let cause = format!("nothing has come from its node for {} s (VOLLEY_PEER_TIMEOUT)", timeout.as_secs());
                self.network.give_up_on(self.previous, &cause);
            }
        }
    }
}
