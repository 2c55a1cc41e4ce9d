//! How another thread hands a port what it has been waiting for, such as a connection or an address.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};

use parking_lot::Mutex;

use super::port::Wake;

pub struct Mailbox<T> {
    deliveries: Mutex<Vec<T>>,
    /// So that a poll takes no lock.
    has_mail: AtomicBool,
    pub wake: Wake,
}

impl<T> Mailbox<T> {
    pub fn new(wake: Wake) -> Self {
        Mailbox { deliveries: Mutex::default(), has_mail: AtomicBool::new(false), wake }
    }

    /// Wakes the same threads as a delivery.
    pub fn waker(self: &Arc<Self>) -> Wake
    where
        T: Send + 'static,
    {
        let mailbox = self.clone();
        Box::new(move || (mailbox.wake)())
    }

    pub fn deliver(&self, delivery: T) {
        let mut deliveries = self.deliveries.lock();
        deliveries.push(delivery);
        self.has_mail.store(true, SeqCst);
        drop(deliveries);
        (self.wake)();
    }

    #[inline]
    pub fn has_mail(&self) -> bool {
        self.has_mail.load(SeqCst)
    }

    pub fn take(&self) -> Vec<T> {
        let mut deliveries = self.deliveries.lock();
        self.has_mail.store(false, Relaxed);
        std::mem::take(&mut deliveries)
    }
}
