//! What communicators, datatypes, windows, files and sessions share: a name, attributes, an error handler, and hints.
//!
//! The program's callbacks are closures here, which see handles as plain words. They always run with no lock held.

mod attribute;
mod errhandler;
mod info;
mod memory_kinds;
mod ordered;

use std::fmt;
use std::sync::Arc;
use std::sync::atomic::{AtomicIsize, Ordering::Relaxed};

use parking_lot::Mutex;

pub use attribute::{Keyval, Owner, Value};
pub use errhandler::{Blame, Errhandler, Reaction};
pub use info::Info;
pub use memory_kinds::MemoryKinds;

use crate::base::error::Error;

#[derive(Default)]
pub struct Meta {
    handle: AtomicIsize,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    name: String,
    errhandler: Option<Arc<Errhandler>>,
    /// In the order in which they were set.
    attributes: ordered::OrderedMap<i32, attribute::Attribute>,
}

impl Meta {
    pub fn new() -> Self {
        Meta::default()
    }

    pub fn named(name: &str) -> Self {
        let meta = Meta::new();
        meta.set_name(name);
        meta
    }

    /// For a new object that takes over this one's error handler.
    pub fn inherit(&self) -> Self {
        Meta { state: Mutex::new(State { errhandler: self.errhandler(), ..State::default() }), ..Meta::default() }
    }

    /// The handle that the program was last given for the object, or zero.
    pub fn handle(&self) -> isize {
        self.handle.load(Relaxed)
    }

    pub fn set_handle(&self, handle: isize) {
        self.handle.store(handle, Relaxed);
    }

    pub fn name(&self) -> String {
        self.state.lock().name.clone()
    }

    pub fn set_name(&self, name: &str) {
        self.state.lock().name = name.into();
    }

    /// `None` until one is set, which means that errors are fatal.
    pub fn errhandler(&self) -> Option<Arc<Errhandler>> {
        self.state.lock().errhandler.clone()
    }

    pub fn set_errhandler(&self, errhandler: Arc<Errhandler>) {
        let former = self.state.lock().errhandler.replace(errhandler);
        // Only now, without the lock: it may have a destructor of the program's.
        drop(former);
    }

    /// Sends an error to this object's handler, whatever the arguments of the call.
    pub fn blame(&self, error: Error) -> Error {
        Blame { errhandler: self.errhandler(), handle: self.handle() }.attach(error)
    }
}

impl fmt::Debug for Meta {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "Meta({:?})", self.name())
    }
}
