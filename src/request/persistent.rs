//! A persistent request is a recipe for ordinary requests, and the one that it last made.

use std::any::Any;
use std::sync::Arc;

use parking_lot::Mutex;

use super::{Extension, Outcome, Request, Status};
use crate::completion::Record;
use crate::error;
use crate::error::Result;

type Attachment = Arc<dyn Any + Send + Sync>;

pub(super) struct Persistent {
    start: Mutex<Box<dyn FnMut() -> Result<Request> + Send>>,
    /// Locked because one thread may cancel while another waits.
    active: Mutex<Option<Request>>,
    attachment: Mutex<Option<Attachment>>,
}

impl Persistent {
    pub(super) fn awaited(&self) -> Option<&'static Record> {
        self.active.lock().as_ref()?.awaited()
    }

    pub(super) fn peek(&self) -> Outcome {
        self.active.lock().as_ref().map_or(Status::EMPTY.into(), Request::peek)
    }

    pub(super) fn cancel(&self) -> Result<()> {
        self.active.lock().as_ref().map_or(Ok(()), Request::cancel)
    }
}

impl Request {
    /// An inactive request that calls `start` each time that it is started.
    pub fn persistent(start: impl FnMut() -> Result<Request> + Send + 'static) -> Request {
        let persistent =
            Persistent { start: Mutex::new(Box::new(start)), active: Mutex::new(None), attachment: Mutex::new(None) };
        let mut request = Request::finished(Status::EMPTY);
        request.0.replace_extension(Some(Box::new(Extension::Persistent(persistent))));
        request
    }

    #[inline]
    pub(super) fn as_persistent(&self) -> Option<&Persistent> {
        match self.extension()? {
            Extension::Persistent(persistent) => Some(persistent),
            Extension::Generalized(_) => None,
        }
    }

    /// Keeps `attachment` with a persistent request, for calls that act on it between start and completion.
    pub fn with_attachment(self, attachment: Attachment) -> Request {
        self.as_persistent().inspect(|persistent| *persistent.attachment.lock() = Some(attachment));
        self
    }

    pub fn attachment(&self) -> Option<Attachment> {
        self.as_persistent()?.attachment.lock().clone()
    }

    /// False only for a persistent request between its rounds.
    #[inline]
    pub fn is_active(&self) -> bool {
        self.awaited().is_some()
    }

    pub fn start(&self) -> Result<()> {
        let persistent = self.as_persistent().ok_or_else(|| error!(Request, "the request is not persistent"))?;
        let Some(mut start) = persistent.start.try_lock().filter(|_| !self.is_active()) else {
            return Err(error!(Request, "the request is active already: complete it before starting it again"));
        };
        let started = start()?;
        *persistent.active.lock() = Some(started);
        Ok(())
    }

    /// Ends the round of a persistent request that is complete. `None` for any other request.
    #[inline]
    pub fn deactivate(&self) -> Option<Outcome> {
        let active = self.as_persistent()?.active.lock().take();
        Some(active.map_or(Status::EMPTY.into(), Request::finish))
    }
}
