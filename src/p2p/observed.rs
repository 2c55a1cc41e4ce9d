//! Tells observers of the program's own messages. The library's go unnoted.

use super::channel::Channel;
use crate::base::call;
use crate::base::events::{Envelope, Event};
use crate::completion::Status;

impl Channel {
    #[inline(always)]
    pub fn note_sent(&self, dest: usize, tag: i32, bytes: usize) {
        call::note(move || {
            let envelope = Envelope { context: self.context().to_bits(), source: self.rank() as i32, tag };
            Event::Sent { to: self.peers().process(dest).to_bits(), envelope, bytes }
        });
    }

    /// For a receive that had no request.
    #[inline(always)]
    pub fn note_received(&self, Status { source, tag, bytes, .. }: Status) {
        call::note(move || Event::Received {
            envelope: Envelope { context: self.context().to_bits(), source, tag },
            bytes,
        });
    }
}
