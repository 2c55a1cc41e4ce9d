//! The default worker: frames that a process serves without its program asking, such as one-sided accesses.
//!
//! Every wait progresses it. For the time that the program spends elsewhere there is a helper thread, asleep until a
//! peer summons it. Because of that thread this worker is locked at every thread level, and the others need not be.

use std::sync::OnceLock;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::{Acquire, Release};
use std::thread::JoinHandle;

use parking_lot::Mutex;

use super::lock::Lock;
use super::patience::{Pace, Patience};
use crate::completion::{Pending, Status};
use crate::datatype::Buffer;
use crate::error;
use crate::error::Result;
use crate::process::Process;
use crate::sys::signals;
use crate::transport::shm::Node;
use crate::transport::{Activity, Backlog, Body, Flow, Header, Payload, Wire};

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
}

impl DefaultWorker {
    pub(super) fn new(node: &'static Node) -> Self {
        let (service, helper, dismissed) = Default::default();
        DefaultWorker { wire: Lock::new(Wire::new(node, 0)), node, service, helper, dismissed }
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

    pub fn progress(&self) -> Activity {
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
            let spawn = || std::thread::Builder::new().name("volley-helper".into()).spawn(|| self.help());
            *helper =
                Some(signals::while_blocked(spawn).map_err(|cause| error!(Other, "cannot start a thread: {cause}"))?);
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
            match self.progress() {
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
