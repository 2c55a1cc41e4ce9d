//! The bytes that begin every untagged message, and the frames that ports send each other for themselves.

use crate::transport::frame::{Header, Offer};

pub const PREFIX: usize = 32;

/// The header of a message that only returns credits. It has no number and costs none, so it can always be sent.
pub const CREDITS: Header = Header { kind: 128, words: [0; 3] };
const PULL: u8 = 129;
const LAST_PULL: u8 = 130;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Prefix {
    pub header: Header,
    /// The sender's rank.
    pub from: u32,
    /// The low bits of the frame's number.
    pub sequence: u16,
    /// How many credits the sender gives back.
    pub credits: u16,
}

impl Prefix {
    #[inline]
    pub fn encode(self) -> [u8; PREFIX] {
        let Prefix { header: Header { kind, words: [first, second, third] }, from, sequence, credits } = self;
        let last = u64::from(from << 8 | u32::from(kind)) | u64::from(sequence) << 32 | u64::from(credits) << 48;
        let words = [first, second, third, last].map(u64::to_le_bytes);
        words.as_flattened().try_into().expect("four words fill a prefix")
    }

    #[inline]
    pub fn decode(message: &[u8]) -> Option<Prefix> {
        let [words @ .., last] = message.as_chunks().0.first_chunk::<4>()?.map(u64::from_le_bytes);
        let header = Header { kind: last as u8, words };
        Some(Prefix { header, from: last as u32 >> 8, sequence: (last >> 32) as u16, credits: (last >> 48) as u16 })
    }
}

/// Asks for some bytes of an offer, for which a receive with this tag is posted. One that asks for none refuses it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Pull {
    pub offer: u32,
    pub tag: u32,
    pub offset: usize,
    pub len: usize,
    pub is_last: bool,
}

impl Pull {
    pub fn encode(self) -> Header {
        let words = [u64::from(self.offer) << 32 | u64::from(self.tag), self.offset as u64, self.len as u64];
        Header { kind: if self.is_last { LAST_PULL } else { PULL }, words }
    }

    /// `None` for a frame of another kind.
    #[inline]
    pub fn decode(Header { kind, words: [names, offset, len] }: Header) -> Option<Pull> {
        let (offer, tag, offset, len) = ((names >> 32) as u32, names as u32, offset as usize, len as usize);
        matches!(kind, PULL | LAST_PULL).then_some(Pull { offer, tag, offset, len, is_last: kind == LAST_PULL })
    }
}

/// What an [`Offer`] says on this network. That is all a receiver needs, so it keeps nothing for an offer that waits.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Offered {
    /// The sender's rank, and its key for the data.
    pub from: u32,
    pub key: u32,
    pub len: usize,
    pub is_scattered: bool,
}

impl From<Offered> for Offer {
    fn from(Offered { from, key, len, is_scattered }: Offered) -> Offer {
        Offer { len, handle: [u64::from(from) << 32 | u64::from(key), is_scattered.into()] }
    }
}

impl From<Offer> for Offered {
    fn from(Offer { len, handle: [names, is_scattered] }: Offer) -> Offered {
        Offered { from: (names >> 32) as u32, key: names as u32, len, is_scattered: is_scattered != 0 }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_prefix_holds_the_extremes_of_each_field() {
        let most = crate::job::MOST_RANKS as u32 - 1;
        for (kind, from, sequence, credits) in [(!0, 0, 0, 0), (0, most, 0, 0), (0, 0, !0, 0), (0, 0, 0, !0)] {
            let prefix = Prefix { header: Header { kind, words: [1, u64::MAX, 3] }, from, sequence, credits };
            assert_eq!(Prefix::decode(&prefix.encode()), Some(prefix));
            assert_eq!(Prefix::decode(&prefix.encode()[1..]), None);
        }
    }
}
