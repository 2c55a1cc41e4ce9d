//! How a PMI-1 server holds a value of any length: in hexadecimal, as pieces under keys of their own.

use super::rank::Rank;

/// The key of the port that a spawned job connects to. It is there from the start, as if rank 0 had put it.
pub const PARENT: &str = "parent";
/// The bytes in one piece of a value. In hexadecimal, with the rest of the request, they fit Slurm's 1024.
pub const PIECE: usize = 320;
/// Ends each piece of a value but the last.
pub const MORE: char = '+';
/// Ends the last piece, which is therefore never empty: Hydra refuses that.
pub const END: char = '.';

/// How many requests it takes to put or get `value`.
pub fn pieces(value: &[u8]) -> usize {
    value.len().div_ceil(PIECE).max(1)
}

/// The keys and the texts by which a server holds `value`.
pub fn in_pieces(owner: Rank, key: &str, value: &[u8]) -> impl Iterator<Item = (String, String)> {
    let pieces = pieces(value);
    (0..pieces).map(move |index| {
        let text = hex::encode(&value[index * PIECE..value.len().min((index + 1) * PIECE)]);
        (piece_key(owner, key, index), format!("{text}{}", if index + 1 < pieces { MORE } else { END }))
    })
}

/// What the server of a spawned job must hold for its processes to find `port`.
pub fn parent_values(port: &str) -> Vec<(String, String)> {
    in_pieces(Rank(0), PARENT, port.as_bytes()).collect()
}

/// PMI's keys are job-wide, so ours include their owner.
pub fn piece_key(owner: Rank, key: &str, index: usize) -> String {
    format!("{key}-{}-{index}", owner.0)
}
