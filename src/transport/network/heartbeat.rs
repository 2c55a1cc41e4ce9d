//! Notices a cut link or a dead machine, about which TCP can stay silent for a quarter of an hour.
//!
//! The first processes of the nodes form a cycle, which crosses any cut. On a thread and a port of its own, each sends
//! beats to the next and listens for those of the one before, whatever its program does. Silence is counted in beats and
//! not by the clock, so a job that is suspended as a whole loses nothing. The cycle also carries the messages of a
//! [`Listener`], which thus disturb no worker.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::{Acquire, Release};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use super::port::{Event, Network, Port};
use crate::base::error::{Error, Result};
use crate::datatype::Buffer;
use crate::job::{Job, Process};
use crate::node::WELL_KNOWN;
use crate::sys::doorbell::Doorbell;
use crate::sys::signals;
use crate::transport::frame::{Activity, Flow, Header};

/// The first number that no worker has.
const PORT: usize = WELL_KNOWN;
/// Setting up a connection takes a few beats, so many must fit in the time allowed.
const FEWEST_BEATS: u32 = 32;
const LONGEST_BEAT: Duration = Duration::from_millis(500);
/// How long to sleep when the port will not promise to wake us.
const SHORT_SLEEP: Duration = Duration::from_millis(1);

/// The node that a message is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Destination {
    Next,
    First,
}

/// Acts for its node in the cycle.
pub trait Listener: Send {
    /// Called with each message that comes, and with none at each beat. Returns the messages to send, none of them empty.
    fn hear(&mut self, message: Option<&[u8]>) -> Vec<(Destination, Vec<u8>)>;
}

/// Is told of a process that has been lost.
pub type OnLoss = Box<dyn Fn(Process, Error) + Send>;

#[derive(Default)]
struct Control {
    doorbell: Doorbell,
    stopping: AtomicBool,
}

/// This process's part in the cycle.
pub struct Heartbeat {
    network: &'static dyn Network,
    port: Box<dyn Port>,
    control: Arc<Control>,
    first: Process,
    next: Process,
    previous: Process,
}

pub struct Running {
    control: Arc<Control>,
    thread: JoinHandle<()>,
}

impl Heartbeat {
    /// Opens a port if this is its node's first process. That comes before the network starts.
    pub fn open(network: &'static dyn Network, job: &Job) -> Result<Option<Heartbeat>> {
        let first_of = |step: usize| {
            let node = (job.node_of(job.me) as usize + step) % job.nodes();
            job.world.iter().find(|&process| job.node_of(process) as usize == node).unwrap_or(job.me)
        };
        if job.local_processes()[0] != job.me {
            return Ok(None);
        }
        let control = Arc::<Control>::default();
        let woken = control.clone();
        let port = network.open(PORT, Box::new(move || woken.doorbell.wake()))?;
        let (first, next, previous) = (job.world.process(0), first_of(1), first_of(job.nodes() - 1));
        Ok(Some(Heartbeat { network, port, control, first, next, previous }))
    }

    /// Starts the thread. With a `timeout`, a silence of that length counts as the loss of the node before this one.
    pub fn start(mut self, timeout: Option<Duration>, listener: Box<dyn Listener>, on_loss: OnLoss) -> Result<Running> {
        // After a fault the launcher may be out of reach.
        [self.next, self.previous].into_iter().for_each(|process| self.port.connect(process));
        let control = self.control.clone();
        Ok(Running { control, thread: signals::spawn("volley/beat", move || self.run(timeout, listener, on_loss))? })
    }

    fn run(mut self, timeout: Option<Duration>, mut listener: Box<dyn Listener>, on_loss: OnLoss) {
        let beat = timeout.map_or(LONGEST_BEAT, |timeout| LONGEST_BEAT.min(timeout / FEWEST_BEATS));
        let (mut silence, mut due) = (Duration::ZERO, Instant::now() + beat);
        while self.sleep(due) {
            for message in self.receive() {
                silence = Duration::ZERO;
                if !message.is_empty() {
                    self.send(listener.hear(Some(&message)));
                }
            }
            while let Some(event) = self.port.next_event() {
                if let Event::Lost(process, error) = event {
                    on_loss(process, error);
                }
            }
            if Instant::now() < due {
                continue;
            }
            if let Some(timeout) = timeout.filter(|&timeout| silence >= timeout) {
                let cause = format!("nothing has come from its node for {} s (VOLLEY_PEER_TIMEOUT)", timeout.as_secs());
                on_loss(self.previous, self.network.unreachable(self.previous, &cause));
            }
            (silence, due) = (silence + beat, Instant::now() + beat);
            if self.port.has_room(self.next) {
                self.send(vec![(Destination::Next, Vec::new())]);
            }
            self.send(listener.hear(None));
        }
    }

    fn receive(&mut self) -> Vec<Vec<u8>> {
        let mut messages = Vec::new();
        while self.port.poll(&mut |_, _, payload| {
            payload.append_to(messages.push_mut(Vec::new()));
            Flow::Continue
        }) {}
        messages
    }

    fn send(&mut self, messages: Vec<(Destination, Vec<u8>)>) {
        for (destination, message) in messages {
            let to = if destination == Destination::Next { self.next } else { self.first };
            self.port.send(to, &Header { kind: 0, words: [0; 3] }, Buffer::from_vec(message), None);
        }
    }

    /// Sleeps until `due` or the port's next event. Returns whether to go on.
    fn sleep(&mut self, due: Instant) -> bool {
        let Control { doorbell, stopping } = &*self.control;
        let count = doorbell.arm();
        let limit = match self.port.arm() {
            Activity::Idle => due.saturating_duration_since(Instant::now()),
            Activity::Stalled | Activity::Moved => SHORT_SLEEP,
        };
        if !stopping.load(Acquire) {
            doorbell.sleep(count, Some(limit));
        }
        !stopping.load(Acquire)
    }
}

impl Running {
    /// Ends the thread, and drops its port.
    pub fn stop(self) {
        self.control.stopping.store(true, Release);
        self.control.doorbell.wake();
        let _never_panics = self.thread.join();
    }
}
