//! Two endpoints exchange real messages, while one of them gets forged frames in the other's name.
//!
//! No address is forged for a single copy: only a process of the same user can offer one, and it could as well write
//! to our memory itself.

use super::frames::{Frame, Offer};
use super::{Endpoint, Envelope, Limits, Mode, Pattern};
use crate::datatype::{Buffer, Layout};
use crate::fuzz::{self, Guarded, Rng, word};
use crate::process::Process;
use crate::transport::shm::{Node, Port};
use crate::transport::{Body, Header};

const TAGS: i32 = 3;

fn size(rng: &mut Rng) -> usize {
    let most = [40, 40, 20_000, 300_000][rng.usize(..4)];
    rng.usize(..most)
}

/// The memory, or every second block of it.
fn buffer(rng: &mut Rng, memory: &Guarded) -> Buffer {
    let whole = memory.inside();
    let gappy = || whole.select(0, Layout::run(500).repeat(whole.len() / 1000, 1000)?);
    (rng.u8(..4) == 0).then(gappy).flatten().unwrap_or(whole)
}

fn forge(rng: &mut Rng, any_address: bool) -> (Header, Vec<u8>) {
    let numbers = word(rng, 2) << 32 | word(rng, 2) & u64::from(u32::MAX);
    let (first, second) = (size(rng) as u64, size(rng) as u64);
    let mut header = Header { kind: rng.u8(..13), words: [numbers, word(rng, first), word(rng, second)] };
    let (envelope, send) = (Envelope::new(0, 1, rng.i32(0..TAGS)), rng.u32(..3));
    let address = if any_address { word(rng, 1) } else { 0 };
    let mut payload = vec![0xff; size(rng).min(20_000)];
    match Frame::decode(header) {
        Some(Frame::Announce { .. }) => {
            header = Frame::Announce { envelope, send }.into();
            payload = Offer { len: word(rng, first) as usize, address: Some(address) }.encode().into();
            payload.truncate(word(rng, 200) as usize);
        }
        Some(Frame::Share { send, receive, .. }) => {
            let (claim, chunk) = (word(rng, 3) as u32, word(rng, first) as u32);
            header = Frame::Share { send, receive, address, claim, chunk, streams: rng.bool() }.into();
        }
        Some(Frame::Eager(_) | Frame::Synchronous { .. } | Frame::Recall { .. }) if rng.u8(..8) > 0 => {
            header.words = [envelope.context, envelope.label, send.into()];
        }
        _ if rng.u8(..50) == 0 => header.kind = rng.u8(..u8::MAX),
        _ => {}
    }
    (header, payload)
}

#[test]
fn fuzz_frames_of_messages() {
    fuzz::run(100, |rng| {
        let single_copy = rng.bool();
        let nodes = Node::simulate(2, single_copy);
        let limits = Limits { unexpected: rng.usize(..4096), double_copy: rng.usize(..2) << 12 };
        let mut endpoints = [0, 1].map(|process| Endpoint::new(nodes[process], 1, limits));
        let mut forger = Port::new(nodes[1], 1);
        let memories = Vec::from_iter((0..12).map(|_| Guarded::new(size(rng))));
        let (mut unused, mut requests) = (memories.iter(), Vec::new());
        // All sends start first, so that no forged frame makes the address of one stand for another.
        for memory in unused.by_ref().take(6) {
            let (from, mode) = (rng.usize(..2), if rng.bool() { Mode::Standard } else { Mode::Synchronous });
            let (to, envelope) = (1 - from as i32, Envelope::new(0, from as i32, rng.i32(0..TAGS)));
            memory.inside().write(0, &vec![0xff; memory.inside().len()]);
            let send = endpoints[from].send(Process(to as u32), to, envelope, &buffer(rng, memory), mode);
            requests.extend(send.map(|send| (from, send)));
        }
        fuzz::until_refused(|| {
            for _ in 0..100 {
                let at = rng.usize(..2);
                match rng.u8(..12) {
                    0..4 => requests.extend(unused.next().map(|memory| {
                        (at, endpoints[at].receive(Pattern::new(0, -1, rng.i32(-1..TAGS)), buffer(rng, memory)))
                    })),
                    4 => rng.choice(&requests).into_iter().for_each(|(at, it)| endpoints[*at].cancel(it.record())),
                    5 | 6 => {
                        let (header, payload) = forge(rng, !single_copy);
                        forger.send(Process(0), &header, Body::Bytes(&payload));
                    }
                    _ => _ = endpoints[at].progress(),
                }
            }
        });
        assert!(memories.iter().all(Guarded::is_intact));
    });
}
