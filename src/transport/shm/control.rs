//! The frames that this transport sends on its own behalf. They have the kinds from 128 on.
//!
//! `send` and `receive` are the numbers under which each side keeps a bulk transfer.

use crate::transport::frame::Header;

/// The sender goes on in the fastbox that the first word names.
pub const MOVED_TO_FASTBOX: u8 = u8::MAX;
/// The receiver asks for its fastbox back.
pub const RECALL_FASTBOX: u8 = u8::MAX - 1;
/// The last frame of a sender in a fastbox. It goes on in the shared queue.
pub const LEFT_FASTBOX: u8 = u8::MAX - 2;
const FIRST: u8 = 128;

#[inline(always)]
pub fn is_control(kind: u8) -> bool {
    kind >= FIRST
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Numbers {
    pub send: u32,
    pub receive: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Control {
    /// The receiver has copied so many bytes, or has no use for them.
    Release {
        send: u32,
        bytes: u64,
    },
    /// The receiver asks for a range of bytes as `Data`.
    Request {
        numbers: Numbers,
        start: u64,
        end: u64,
    },
    Data {
        receive: u32,
        offset: u64,
    },
    /// The receiver invites the sender to claim parts, and to write them at `address` or send them as `Data`.
    Share {
        numbers: Numbers,
        address: u64,
        claim: u32,
        streams: bool,
    },
    /// The sender has written so many bytes.
    Written {
        receive: u32,
        bytes: u64,
    },
}

impl From<Control> for Header {
    #[inline]
    fn from(control: Control) -> Header {
        let both = |Numbers { send, receive }| u64::from(send) << 32 | u64::from(receive);
        let (kind, words) = match control {
            Control::Release { send, bytes } => (0, [both(Numbers { send, receive: 0 }), bytes, 0]),
            Control::Request { numbers, start, end } => (1, [both(numbers), start, end]),
            Control::Data { receive, offset } => (2, [receive.into(), offset, 0]),
            Control::Share { numbers, address, claim, streams } => {
                (3, [both(numbers), address, u64::from(claim) << 1 | u64::from(streams)])
            }
            Control::Written { receive, bytes } => (4, [receive.into(), bytes, 0]),
        };
        Header { kind: FIRST + kind, words }
    }
}

impl Control {
    #[inline]
    pub fn decode(Header { kind, words: [first, second, third] }: Header) -> Option<Control> {
        let numbers @ Numbers { send, receive } = Numbers { send: (first >> 32) as u32, receive: first as u32 };
        Some(match kind.checked_sub(FIRST)? {
            0 => Control::Release { send, bytes: second },
            1 => Control::Request { numbers, start: second, end: third },
            2 => Control::Data { receive, offset: second },
            3 => Control::Share { numbers, address: second, claim: (third >> 1) as u32, streams: third & 1 != 0 },
            4 => Control::Written { receive, bytes: second },
            _ => return None,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_frame_is_decoded_as_it_was_encoded() {
        let numbers = Numbers { send: u32::MAX, receive: 7 };
        for frame in [
            Control::Release { send: u32::MAX, bytes: u64::MAX },
            Control::Request { numbers, start: 1, end: 1 << 40 },
            Control::Data { receive: u32::MAX, offset: 1 << 40 },
            Control::Share { numbers, address: u64::MAX, claim: u32::MAX, streams: false },
            Control::Share { numbers, address: 8, claim: 0, streams: true },
            Control::Written { receive: 3, bytes: 4 },
        ] {
            assert!(is_control(Header::from(frame).kind));
            assert_eq!(Control::decode(frame.into()), Some(frame));
        }
    }
}
