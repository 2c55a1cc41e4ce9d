//! Brings bytes to ranks that do not know who has any for them, in log₂ *n* rounds with one peer each.
//!
//! Bytes travel under a *key*, which has a home rank. Like a block of Bruck's all-to-all, they make one hop for each bit of
//! the distance to it. Those of one key are joined where they meet. A rank holds only what passes through it.

use std::collections::BTreeMap;

use super::collective::Collective;
use super::point_to_point::PointToPoint;
use super::sequence::Scope;
use super::signature::{Kind, mix};
use super::team::Team;
use super::tree::doublings;
use super::words::{read_word, to_bytes, word};
use crate::base::error::Result;
use crate::datatype::Buffer;

type Keyed = BTreeMap<u64, Vec<u8>>;

/// A key and the length of its bytes.
const HEADER: usize = 16;

/// Appends the bytes of each key in `message` to those that are `held`, and gives the keys.
fn unpack(message: &Buffer, held: &mut Keyed) -> Vec<u64> {
    let (mut offset, mut keys) = (0, Vec::new());
    while offset < message.len() {
        let [key, len] = [0, 8].map(|field| read_word(&message.slice(offset + field, 8)));
        let (bytes, len) = (held.entry(key).or_default(), len as usize);
        let start = bytes.len();
        bytes.reserve_exact(len);
        bytes.resize(start + len, 0);
        message.read(offset + HEADER, &mut bytes[start..]);
        offset += HEADER + len;
        keys.push(key);
    }
    keys
}

fn pack<B: AsRef<[u8]>>(entries: Vec<(u64, B)>) -> Buffer {
    let mut message = Vec::with_capacity(entries.iter().map(|(_, bytes)| HEADER + bytes.as_ref().len()).sum());
    for (key, bytes) in entries {
        message.extend(to_bytes([key, bytes.as_ref().len() as u64]));
        message.extend(bytes.as_ref());
    }
    Buffer::from_vec(message)
}

impl Team {
    /// Sends `message` to the rank `distance` ahead, around the ring, and gives that of the rank as far behind.
    fn shift(&self, message: Buffer, distance: usize) -> Result<Buffer> {
        let (rank, size) = (self.local().rank(), self.local().size());
        let (to, from) = ((rank + distance) % size, (rank + size - distance) % size);
        let exchange = |sent: Buffer, room: Buffer| {
            let unless_empty =
                |rank, buffer: &Buffer| Vec::from_iter((!buffer.is_empty()).then(|| (rank, buffer.clone())));
            let exchange = Collective::Exchange { sends: unless_empty(to, &sent), receives: unless_empty(from, &room) };
            self.run_in(Scope::LocalGroup, Kind::Internal, &exchange).map(|()| room)
        };
        let len = read_word(&exchange(word(message.len() as u64), word(0))?);
        exchange(message, Buffer::scratch(len as usize)?)
    }

    /// Gives what has come home to this rank, and for each round the keys that arrived in it.
    fn send_home(&self, mut held: Keyed, home: impl Fn(u64) -> usize) -> Result<(Keyed, Vec<Vec<u64>>)> {
        let (rank, size, mut arrivals) = (self.local().rank(), self.local().size(), Vec::new());
        for hop in doublings(size) {
            let leaving = held.extract_if(.., |&key, _| ((home(key) + size - rank) % size) & hop != 0).collect();
            arrivals.push(unpack(&self.shift(pack(leaving), hop)?, &mut held));
        }
        Ok((held, arrivals))
    }

    /// Sends each rank the bytes that `outgoing` has for it, and gives all that come here, in no particular order.
    pub fn send_sparsely(&self, outgoing: BTreeMap<u64, Vec<u8>>) -> Result<Vec<u8>> {
        Ok(self.send_home(outgoing, |rank| rank as usize)?.0.into_values().next().unwrap_or_default())
    }

    /// Ranks that give the same key each add their bytes. One rank makes the `answer` to all of those, which each then gets.
    pub fn pool(&self, own: Option<(u64, Vec<u8>)>, answer: impl Fn(Vec<u8>) -> Vec<u8>) -> Result<Option<Vec<u8>>> {
        let (size, own_key) = (self.local().size(), own.as_ref().map(|&(key, _)| key));
        let (pooled, arrivals) =
            self.send_home(own.into_iter().collect(), |key| (mix(1, key) >> 32) as usize % size)?;
        let mut answers: Keyed = pooled.into_iter().map(|(key, bytes)| (key, answer(bytes))).collect();
        for (round, hop) in doublings(size).enumerate().rev() {
            let message = pack(arrivals[round].iter().map(|key| (*key, &answers[key])).collect());
            answers.retain(|key, _| own_key == Some(*key) || arrivals[..round].iter().any(|keys| keys.contains(key)));
            unpack(&self.shift(message, size - hop)?, &mut answers);
        }
        Ok(own_key.and_then(|key| answers.remove(&key)))
    }
}
