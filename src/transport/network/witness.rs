//! Tells a process that has been stopped, as by a debugger, from a dead node or a cut link. All three send no heartbeats.
//!
//! The witness is a port on a second network that [notices silence](super::Network::notices_silence) in the kernel, which
//! answers for a stopped process too. So it reports a dead node by itself. While heartbeats are missing, it pings their
//! sender. If that answers, it is running and the main network is at fault. If not, it has been stopped.

use super::port::{Event, Port};
use crate::base::error::Error;
use crate::datatype::Buffer;
use crate::job::Process;
use crate::transport::frame::{Activity, Flow, Header};

const PING: u8 = 0;
const PONG: u8 = 1;

pub struct Witness {
    port: Box<dyn Port>,
    watched: Process,
    is_pinged: bool,
    /// The processes that have been heard at all.
    heard: Vec<Process>,
    /// Whether the watched one could never be reached, as behind a firewall.
    is_useless: bool,
}

impl Witness {
    pub fn new(port: Box<dyn Port>, watched: Process) -> Witness {
        Witness { port, watched, is_pinged: false, heard: Vec::new(), is_useless: false }
    }

    fn send(&mut self, to: Process, kind: u8) {
        self.port.send(to, &Header { kind, words: [0; 3] }, Buffer::empty(), None);
    }

    /// Whether the watched process has shown that it runs since the last call, or else cannot be asked.
    pub fn ask(&mut self) -> bool {
        let has_answered = !std::mem::replace(&mut self.is_pinged, true);
        if has_answered {
            self.send(self.watched, PING);
        }
        has_answered || self.is_useless
    }

    /// Answers pings, and tells `on_loss` of the processes whose nodes have stopped answering.
    pub fn serve(&mut self, on_loss: impl Fn(Process, Error)) {
        let mut frames = Vec::new();
        while self.port.poll(&mut |from, header, _| {
            frames.push((from, header.kind));
            Flow::Continue
        }) {}
        for (from, kind) in frames {
            if !self.heard.contains(&from) {
                self.heard.push(from);
            }
            if kind == PING { self.send(from, PONG) } else { self.is_pinged = false }
        }
        while let Some(event) = self.port.next_event() {
            match event {
                Event::Lost(process, cause) if self.heard.contains(&process) => on_loss(process, cause),
                Event::Lost(process, _) => self.is_useless |= process == self.watched,
                Event::Ended(..) => {}
            }
        }
    }

    pub fn arm(&mut self) -> Activity {
        self.port.arm()
    }
}
