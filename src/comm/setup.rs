//! Messages among processes that have no communicator of their own yet.
//!
//! A [`SetupChannel`] addresses processes, not ranks, so constructors over different groups can use one in turn. Any two
//! processes call the constructors that they share in the same order, and their messages do not overtake.

use std::hash::{DefaultHasher, Hash, Hasher};

use crate::base::error::Result;
use crate::coll::{to_bytes, to_words};
use crate::datatype::Buffer;
use crate::group::Group;
use crate::group::session::ProcessSet;
use crate::job;
use crate::job::Process;
use crate::p2p::{Channel, Context, Mode};
use crate::request::Request;

pub(super) struct SetupChannel {
    /// Its ranks are the numbers of the processes.
    channel: Channel,
    tag: i32,
}

fn word(bytes: &[u8]) -> u64 {
    to_words(bytes).next().expect("the message is one word")
}

impl SetupChannel {
    pub fn new(context: Context, plane: u8, tag: i32) -> Result<SetupChannel> {
        let job = job::get()?;
        let channel = Channel::new(context, job.me.rank() as usize, ProcessSet::World.members(job)).internal(plane);
        Ok(SetupChannel { channel, tag })
    }

    /// The channel that a string tag names.
    pub fn named(stringtag: &[u8], plane: u8) -> Result<SetupChannel> {
        let mut hasher = DefaultHasher::new();
        stringtag.hash(&mut hasher);
        let hash = hasher.finish();
        SetupChannel::new(Context::named(hash), plane, (hash >> 33) as i32)
    }

    pub fn me(&self) -> Process {
        self.channel.peers().process(self.channel.rank())
    }

    fn send(&self, bytes: &[u8], to: Process) -> Request {
        self.channel.isend(&Buffer::from_vec(bytes.to_vec()), to.rank() as usize, self.tag, Mode::Standard)
    }

    async fn receive(&self, len: usize, from: Process) -> Result<Vec<u8>> {
        let buffer = Buffer::scratch(len)?;
        self.channel.irecv(buffer.clone(), Some(from.rank() as usize), Some(self.tag)).await?;
        Ok(buffer.to_vec())
    }

    async fn sendrecv(&self, bytes: &[u8], to: Process, len: usize, from: Process) -> Result<Vec<u8>> {
        let sent = self.send(bytes, to);
        let received = self.receive(len, from).await?;
        sent.await?;
        Ok(received)
    }

    /// Gives `bytes` to `other` in return for as many as it has.
    pub async fn swap(&self, bytes: &[u8], other: Process) -> Result<Vec<u8>> {
        let len = self.sendrecv(&to_bytes([bytes.len() as u64]), other, size_of::<u64>(), other).await?;
        self.sendrecv(bytes, other, word(&len) as usize, other).await
    }

    /// A context that the first of `group` allocates and sends down a binomial tree. This process is in `group`.
    pub async fn new_context(&self, group: &Group) -> Result<Context> {
        let (members, rank) = (group.members(), self.rank_in(group));
        let bytes = match rank {
            0 => to_bytes([Context::allocate().to_bits()]),
            _ => self.receive(size_of::<u64>(), members.process(rank & (rank - 1))).await?,
        };
        let children = (0..rank.trailing_zeros().min(u32::BITS)).rev().map(|level| rank + (1 << level));
        for child in children.filter(|&child| child < members.len()) {
            self.send(&bytes, members.process(child)).await?;
        }
        Ok(Context::from_bits(word(&bytes)))
    }

    /// The bits that every process of `group` has set, by dissemination. This process is in `group`.
    pub async fn common_bits(&self, group: &Group, mut bits: u8) -> Result<u8> {
        let (size, rank) = (group.size(), self.rank_in(group));
        let ahead = |distance: usize| group.members().process((rank + distance) % size);
        for distance in (0..size.next_power_of_two().ilog2()).map(|round| 1 << round) {
            bits &= self.sendrecv(&[bits], ahead(distance), 1, ahead(size - distance)).await?[0];
        }
        Ok(bits)
    }

    fn rank_in(&self, group: &Group) -> usize {
        group.rank_of(self.me()).expect("only members take part")
    }
}
