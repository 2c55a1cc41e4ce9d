//! Numbers as the bytes that collectives move.

use crate::datatype::Buffer;

pub fn to_bytes(words: impl IntoIterator<Item = u64>) -> Vec<u8> {
    words.into_iter().flat_map(u64::to_ne_bytes).collect()
}

pub fn to_words(bytes: &[u8]) -> impl Iterator<Item = u64> + '_ {
    bytes.as_chunks().0.iter().map(|word| u64::from_ne_bytes(*word))
}

/// A buffer that holds one number.
pub fn word(value: u64) -> Buffer {
    Buffer::from_vec(value.to_ne_bytes().into())
}

pub fn read_word(data: &Buffer) -> u64 {
    let mut bytes = [0; 8];
    data.read(0, &mut bytes);
    u64::from_ne_bytes(bytes)
}
