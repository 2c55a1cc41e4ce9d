//! What an active message says beside its data: its purpose, and a header of four words.

use crate::transport::frame::Header;

/// The last word of an active message's header is the kind, the sender's rank, and the low bits of the frame's number.
const SEQUENCE_BITS: u32 = 32;

pub type AmHeader = [u64; 4];

/// The id of an active message.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Purpose {
    /// A numbered frame. If it is a rendezvous, it offers its data.
    Frame,
    /// A numbered frame whose payload is an encoded offer, of data that UCX does not know about yet.
    DeferredOffer,
    /// Asks for the data of a deferred offer. Its words are the sender's key and the receiver's.
    Request,
    /// Turns down the deferred offer whose key is its first word.
    Refusal,
    /// Answers a request, whose words it repeats. It is a rendezvous if it is long.
    Data,
}

impl Purpose {
    /// In the order of their ids.
    pub const ALL: [Purpose; 5] =
        [Purpose::Frame, Purpose::DeferredOffer, Purpose::Request, Purpose::Refusal, Purpose::Data];
}

pub fn encode(header: &Header, from: u32, sequence: u32) -> AmHeader {
    let [first, second, third] = header.words;
    [first, second, third, (u64::from(from) << 8 | u64::from(header.kind)) << SEQUENCE_BITS | u64::from(sequence)]
}

/// The frame's header, its sender's rank and its number.
pub fn decode([first, second, third, last]: AmHeader) -> (Header, u32, u32) {
    let above = last >> SEQUENCE_BITS;
    (Header { kind: above as u8, words: [first, second, third] }, (above >> 8) as u32, last as u32)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::fuzz;
    use crate::transport::network::order::Order;

    #[test]
    fn a_header_holds_the_extremes_of_each_field() {
        for (kind, from, sequence) in [(u8::MAX, 0, 0), (0, crate::job::MOST_RANKS as u32 - 1, 0), (0, 0, u32::MAX)] {
            let header = Header { kind, words: [1, u64::MAX, 3] };
            assert_eq!(decode(encode(&header, from, sequence)), (header, from, sequence));
        }
    }

    #[test]
    fn fuzz_frames_from_other_nodes() {
        fuzz::run(100, |rng| {
            let (mut order, mut delivered, mut seen) = (Order::default(), 0, Vec::new());
            for _ in 0..40 {
                let last = rng.u64(..) << 32 | fuzz::word(rng, 5) & u64::from(u32::MAX);
                let bits = [rng.u64(..), rng.u64(..), rng.u64(..), last];
                let (header, from, sequence) = decode(bits);
                assert_eq!(encode(&header, from, sequence), bits);
                order.admit(sequence, sequence, |due| assert_eq!(due, std::mem::replace(&mut delivered, due + 1)));
                seen.push(sequence);
            }
            assert_eq!((0..).find(|sequence| !seen.contains(sequence)), Some(delivered));
        });
    }
}
