//! A persistent request is a recipe for ordinary requests, and the one that it last made.

use std::any::Any;
use std::sync::{Arc, OnceLock};

use crossbeam_utils::atomic::AtomicCell;
use parking_lot::Mutex;

use super::handle::{Kind, Request};
use crate::base::error::Result;
use crate::completion::{Outcome, Record, Status};
use crate::error;

type Attachment = Arc<dyn Any + Send + Sync>;

struct Persistent {
    /// Locked because one thread may cancel while another waits.
    state: Mutex<State>,
    /// The record of the active request, for waits to read without the lock.
    awaited: AtomicCell<Option<&'static Record>>,
    attachment: OnceLock<Attachment>,
}

struct State {
    start: Box<dyn FnMut() -> Result<Request> + Send>,
    active: Option<Request>,
}

impl Kind for Persistent {
    fn awaited(&self, _: &'static Record) -> Option<&'static Record> {
        self.awaited.load()
    }

    fn peek(&self) -> Outcome {
        self.state.lock().active.as_ref().map_or(Status::EMPTY.into(), Request::peek)
    }

    fn cancel(&self, _: bool) -> Result<()> {
        self.state.lock().active.as_ref().map_or(Ok(()), Request::cancel)
    }
}

impl Request {
    /// An inactive request that calls `start` each time that it is started.
    pub fn persistent(start: impl FnMut() -> Result<Request> + Send + 'static) -> Request {
        let state = Mutex::new(State { start: Box::new(start), active: None });
        let persistent = Persistent { state, awaited: AtomicCell::new(None), attachment: OnceLock::new() };
        Request::finished(Status::EMPTY).of_kind(persistent)
    }

    #[inline]
    fn as_persistent(&self) -> Option<&Persistent> {
        self.as_kind()
    }

    /// Keeps `attachment` with a persistent request, for calls that act on it between start and completion.
    pub fn with_attachment(self, attachment: Attachment) -> Request {
        self.as_persistent().inspect(|persistent| _ = persistent.attachment.set(attachment));
        self
    }

    pub fn attachment(&self) -> Option<Attachment> {
        self.as_persistent()?.attachment.get().cloned()
    }

    /// False only for a persistent request between its rounds.
    #[inline]
    pub fn is_active(&self) -> bool {
        self.awaited().is_some()
    }

    pub fn start(&self) -> Result<()> {
        let persistent = self.as_persistent().ok_or_else(|| error!(Request, "the request is not persistent"))?;
        let Some(mut state) = persistent.state.try_lock().filter(|state| state.active.is_none()) else {
            return Err(error!(Request, "the request is active already: complete it before starting it again"));
        };
        let started = (state.start)()?;
        persistent.awaited.store(started.awaited());
        state.active = Some(started);
        Ok(())
    }

    /// Ends the round of a persistent request that is complete. `None` for any other request.
    #[inline]
    pub fn deactivate(&self) -> Option<Outcome> {
        let persistent = self.as_persistent()?;
        persistent.awaited.store(None);
        let active = persistent.state.lock().active.take();
        Some(active.map_or(Status::EMPTY.into(), Request::finish))
    }
}
