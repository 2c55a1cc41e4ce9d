//! What all ranks must agree on in a call, how that travels with the data, and the error when they differ.
//!
//! A workspace carries the whole signature. A message has only its tag, which holds a digest.

use std::fmt;

use super::collective::{Blocks, Collective, ROOT_ELSEWHERE, Shares};
use crate::base::call::Terms;
use crate::base::error::{Class, Error, Result};
use crate::op::Builtin;

macro_rules! kinds {
    ($($kind:ident $name:literal,)*) => {
        /// The call that a collective came from.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Kind { $($kind,)* }

        const NAMES: &[&str] = &[$($name,)*];
    };
}

kinds! {
    Internal "a collective function on a communicator, window or file",
    Finalize "MPI_Finalize",
    Barrier "MPI_Barrier",
    Bcast "MPI_Bcast",
    Gather "MPI_Gather",
    Gatherv "MPI_Gatherv",
    Scatter "MPI_Scatter",
    Scatterv "MPI_Scatterv",
    Allgather "MPI_Allgather",
    Allgatherv "MPI_Allgatherv",
    Alltoall "MPI_Alltoall",
    Alltoallv "MPI_Alltoallv",
    Alltoallw "MPI_Alltoallw",
    Reduce "MPI_Reduce",
    Allreduce "MPI_Allreduce",
    ReduceScatter "MPI_Reduce_scatter",
    ReduceScatterBlock "MPI_Reduce_scatter_block",
    Scan "MPI_Scan",
    Exscan "MPI_Exscan",
    NeighborAllgather "MPI_Neighbor_allgather",
    NeighborAllgatherv "MPI_Neighbor_allgatherv",
    NeighborAlltoall "MPI_Neighbor_alltoall",
    NeighborAlltoallv "MPI_Neighbor_alltoallv",
    NeighborAlltoallw "MPI_Neighbor_alltoallw",
}

/// Some bits of a signature's word.
#[derive(Clone, Copy)]
struct Field {
    shift: u32,
    bits: u32,
}

impl Field {
    const fn next(self, bits: u32) -> Field {
        Field { shift: self.shift + self.bits, bits }
    }

    const fn put(self, value: u64) -> u64 {
        (value & ((1 << self.bits) - 1)) << self.shift
    }

    const fn get(self, word: u64) -> u64 {
        (word >> self.shift) & ((1 << self.bits) - 1)
    }
}

const KIND: Field = Field { shift: 0, bits: 5 };
const NONBLOCKING: Field = KIND.next(1);
const OPERATOR: Field = NONBLOCKING.next(4);
/// Counts the team's calls.
const NUMBER: Field = OPERATOR.next(4);
const ROOT: Field = NUMBER.next(31);
/// A hash of the blocks' lengths, where they are listed and every rank knows them.
const SHAPE: Field = ROOT.next(18);
/// Set in a workspace's flag whose size is what its rank sends, on which the others need not agree.
const OWN_SIZE: Field = SHAPE.next(1);

/// A digest shares its low bits with the word, up to and including these of the root.
const SHORT_ROOT: Field = NUMBER.next(7);
/// The lower half of its values are sizes, and the upper half hashes of sizes.
const SHORT_SIZE: Field = SHORT_ROOT.next(10);
const EXACT_SIZES: u64 = 1 << (SHORT_SIZE.bits - 1);

#[derive(Clone, Copy)]
pub struct Signature {
    pub word: u64,
    /// The bytes that each rank gives or gets. Zero where only the senders know them.
    pub size: u64,
}

/// Folds `value` into `hash`. The high bits of the result are the good ones.
#[inline]
pub fn mix(hash: u64, value: u64) -> u64 {
    (hash.rotate_left(29) ^ value).wrapping_mul(0x9e37_79b9_7f4a_7c15)
}

impl Signature {
    #[inline(always)]
    pub fn new(kind: Kind, nonblocking: bool, number: u32, collective: &Collective) -> Signature {
        let operator = match collective {
            Collective::Reduce { data, .. }
            | Collective::ReduceScatter { data, .. }
            | Collective::Scan { data, .. } => data.builtin.map_or(Builtin::ALL.len() as u8, |builtin| builtin as u8),
            _ => 0,
        };
        Signature::plain(kind, nonblocking, number, collective.root(), operator).sized(collective)
    }

    #[inline(always)]
    fn plain(kind: Kind, nonblocking: bool, number: u32, root: Option<usize>, operator: u8) -> Signature {
        let call = KIND.put(kind as u64) | NONBLOCKING.put(nonblocking.into()) | NUMBER.put(number.into());
        Signature { word: call | ROOT.put(root.unwrap_or(0) as u64) | OPERATOR.put(operator.into()), size: 0 }
    }

