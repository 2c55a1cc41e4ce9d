//! The default worker: frames that a process serves without its program asking, such as one-sided accesses.
//!
//! Every wait progresses it, and while the program is elsewhere the progress thread does.

use std::any::Any;

use super::lock::Lock;
use crate::transport::{Activity, Router};

/// Which thread progresses the worker.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Server {
    /// One of the program's, inside the library.
    Program,
    ProgressThread,
}

/// What the default worker's frames mean.
pub trait Service: Any + Send {
    /// Polls and flushes the router. It runs under the worker's lock, does not wait, and runs no user code.
    fn progress(&mut self, router: &mut Router, server: Server) -> Activity;

    /// Whether an operation of this process still needs its progress.
    fn has_operations(&self) -> bool;
}

pub(super) struct State {
    pub router: Router,
    service: Box<dyn Service>,
}

pub struct DefaultWorker(pub(super) Lock<State>);

impl DefaultWorker {
    pub(super) fn new(router: Router, service: Box<dyn Service>, streak: Option<usize>) -> Self {
        DefaultWorker(Lock::new(State { router, service }, streak))
    }

    /// Runs `work` on the service, which is an `S`, under the worker's lock.
    #[inline(always)]
    pub fn with<S: Service, T>(&self, work: impl FnOnce(&mut S, &mut Router) -> T) -> T {
        let State { router, service } = &mut *self.0.lock();
        let service: &mut dyn Any = &mut **service;
        work(service.downcast_mut().expect("the worker has one service"), router)
    }

    pub(super) fn has_operations(&self) -> bool {
        let state = self.0.lock();
        state.router.has_work() || state.router.is_holding_back() || state.service.has_operations()
    }

    /// Has the transports let go of the peers that are gone. Returns whether that is done.
    pub(super) fn retire_peers(&self) -> bool {
        let State { router, service } = &mut *self.0.lock();
        if router.begin_retiring() {
            service.progress(router, Server::Program);
            router.retire();
            service.progress(router, Server::Program);
        }
        !router.is_retiring()
    }

    /// Progresses the worker, unless another thread is at it.
    pub(super) fn progress(&self, server: Server) -> Activity {
        let Some(mut state) = self.0.try_lock() else { return Activity::Stalled };
        let State { router, service } = &mut *state;
        service.progress(router, server)
    }
}
