//! Random programs of sends and receives.

use fastrand::Rng;

use super::job::{Rank, Setup};
use super::{explore, length, noise};
use crate::datatype::{Buffer, Layout};
use crate::p2p::Mode;
use crate::request::Request;

#[derive(Clone, Copy)]
struct Message {
    id: usize,
    from: usize,
    to: usize,
    tag: i32,
    len: usize,
    mode: Mode,
    is_strided: [bool; 2],
}

impl Message {
    fn random(rng: &mut Rng, id: usize, ranks: usize) -> Message {
        let (from, to, tag, len) = (rng.usize(..ranks), rng.usize(..ranks), rng.i32(0..3), length(rng));
        let mode = if rng.u8(..5) == 0 { Mode::Synchronous } else { Mode::Standard };
        Message { id, from, to, tag, len, mode, is_strided: [0; 2].map(|_| rng.u8(..5) == 0) }
    }

    /// Zeroes for the sending side, 0, or the receiving side, 1.
    fn room(self, side: usize) -> Buffer {
        const BLOCK: usize = 100;
        let blocks = Layout::run(BLOCK).repeat(self.len.div_ceil(BLOCK), 2 * BLOCK as isize).unwrap();
        let memory = Buffer::from_vec(vec![0; 2 * (self.len + BLOCK)]);
        if self.is_strided[side] { memory.select(0, blocks).unwrap() } else { memory }.slice(0, self.len)
    }

    fn start(self, rank: &Rank) -> (Request, Buffer) {
        let data = self.room(0);
        data.write(0, &noise(self.id, self.len));
        (rank.world.channel.isend(&data, self.to, self.tag, self.mode), data)
    }

    fn check(self, request: Request, room: &Buffer) {
        let status = request.wait().unwrap();
        assert_eq!((status.source, status.tag, status.bytes), (self.from as i32, self.tag, self.len));
        assert!(room.to_vec() == noise(self.id, self.len), "message {} is damaged, or out of order", self.id);
    }
}

/// Waits for a send, and then uses its buffer again.
fn finish((request, data): (Request, Buffer)) -> bool {
    let cancelled = request.wait().unwrap().cancelled;
    data.write(0, &vec![0xee; data.len()]);
    cancelled
}

/// Each receive names its source, so the order of the sends decides what it gets.
pub fn exchange_in_order(rank: &Rank) {
    let (mut rng, me, channel) = (rank.common_rng(), rank.world.rank(), &rank.world.channel);
    for round in 0..3 {
        let messages = Vec::from_iter(
            (0..rng.usize(..80)).map(|id| Message::random(&mut rng, 100 * round + id, rank.world.size())),
        );
        let (mut sends, mut receives) = (Vec::new(), Vec::new());
        let mut unposted = messages.iter().filter(|message| message.to == me);
        let mut post = |message: &Message| {
            let (room, tag) = (message.room(1), (!message.id.is_multiple_of(3)).then_some(message.tag));
            receives.push((*message, channel.irecv(room.clone(), Some(message.from), tag), room));
        };
        let posts_early = rng.u64(..) >> (me % 64) & 1 == 0;
        for message in messages.iter().filter(|message| message.from == me) {
            unposted.by_ref().take(usize::from(posts_early)).for_each(&mut post);
            sends.push(message.start(rank));
            rank.dawdle();
            sends.extract_if(.., |(request, _)| request.test()).for_each(|send| _ = finish(send));
        }
        unposted.for_each(post);
        sends.into_iter().for_each(|send| _ = finish(send));
        receives.into_iter().for_each(|(message, request, room)| message.check(request, &room));
    }
}

/// All send to rank 0, which probes for whatever comes.
fn flood_one_rank(rank: &Rank) {
    let (mut rng, channel, size) = (rank.common_rng(), &rank.world.channel, rank.world.size());
    let message = |id| Message { from: 1 + id % (size - 1), to: 0, ..Message::random(&mut rng, id, size) };
    let mut messages = Vec::from_iter((0..120).map(message));
    let sends = Vec::from_iter(messages.iter().filter(|it| it.from == rank.world.rank()).map(|it| it.start(rank)));
    while rank.world.rank() == 0 && !messages.is_empty() {
        rank.dawdle();
        // Asking for the last message first makes all the others wait unexpected.
        let tag = (messages.len() % 4 == 0).then(|| messages[messages.len() - 1].tag);
        let status = channel.probe(None, tag, true).unwrap().unwrap();
        let first =
            messages.iter().position(|it| it.from as i32 == status.source && tag.is_none_or(|tag| tag == it.tag));
        let (message, source) = (messages.remove(first.unwrap()), Some(status.source as usize));
        let room = message.room(1);
        message.check(channel.irecv(room.clone(), source, Some(status.tag)), &room);
    }
    sends.into_iter().for_each(|send| _ = finish(send));
}

/// A send whose cancellation races with its receive is either cancelled or received.
fn cancel_sends(rank: &Rank) {
    let (mut rng, me, channel) = (rank.common_rng(), rank.world.rank(), &rank.world.channel);
    const VERDICT: i32 = 9;
    for id in 0..30 {
        let message = Message::random(&mut rng, id, rank.world.size());
        let (verdict, room) = (Buffer::from_vec(vec![0]), message.room(1));
        let send = (message.from == me).then(|| message.start(rank));
        rank.dawdle();
        let receive = (message.to == me).then(|| channel.irecv(room.clone(), Some(message.from), Some(message.tag)));
        if let Some(send) = send {
            send.0.cancel().unwrap();
            let verdict = Buffer::from_vec(vec![finish(send).into()]);
            channel.isend(&verdict, message.to, VERDICT, Mode::Standard).wait().unwrap();
        }
        if let Some(receive) = receive {
            channel.irecv(verdict.clone(), Some(message.from), Some(VERDICT)).wait().unwrap();
            if verdict.to_vec() == [0] {
                message.check(receive, &room);
            } else {
                receive.cancel().unwrap();
                assert!(receive.wait().unwrap().cancelled);
            }
        }
        rank.world.team().barrier().unwrap();
    }
}

#[test]
fn messages_arrive_whole_and_in_order() {
    explore(40, 2..=6, exchange_in_order);
}

#[test]
fn wildcards_take_each_senders_messages_in_order() {
    explore(20, 2..=6, flood_one_rank);
}

#[test]
fn a_send_is_either_cancelled_or_received() {
    explore(20, 2..=3, cancel_sends);
}

#[test]
fn a_seed_replays_exactly() {
    let run = |seed| Setup { per_node: 2, ..Setup::random(seed, 5..=5) }.run(exchange_in_order);
    for seed in 0..4 {
        assert_eq!(run(seed), run(seed));
        assert_ne!(run(seed), run(seed + 1));
    }
}