    /// The name of the blocking function, unless the library makes this call on its own behalf.
    pub fn function(self) -> Option<&'static str> {
        NAMES.get(KIND.get(self.word) as usize).copied().filter(|_| KIND.get(self.word) != Kind::Internal as u64)
    }

    #[inline]
    pub fn is_nonblocking(self) -> bool {
        NONBLOCKING.get(self.word) == 1
    }

    /// What a report of a hang says about the program's call, so that a mismatch shows there too.
    #[inline(always)]
    pub fn terms(self, collective: &Collective) -> Terms {
        let bytes = match collective {
            Collective::Bcast { data, .. } => data.len() as u64,
            Collective::Gather { receive: blocks, .. } | Collective::Scatter { send: blocks, .. } => {
                blocks.each().unwrap_or(0) as u64
            }
            _ => self.size,
        };
        match KIND.get(self.word) == Kind::Internal as u64 {
            true => Terms::default(),
            false => Terms { root: collective.root().filter(|&root| root < ROOT_ELSEWHERE), bytes },
        }
    }

    /// The same call, with the sizes of `collective`.
    #[inline(always)]
    pub fn sized(self, collective: &Collective) -> Signature {
        fn listed(lengths: impl Iterator<Item = usize>) -> (usize, u64) {
            lengths.fold((0, 0), |(sum, hash), len| (sum.wrapping_add(len), mix(hash, len as u64 + 1)))
        }
        let (size, shape) = match collective {
            Collective::Barrier
            | Collective::Bcast { .. }
            | Collective::Gather { .. }
            | Collective::Scatter { .. }
            | Collective::Exchange { .. } => (0, 0),
            Collective::Allgather { receive: Blocks::Listed(blocks), .. } => listed(blocks.iter().map(|b| b.len())),
            Collective::Allgather { receive: blocks, .. } | Collective::Alltoall { receive: blocks, .. } => {
                (blocks.each().unwrap_or(0), 0)
            }
            Collective::ReduceScatter { shares: shares @ Shares::Listed(ends), .. } => {
                listed((0..ends.len()).map(|rank| shares.of(rank).len()))
            }
            Collective::Reduce { data, .. }
            | Collective::ReduceScatter { data, .. }
            | Collective::Scan { data, .. } => (data.send.len(), 0),
        };
        let word = self.word & !SHAPE.put(u64::MAX) | SHAPE.put(shape >> (64 - SHAPE.bits));
        Signature { word, size: size as u64 }
    }

    /// The same call, with which a rank tells the others that it sends `len` bytes.
    #[inline(always)]
    pub fn with_own_size(self, len: usize) -> Signature {
        Signature { word: self.word | OWN_SIZE.put(1), size: len as u64 }
    }

    #[inline(always)]
    pub fn own_size(self) -> Option<usize> {
        (OWN_SIZE.get(self.word) == 1).then_some(self.size as usize)
    }

    pub fn agrees_with(self, other: Signature) -> bool {
        let sizes_agree = self.size == other.size || self.own_size().or(other.own_size()).is_some();
        (self.word ^ other.word) & !OWN_SIZE.put(1) == 0 && sizes_agree
    }

    /// How much of `room` stays unfilled when rank `peer` sends `sent` bytes. They must fit.
    #[inline]
    pub fn unfilled(self, peer: usize, sent: usize, room: usize) -> Result<usize> {
        room.checked_sub(sent).ok_or_else(|| self.length_mismatch(peer, sent, room))
    }

    /// What the two groups of an intercommunicator agree on: neither the root nor the size, and another `number`.
    pub fn between_groups(self, number: u32) -> Signature {
        Signature { word: self.word & (KIND.put(u64::MAX) | NONBLOCKING.put(1)) | NUMBER.put(number.into()), size: 0 }
    }

    /// As much of the signature as fits in a tag.
    #[inline]
    pub fn digest(self) -> i32 {
        let size = match SHAPE.get(self.word) {
            0 if self.size < EXACT_SIZES => self.size,
            shape => EXACT_SIZES | mix(shape, self.size) >> (65 - SHORT_SIZE.bits),
        };
        (self.word & ((1 << SHORT_SIZE.shift) - 1) | SHORT_SIZE.put(size)) as i32
    }

    /// A tag below 2^30 that tells call `number` from a million others that may be under way.
    pub fn numbered(self, number: u32) -> i32 {
        const LOW_ROOT: Field = KIND.next(5);
        (KIND.put(self.word) | LOW_ROOT.put(ROOT.get(self.word)) | LOW_ROOT.next(20).put(number.into())) as i32
    }

    /// The error for a workspace in whose flag rank `peer` has `theirs`.
    #[cold]
    pub fn mismatch(self, peer: usize, theirs: Signature) -> Error {
        let side = |word, size| Side { word, root: Some(ROOT.get(word)), size: Some(size) };
        report(side(self.word, self.size), peer, side(theirs.word, theirs.size), theirs.size > self.size)
    }

    /// The error for a message from `peer`, one of `ranks`, whose tag is not this signature's digest.
    #[cold]
    pub fn digest_mismatch(self, peer: usize, ranks: usize, tag: i32, longer: bool) -> Error {
        let (digest, tag) = (self.digest() as u64, tag as u64);
        let known = |field: Field, mine: u64, exact: bool| match field.get(tag) {
            theirs if theirs == field.get(digest) => Some(mine),
            theirs => exact.then_some(theirs),
        };
        let root = ROOT.get(self.word);
        let theirs = Side {
            word: tag & ((1 << ROOT.shift) - 1) | SHAPE.put(SHAPE.get(self.word)),
            root: known(SHORT_ROOT, root, ranks <= 1 << SHORT_ROOT.bits),
            size: known(SHORT_SIZE, self.size, SHORT_SIZE.get(tag) < EXACT_SIZES),
        };
        report(Side { word: self.word, root: Some(root), size: Some(self.size) }, peer, theirs, longer)
    }

    /// The error for a message from `peer` that has `sent` bytes, where `expected` were to come.
    #[cold]
    pub fn length_mismatch(self, peer: usize, sent: usize, expected: usize) -> Error {
        let (class, call) = (if sent > expected { Class::Truncate } else { Class::NotSame }, Name(self.word));
        let sides = format_args!("in {call}, rank {peer} sent {sent} bytes, but this rank expected {expected} bytes");
        Error::new(class, format_args!("mismatched collectives: {sides}"))
    }
}

