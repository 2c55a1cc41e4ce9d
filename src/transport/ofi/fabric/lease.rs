//! An endpoint that stays open after its user has gone.

use std::mem::ManuallyDrop;
use std::ops::{Deref, DerefMut};

use parking_lot::Mutex;

use super::endpoint::Endpoint;

/// When this is dropped, the endpoint goes to a list whose owner closes it.
pub struct Lease<T: 'static> {
    endpoint: ManuallyDrop<Endpoint<T>>,
    retired: &'static Mutex<Vec<Endpoint<T>>>,
}

impl<T> Lease<T> {
    pub fn new(endpoint: Endpoint<T>, retired: &'static Mutex<Vec<Endpoint<T>>>) -> Self {
        Lease { endpoint: ManuallyDrop::new(endpoint), retired }
    }
}

impl<T> Deref for Lease<T> {
    type Target = Endpoint<T>;

    fn deref(&self) -> &Endpoint<T> {
        &self.endpoint
    }
}

impl<T> DerefMut for Lease<T> {
    fn deref_mut(&mut self) -> &mut Endpoint<T> {
        &mut self.endpoint
    }
}

impl<T> Drop for Lease<T> {
    fn drop(&mut self) {
        // SAFETY: the field is not used again.
        self.retired.lock().push(unsafe { ManuallyDrop::take(&mut self.endpoint) });
    }
}
