//! How the connector hands a port its connections.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};

use parking_lot::Mutex;

use super::stream::Stream;
use crate::job::Process;
use crate::transport::network::Wake;

/// A connection to a process, or why there is none.
pub type Delivery = (Process, Result<Stream, String>);

pub struct Mailbox {
    deliveries: Mutex<Vec<Delivery>>,
    /// So that a poll takes no lock.
    has_mail: AtomicBool,
    pub wake: Wake,
}

impl Mailbox {
    pub fn new(wake: Wake) -> Mailbox {
        Mailbox { deliveries: Mutex::default(), has_mail: AtomicBool::new(false), wake }
    }

    pub fn deliver(&self, delivery: Delivery) {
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

    pub fn take(&self) -> Vec<Delivery> {
        let mut deliveries = self.deliveries.lock();
        self.has_mail.store(false, Relaxed);
        std::mem::take(&mut deliveries)
    }
}
