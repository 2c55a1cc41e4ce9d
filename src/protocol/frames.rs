//! The frames of the tagged protocols, and their encoding in a header's three words.
//!
//! `send` and `receive` are the numbers under which each side keeps a transfer.

use super::Envelope;
use crate::transport::Header;

/// The kind of [`Frame::Eager`], for the express path, which needs only the envelope's two words.
pub const EAGER: u8 = 0;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Frame {
    /// A whole message.
    Eager(Envelope),
    /// A whole message whose sender waits for a `Release`.
    Synchronous {
        envelope: Envelope,
        send: u32,
    },
    /// A message that stays with its sender. The payload is an [`Offer`].
    Announce {
        envelope: Envelope,
        send: u32,
    },
    /// The receiver has copied so many bytes, or has no room for them.
    Release {
        send: u32,
        bytes: u64,
    },
    /// The receiver asks for a range of the message as `Data`.
    Want {
        send: u32,
        receive: u32,
        start: u64,
        end: u64,
    },
    Data {
        receive: u32,
        offset: u64,
    },
    /// The receiver invites the sender to claim chunks, and to write them at `address` or send them as `Data`.
    Share {
        send: u32,
        receive: u32,
        address: u64,
        claim: u32,
        chunk: u32,
        streams: bool,
    },
    /// The sender has written so many bytes.
    Written {
        receive: u32,
        bytes: u64,
    },
    /// The sender would like an unmatched message back.
    Recall {
        envelope: Envelope,
        send: u32,
    },
    /// It is out of matching. If it is a parcel, with a number other than 0, the sender answers with `Refuse`.
    Recalled {
        send: u32,
        parcel: u64,
    },
    /// The sender now knows that the end of this parcel will mean its cancellation.
    Refuse {
        parcel: u64,
    },
    /// Whether the sender is to announce every message, because the receiver holds too many.
    Throttle(bool),
}

impl From<Frame> for Header {
    #[inline(always)]
    fn from(frame: Frame) -> Header {
        let addressed = |envelope: Envelope, send: u32| [envelope.context, envelope.label, send.into()];
        let both = |send: u32, receive: u32| (send as u64) << 32 | receive as u64;
        let (kind, words) = match frame {
            Frame::Eager(envelope) => (EAGER, addressed(envelope, 0)),
            Frame::Synchronous { envelope, send } => (1, addressed(envelope, send)),
            Frame::Announce { envelope, send } => (2, addressed(envelope, send)),
            Frame::Release { send, bytes } => (3, [both(send, 0), bytes, 0]),
            Frame::Want { send, receive, start, end } => (4, [both(send, receive), start, end]),
            Frame::Data { receive, offset } => (5, [both(0, receive), 0, offset]),
            Frame::Share { send, receive, address, claim, chunk, streams } => {
                (6, [both(send, receive), address, both(chunk, claim << 1 | u32::from(streams))])
            }
            Frame::Written { receive, bytes } => (7, [both(0, receive), bytes, 0]),
            Frame::Recall { envelope, send } => (8, addressed(envelope, send)),
            Frame::Recalled { send, parcel } => (9, [both(send, 0), parcel, 0]),
            Frame::Throttle(on) => (10, [on.into(), 0, 0]),
            Frame::Refuse { parcel } => (11, [parcel, 0, 0]),
        };
        Header { kind, words }
    }
}

impl Frame {
    #[inline(always)]
    pub fn decode(Header { kind, words }: Header) -> Option<Frame> {
        let envelope = Envelope { context: words[0], label: words[1] };
        let (send, receive) = ((words[0] >> 32) as u32, words[0] as u32);
        Some(match kind {
            EAGER => Frame::Eager(envelope),
            1 => Frame::Synchronous { envelope, send: words[2] as u32 },
            2 => Frame::Announce { envelope, send: words[2] as u32 },
            3 => Frame::Release { send, bytes: words[1] },
            4 => Frame::Want { send, receive, start: words[1], end: words[2] },
            5 => Frame::Data { receive, offset: words[2] },
            6 => Frame::Share {
                send,
                receive,
                address: words[1],
                claim: words[2] as u32 >> 1,
                streams: words[2] & 1 != 0,
                chunk: (words[2] >> 32) as u32,
            },
            7 => Frame::Written { receive, bytes: words[1] },
            8 => Frame::Recall { envelope, send: words[2] as u32 },
            9 => Frame::Recalled { send, parcel: words[1] },
            10 => Frame::Throttle(words[0] != 0),
            11 => Frame::Refuse { parcel: words[0] },
            _ => return None,
        })
    }
}

/// The size of an announced message, and its address if the receiver may copy it from there. From another node, that
/// is the number of a parcel.
#[derive(Clone, Copy, Debug)]
pub struct Offer {
    pub len: usize,
    pub address: Option<u64>,
}

impl Offer {
    pub fn encode(self) -> [u8; 16] {
        (self.len as u128 | (self.address.unwrap_or(0) as u128) << 64).to_le_bytes()
    }

    pub fn decode(bytes: [u8; 16]) -> Self {
        let bits = u128::from_le_bytes(bytes);
        Offer { len: bits as usize, address: Some((bits >> 64) as u64).filter(|&address| address != 0) }
    }
}
