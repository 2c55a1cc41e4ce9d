//! The default worker: frames that a process serves without its program asking, such as one-sided accesses.
//!
//! Every wait progresses it. For the time that the program spends elsewhere there is a helper thread, asleep until a
//! peer summons it. Because of that thread this worker is locked at every thread level, and the others need not be.

use std::any::Any;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::thread::JoinHandle;
use std::time::Duration;

use parking_lot::Mutex;

use super::lock::Lock;
use super::patience::Patience;
use crate::completion::Pending;
use crate::error::Result;
use crate::sys::{cores, signals};
use crate::transport::shm::Node;
use crate::transport::ucx::{Network, Traffic};
use crate::transport::{Activity, Wire};

/// Every frame from another node would wake the helper, so it stops listening for this long when the program is in the
/// library anyway.
const STAND_BACK: Duration = Duration::from_millis(1);

/// Each frame that waits in it has the request, if any, that completes once it has left.
pub type DefaultWire = Wire<Option<Pending>>;

/// Which thread progresses the worker.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Server {
    /// One of the program's, inside the library.
    Program,
    Helper,
}

/// What the default worker's frames mean. Kinds below 255 are the service's own.
pub trait Service: Any + Send {
    /// Polls and flushes the wire. It runs under the worker's lock, does not wait, and runs no user code.
    fn progress(&mut self, wire: &mut DefaultWire, server: Server) -> Activity;
}

struct State {
    wire: DefaultWire,
    service: Box<dyn Service>,
}

pub struct DefaultWorker {
    state: Lock<State>,
    node: &'static Node,
    helper: Mutex<Option<JoinHandle<()>>>,
    dismissed: AtomicBool,
    spans_nodes: AtomicBool,
    /// Whether a thread of the program has progressed this worker since the helper last looked.
    attended: AtomicBool,
}

impl DefaultWorker {
    pub fn new(node: &'static Node, service: Box<dyn Service>) -> Self {
        let (helper, dismissed, spans_nodes, attended) = Default::default();
        let state = Lock::new(State { wire: Wire::new(node, 0), service });
        DefaultWorker { state, node, helper, dismissed, spans_nodes, attended }
    }

    /// Runs `work` on the service, which is an `S`, under the worker's lock.
    #[inline(always)]
    pub fn with<S: Service, T>(&self, work: impl FnOnce(&mut S, &mut DefaultWire) -> T) -> T {
        let State { wire, service } = &mut *self.state.lock(true);
        let service: &mut dyn Any = &mut **service;
        work(service.downcast_mut().expect("the worker has one service"), wire)
    }

    pub(super) fn set_port(&self, network: Option<&'static Network>) -> Result<()> {
        self.spans_nodes.store(network.is_some(), Relaxed);
        self.state.lock(true).wire.set_port(network, 0)
    }

    pub(super) fn watch(&self) -> Activity {
        self.state.try_lock(true).map_or(Activity::Stalled, |mut state| state.wire.watch())
    }

    pub(super) fn traffic(&self) -> Option<Traffic> {
        self.state.lock(true).wire.traffic()
    }

    pub fn progress(&self) -> Activity {
        if self.spans_nodes.load(Relaxed) {
            self.attended.store(true, Relaxed);
        }
        self.serve(Server::Program)
    }

    fn serve(&self, server: Server) -> Activity {
        let Some(mut state) = self.state.try_lock(true) else { return Activity::Stalled };
        let State { wire, service } = &mut *state;
        service.progress(wire, server)
    }

    /// Starts this process's helper thread, unless it runs.
    pub fn start_helper(&'static self) -> Result<()> {
        let mut helper = self.helper.lock();
        if helper.is_none() {
            self.dismissed.store(false, Release);
            *helper = Some(signals::spawn("volley/helper", || self.help())?);
        }
        Ok(())
    }

    pub fn stop_helper(&self) {
        if let Some(helper) = self.helper.lock().take() {
            self.dismissed.store(true, Release);
            self.node.summon(self.node.me());
            let _never_panics = helper.join();
        }
    }

    /// The helper never spins or yields: the scheduler lets a thread that has used little time interrupt a busy one.
    fn help(&self) {
        let Some(bell) = self.node.helper_bell(self.node.me()) else { return };
        cores::ask_for_short_turns();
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
            let served = self.serve(Server::Helper);
            match if served == Activity::Moved { served } else { served.max(self.watch()) } {
                Activity::Moved => {
                    // What we served may be what a sleeping wait of the program is waiting for.
                    self.node.bell().ring();
                    patience = Patience::default();
                }
                Activity::Stalled => bell.sleep(ticket, Some(patience.nap())),
                Activity::Idle => {
                    bell.sleep(ticket, None);
                    // The program may have left the library long ago.
                    self.attended.store(false, Relaxed);
                    patience = Patience::default();
                }
            }
        }
    }
}
