//! Two endpoints exchange real messages, while one of them gets forged frames in the other's name.
//!
//! No address is forged for a single copy: only a process of the same user can offer one, and it could as well write
//! to our memory itself.

use super::frames::Frame;
use super::{Destination, Endpoint, Envelope, Mode, Pattern};
use crate::base::settings::SingleCopy;
use crate::datatype::{Buffer, Layout};
use crate::job::Peer;
use crate::node::Node;
use crate::testing::fuzz::{self, Guarded, Rng, word};
use crate::testing::{local_peers, router};
use crate::transport::{Activity, Body, Header};

const TAGS: i32 = 3;
const STEPS: usize = 300;
/// The kinds of [`Frame`], and then the transport's own.
const KINDS: [u8; 14] = [0, 1, 2, 3, 4, 5, 6, 7, 8, 128, 129, 130, SHARE, 132];
/// The kinds that need no operation in flight: `Eager`, `Rendezvous`, `Recall` and `Throttle`.
const HARMLESS: [u8; 4] = [0, 4, 5, 8];
/// The kind of the transport's own frame that has an address as its second word.
const SHARE: u8 = 131;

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

/// A frame of `kind` whose fields are mostly those of some operation in flight.
fn forge(rng: &mut Rng, kind: u8, any_address: bool) -> (Header, Vec<u8>) {
    let numbers = word(rng, 1) << 32 | word(rng, 1) & u64::from(u32::MAX);
    let (first, second) = (size(rng) as u64, size(rng) as u64);
    let mut header = Header { kind, words: [numbers, word(rng, first), word(rng, second)] };
    let (envelope, send) = (Envelope::new(0, 1, rng.i32(0..TAGS)), word(rng, 2) as u32);
    let address = if any_address { word(rng, 1) } else { 0 };
    let mut payload = vec![0xff; size(rng).min(16_000)];
    match Frame::decode(header) {
        Some(Frame::Rendezvous { .. }) => {
            header = Frame::Rendezvous { envelope, send }.into();
            payload = [word(rng, first), word(rng, 3), address].map(u64::to_le_bytes).concat();
            payload.truncate(word(rng, 1000) as usize);
        }
        Some(Frame::Fragment { len, .. }) => header = Frame::Fragment { envelope, len }.into(),
        Some(_) if rng.u8(..8) > 0 => header.words = [envelope.context, envelope.label, send.into()],
        None if kind == SHARE => header.words[1..].copy_from_slice(&[address, word(rng, 7)]),
        _ if rng.u8(..50) == 0 => header.kind = rng.u8(..SHARE),
        _ => {}
    }
    (header, payload)
}

#[test]
fn fuzz_frames_of_messages() {
    let mut accepted = Vec::new();
    fuzz::run(1000, |rng| {
        let single_copy = rng.bool();
        let nodes = Node::simulate(2, single_copy);
        let (peers, policy) = (local_peers(nodes[0]), if rng.bool() { SingleCopy::Auto } else { SingleCopy::Always });
        let mut endpoints = [0, 1].map(|rank| Endpoint::new(router(nodes[rank], peers, policy), 1, rng.usize(..4096)));
        let mut forger = router(nodes[1], peers, policy);
        let memories = Vec::from_iter((0..12).map(|_| Guarded::new(size(rng))));
        let (mut unused, mut requests) = (memories.iter(), Vec::new());
        // All sends start first, so that no forged frame makes the address of one stand for another.
        for memory in unused.by_ref().take(6) {
            let (from, mode) = (rng.usize(..2), if rng.bool() { Mode::Standard } else { Mode::Synchronous });
            let (to, envelope) = (1 - from as i32, Envelope::new(0, from as i32, rng.i32(0..TAGS)));
            memory.inside().write(0, &vec![0xff; memory.inside().len()]);
            let to = Destination { peer: Peer::at(to as usize), rank: to };
            requests.push((from, endpoints[from].send(to, envelope, &buffer(rng, memory), mode).0));
        }
        // While the real peer is silent, operations stay in flight for forged frames to name.
        let (mut in_flight, mut is_alive) = (Vec::new(), [true, rng.bool()]);
        // The first frame that is refused ends a case. So a case has one kind that is often refused, and holds it back
        // until there are operations for it.
        let risky = KINDS[rng.usize(..KINDS.len())];
        for step in 0..STEPS {
            let at = rng.usize(..1 + usize::from(is_alive[1]));
            is_alive[at] = fuzz::until_refused(|| match rng.u8(..12) {
                0..3 => requests.extend(unused.next().map(|memory| {
                    let pattern = Pattern::new(0, -1, rng.i32(-1..TAGS));
                    (at, endpoints[at].receive(Peer::NONE, pattern, buffer(rng, memory)))
                })),
                3 => {
                    let own = Vec::from_iter(requests.iter().filter(|(owner, _)| *owner == at));
                    rng.choice(own).into_iter().for_each(|(_, request)| endpoints[at].cancel(request.record()));
                }
                4 => {
                    let kind =
                        if step > STEPS / 2 && rng.bool() { risky } else { HARMLESS[rng.usize(..HARMLESS.len())] };
                    let (header, payload) = forge(rng, kind, !single_copy);
                    if forger.try_send(Peer::at(0), &header, Body::Bytes(&payload)) {
                        in_flight.push(header.kind);
                    }
                }
                _ => {
                    if endpoints[at].progress() != Activity::Moved && at == 0 {
                        accepted.append(&mut in_flight);
                    }
                }
            });
            if !is_alive[0] {
                break;
            }
        }
        assert!(memories.iter().all(Guarded::is_intact));
    });
    for kind in KINDS {
        fuzz::assert_reached(accepted.contains(&kind), &format!("a forged frame of kind {kind} that is accepted"));
    }
}
