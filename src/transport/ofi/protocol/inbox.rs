//! The buffers in which frames arrive, and each sender's frames put back in order.

use std::collections::VecDeque;

use super::owner::Purpose;
use super::window::{LONGEST_PAYLOAD, WINDOW};
use super::wire::{PREFIX, Prefix};
use crate::base::collections::HashMap;
use crate::job::Process;
use crate::transport::frame::Header;
use crate::transport::network::order::Order;
use crate::transport::ofi::fabric::{Endpoint, Limits, Posted};

/// More messages than this wait in the provider.
const BUFFERS: usize = 32;

pub struct Frame {
    pub from: Process,
    pub header: Header,
    message: Vec<u8>,
    /// Whether the message has been copied out of the buffer in which it came.
    is_copy: bool,
}

impl Frame {
    #[inline]
    pub fn payload(&self) -> &[u8] {
        &self.message[PREFIX..]
    }
}

#[derive(Default)]
struct Sender {
    /// How many of its frames have had their turn.
    due: u32,
    order: Order<Frame>,
}

pub struct Inbox {
    /// The buffers that are neither posted nor hold a frame.
    spare: Vec<Vec<u8>>,
    senders: HashMap<Process, Sender>,
    /// Frames whose turn has come.
    ready: VecDeque<Frame>,
}

pub fn longest_payload(limits: &Limits) -> usize {
    LONGEST_PAYLOAD.min(limits.longest_message.saturating_sub(PREFIX))
}

/// How many of the provider's receives the inbox takes.
pub fn buffers(limits: &Limits) -> usize {
    BUFFERS.min(limits.receives / 2)
}

impl Inbox {
    pub fn new(limits: &Limits) -> Inbox {
        let spare = (0..buffers(limits)).map(|_| Vec::with_capacity(PREFIX + longest_payload(limits))).collect();
        Inbox { spare, senders: HashMap::default(), ready: VecDeque::new() }
    }

    /// Posts the spare buffers. Returns the first refusal.
    #[inline]
    pub fn post(&mut self, endpoint: &mut Endpoint<Purpose>) -> Posted {
        while !self.spare.is_empty() {
            match endpoint.receive(&mut self.spare) {
                Posted::Yes => {}
                refusal => return refusal,
            }
        }
        Posted::Yes
    }

    /// Takes a frame that has come. `None` if its number lies outside the sender's window.
    #[inline]
    pub fn admit(&mut self, from: Process, prefix: Prefix, mut message: Vec<u8>) -> Option<()> {
        let Sender { due, order } = self.senders.entry(from).or_default();
        let ahead = Some(prefix.sequence.wrapping_sub(*due as u16)).filter(|&ahead| ahead < WINDOW)?;
        if ahead > 0 {
            // Early frames could otherwise hold all the buffers, and keep out the one that they wait for.
            let copy = message.clone();
            self.spare.push(std::mem::replace(&mut message, copy));
        }
        let frame = Frame { from, header: prefix.header, message, is_copy: ahead > 0 };
        order.admit(due.wrapping_add(ahead.into()), frame, |frame| {
            *due = due.wrapping_add(1);
            self.ready.push_back(frame);
        });
        Some(())
    }

    #[inline]
    pub fn has_frames(&self) -> bool {
        !self.ready.is_empty()
    }

    #[inline]
    pub fn next_frame(&mut self) -> Option<Frame> {
        self.ready.pop_front()
    }

    /// Takes back a frame that has been handled. Its buffer is posted later, so that an answer leaves first.
    #[inline]
    pub fn release(&mut self, frame: Frame) {
        if !frame.is_copy {
            self.recycle(frame.message);
        }
    }

    #[inline]
    pub fn recycle(&mut self, buffer: Vec<u8>) {
        self.spare.push(buffer);
    }
}
