//! Looking at messages before receiving them.

use super::{Channel, Context};
use crate::completion::Status;
use crate::datatype::Buffer;
use crate::protocol::{Arrival, Endpoint, Pattern};
use crate::request::Request;
use crate::worker::{Home, pool};

/// A message that a matched probe has set aside for one receive.
pub struct Message {
    arrival: Arrival,
    worker: usize,
}

impl Message {
    pub fn status(&self) -> Status {
        self.arrival.status()
    }

    pub fn context(&self) -> Context {
        Context::from_bits(self.arrival.context())
    }

    pub fn receive(self, buffer: Buffer) -> Request {
        let mut endpoint = pool().lock(self.worker);
        let watched = endpoint.receive_arrival(self.arrival, buffer);
        pool().unlock(endpoint);
        watched.into()
    }
}

impl Channel {
    /// The status of the message that a receive would get. With `block`, waits until there is one.
    pub fn probe(&self, source: Option<usize>, tag: Option<i32>, block: bool) -> Option<Status> {
        self.search(self.pattern(source, tag), block, Endpoint::probe)
    }

    /// Like [`probe`](Self::probe), but no other receive can get the message any more.
    pub fn matched_probe(&self, source: Option<usize>, tag: Option<i32>, block: bool) -> Option<Message> {
        let (worker, pattern) = self.pattern(source, tag);
        self.search((worker, pattern), block, Endpoint::take).map(|arrival| Message { arrival, worker })
    }

    fn search<T>(
        &self,
        (worker, pattern): (usize, Pattern),
        block: bool,
        look: impl Fn(&mut Endpoint, Pattern) -> Option<T>,
    ) -> Option<T> {
        let mut has_progressed = false;
        loop {
            let mut endpoint = self.pool.lock(worker);
            let found = look(&mut endpoint, pattern);
            if found.is_some() || (has_progressed && !block) {
                self.pool.unlock(endpoint);
                return found;
            }
            let arrival = block.then(|| Request::from(endpoint.await_arrival(pattern)));
            drop(endpoint);
            arrival.map_or_else(|| self.pool.test(Home::of(Some(worker))), |arrival| arrival.settle());
            has_progressed = true;
        }
    }
}
