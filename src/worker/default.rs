//! The default worker: frames that a process serves without its program asking, such as one-sided accesses.
//!
//! Every wait progresses it. For the time that the program spends elsewhere there is a helper thread, asleep until a
//! peer summons it. Because of that thread this worker is locked at every thread level, and the others need not be.

use std::sync::OnceLock;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::thread::JoinHandle;
use std::time::Duration;

use parking_lot::Mutex;

use super::lock::Lock;
use super::patience::{Pace, Patience};
use crate::completion::{Pending, Status};
use crate::datatype::Buffer;
use crate::error::Result;
use crate::process::Process;
use crate::sys::signals;
use crate::transport::shm::Node;
use crate::transport::ucx::Network;
use crate::transport::{Activity, Backlog, Body, Flow, Header, Payload, Wire};

/// Every frame from another node would wake the helper, so it stops listening for this long when the program is in the
/// library anyway.
const STAND_BACK: Duration = Duration::from_millis(1);

/// What a service has to send, each with the request, if any, that completes once it has left.
pub type Replies = Backlog<Option<Pending>>;

/// What the default worker's frames mean. Kinds below 255 are the service's own.
pub trait Service: Sync {
    /// Runs under the worker's lock, on any thread. It does not wait, and runs no user code.
    fn serve(&self, from: Process, header: Header, payload: Payload, replies: &mut Replies);
}

pub struct DefaultWorker {
    wire: Lock<Wire<Option<Pending>>>,
    node: &'static Node,
    service: OnceLock<&'static dyn Service>,
    helper: Mutex<Option<JoinHandle<()>>>,
    dismissed: AtomicBool,
    spans_nodes: AtomicBool,
    /// Whether a thread of the program has progressed this worker since the helper last looked.
    attended: AtomicBool,
}

impl DefaultWorker {
    pub(super) fn new(node: &'static Node) -> Self {
        let (service, helper, dismissed, spans_nodes, attended) = Default::default();
        DefaultWorker { wire: Lock::new(Wire::new(node, 0)), node, service, helper, dismissed, spans_nodes, attended }
    }

    /// Frames stay in their queues until the service is there.
    pub fn register(&self, service: &'static dyn Service) {
        self.service.get_or_init(|| service);
    }

    /// The largest payload of one frame to `to`.
    pub fn max_payload(&self, to: Process) -> usize {
        self.wire.lock(true).max_payload(to)
    }

    /// Sends a frame, or a copy of it later if there is no room now.
    pub fn send(&self, to: Process, header: Header, body: Body) {
        let mut wire = self.wire.lock(true);
        if !wire.try_send(to, &header, body) {
            wire.backlog.push(to, header, Buffer::from_vec(body.to_vec()), None);
            drop(wire);
            self.node.bell().ring();
        }
    }

    /// Lets `fill` add to what is to be sent, and sends as much of that as fits.
    pub fn send_with(&self, fill: impl FnOnce(&mut Replies)) {
        let mut wire = self.wire.lock(true);
        fill(&mut wire.backlog);
        flush(&mut wire);
        if !wire.backlog.is_empty() {
            drop(wire);
            self.node.bell().ring();
        }
    }

    pub(super) fn set_port(&self, network: Option<&'static Network>) -> Result<()> {
        self.spans_nodes.store(network.is_some(), Relaxed);
        self.wire.lock(true).set_port(network, 0)
    }

    pub(super) fn watch(&self) -> Activity {
        self.wire.try_lock(true).map_or(Activity::Stalled, |mut wire| wire.watch())
    }

    pub fn progress(&self) -> Activity {
        if self.spans_nodes.load(Relaxed) {
            self.attended.store(true, Relaxed);
        }
        self.serve()
    }

    fn serve(&self) -> Activity {
        let Some(service) = self.service.get() else { return Activity::Idle };
        let Some(mut wire) = self.wire.try_lock(true) else { return Activity::Stalled };
        let mut activity = wire.poll(|from, header, payload, replies| {
            service.serve(from, header, payload, replies);
            Flow::Continue
        });
        if !wire.backlog.is_empty() {
            activity |= flush(&mut wire);
        }
        activity
    }

    /// Has the helper thread of the neighbour `process` serve what we have sent.
    pub fn summon(&self, process: Process) {
        self.node.helper_bell(process).inspect(|bell| bell.ring());
    }

    /// Starts this process's helper thread, unless it runs.
    pub fn start_helper(&'static self) -> Result<()> {
        let mut helper = self.helper.lock();
        if helper.is_none() {
            self.dismissed.store(false, Release);
            if self.spans_nodes.load(Relaxed) {
                self.node.activate(0);
            }
            *helper = Some(signals::spawn("volley-helper", || self.help())?);
        }
        Ok(())
    }

    pub fn stop_helper(&self) {
        if let Some(helper) = self.helper.lock().take() {
            self.dismissed.store(true, Release);
            self.summon(self.node.me());
            let _never_panics = helper.join();
        }
    }

    fn help(&self) {
        let Some(bell) = self.node.helper_bell(self.node.me()) else { return };
        let mut patience = Patience::default();
        loop {
            let ticket = bell.arm();
            if self.dismissed.load(Acquire) {
                return;
            }
            if self.attended.swap(false, Relaxed) {
                bell.sleep(ticket, Some(STAND_BACK));
                continue;
            }
            let served = self.serve();
            match if served == Activity::Moved { served } else { served.max(self.watch()) } {
                Activity::Moved => {
                    // What we served may be what a sleeping wait of the program is waiting for.
                    self.node.bell().ring();
                    patience = Patience::default();
                }
                Activity::Stalled if patience.next(self.node) != Pace::Sleep => std::thread::yield_now(),
                Activity::Stalled => bell.sleep(ticket, Some(patience.nap())),
                Activity::Idle => bell.sleep(ticket, None),
            }
        }
    }
}

fn flush(wire: &mut Wire<Option<Pending>>) -> Activity {
    wire.flush(|pending| pending.into_iter().for_each(|pending| pending.complete(Status::EMPTY)))
}