/// Fails for a message from `peer`, with a digest for its `tag`, that this rank never received. One from `MPI_Finalize`
/// only echoes a mismatch that has been reported.
pub fn check_unclaimed(peer: i32, tag: i32, bytes: usize) -> Result<()> {
    if KIND.get(tag as u64) == Kind::Finalize as u64 {
        return Ok(());
    }
    let sides = format_args!("rank {peer} sent {bytes} bytes in {}, but this rank made no such call", Name(tag as u64));
    Err(Error::new(Class::NotSame, format_args!("mismatched collectives: {sides}, or gave it another root or size")))
}

/// One rank's call, as far as it is known.
#[derive(Clone, Copy)]
struct Side {
    word: u64,
    root: Option<u64>,
    size: Option<u64>,
}

fn report(mine: Side, peer: usize, theirs: Side, longer: bool) -> Error {
    let differs = |field: Field| field.get(mine.word) != field.get(theirs.word);
    let sides = |detail: &dyn Fn(Side) -> String| {
        let (their_call, my_call) = (Name(theirs.word), Name(mine.word));
        format!("rank {peer} called {their_call}{}, but this rank called {my_call}{}", detail(theirs), detail(mine))
    };
    let mut class = Class::NotSame;
    let message = if differs(NUMBER) {
        let call = Name(theirs.word);
        format!("the ranks disagreed before this {}, and what rank {peer} sent for {call} went unused", Name(mine.word))
    } else if differs(KIND) || differs(NONBLOCKING) {
        sides(&|_| String::new())
    } else if mine.root != theirs.root {
        sides(&|side| side.root.map_or(" with another root".into(), |root| format!(" with root {root}")))
    } else if differs(OPERATOR) {
        let name =
            |word| Builtin::ALL.get(OPERATOR.get(word) as usize).map_or("the program's operator", |op| op.name());
        sides(&|side| format!(" with {}", name(side.word)))
    } else if mine.size != theirs.size {
        class = if longer { Class::Truncate } else { class };
        sides(&|side| side.size.map_or(" with another size".into(), |size| format!(" with {size} bytes")))
    } else {
        format!("rank {peer} and this rank called {} with different counts", Name(mine.word))
    };
    Error::new(class, format_args!("mismatched collectives: {message}"))
}

/// Shows the function that a signature's word names.
struct Name(u64);

impl fmt::Display for Name {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let name = NAMES.get(KIND.get(self.0) as usize).unwrap_or(&NAMES[0]);
        match name.strip_prefix("MPI_") {
            Some(rest) if NONBLOCKING.get(self.0) == 1 => write!(f, "MPI_I{}", rest.to_lowercase()),
            _ => f.write_str(name),
        }
    }
}
