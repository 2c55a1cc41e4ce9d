use std::collections::VecDeque;
use std::io::{self, ErrorKind, IoSlice, IoSliceMut, Read, Write};

use super::contact::{Contact, Cookie};
use super::handshake::{Handshake, Link, Local};
use super::identity::Identity;
use super::incoming::{Arrival, Incoming, Stages};
use super::outgoing::Outgoing;
use super::record::Head;
use super::socket::{self, Socket};
use super::stream::Stream;
use crate::datatype::{Buffer, Layout};
use crate::job::{JobId, Process};
use crate::testing::fuzz::{self, Guarded, Rng};
use crate::transport::frame::{Header, Token};

/// One direction of a connection, which takes and gives any number of bytes at a time.
struct Pipe(VecDeque<u8>, Rng);

impl Pipe {
    fn allowance(&mut self, available: usize) -> io::Result<usize> {
        let most = 1 << self.1.u8(4..21);
        Some(self.1.usize(..most).min(available)).filter(|&len| len > 0).ok_or(ErrorKind::WouldBlock.into())
    }
}

impl Read for Pipe {
    fn read(&mut self, bytes: &mut [u8]) -> io::Result<usize> {
        self.read_vectored(&mut [IoSliceMut::new(bytes)])
    }

    fn read_vectored(&mut self, slices: &mut [IoSliceMut]) -> io::Result<usize> {
        let allowed = self.allowance(self.0.len())?;
        let len = (&self.0.make_contiguous()[..allowed]).read_vectored(slices)?;
        self.0.drain(..len);
        Ok(len)
    }
}

impl Write for Pipe {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.write_vectored(&[IoSlice::new(bytes)])
    }

    fn write_vectored(&mut self, slices: &[IoSlice]) -> io::Result<usize> {
        let mut taken = vec![0; self.allowance(slices.iter().map(|slice| slice.len()).sum())?];
        let len = (&mut taken[..]).write_vectored(slices)?;
        self.0.write_all(&taken).map(|()| len)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// `len` random bytes, in one run or in short or long ones.
fn buffer(rng: &mut Rng, len: usize) -> Buffer {
    let block = [len.max(1), 24, 3000][rng.usize(..3)];
    let count = len.div_ceil(block);
    let mut bytes = vec![0; count * (block + 8)];
    rng.fill(&mut bytes);
    let layout = Layout::run(block).repeat(count, block as isize + 8).unwrap();
    Buffer::from_vec(bytes).select(0, layout).unwrap().slice(0, len)
}

fn length(rng: &mut Rng, bits: u8) -> usize {
    let most = 1 << rng.u8(..=bits);
    rng.usize(..most)
}

#[test]
fn frames_keep_their_order_and_offers_their_bytes_however_the_stream_is_cut() {
    const MESSAGES: usize = 12;
    let (mut previewed, mut dropped) = (0, 0);
    fuzz::run(60, |rng| {
        let (mut out, mut incoming, mut stages) = (Outgoing::default(), Incoming::default(), Stages::default());
        let (mut pipe, mut stage) = (Pipe(VecDeque::new(), rng.fork()), vec![0; 50_000]);
        let (mut sent, mut targets, mut waiting, mut answers) = (vec![], vec![], vec![], VecDeque::new());
        let (mut left, mut ended) = (vec![], 0);
        while left.len() < MESSAGES || ended < MESSAGES || out.count() > incoming.count() {
            if sent.len() < MESSAGES && rng.u8(..8) == 0 {
                let (header, token) = (Header { kind: 7, words: [1, 2, sent.len() as u64] }, Token(sent.len() as u32));
                let (is_offer, len) = if rng.bool() { (true, 1 + length(rng, 20)) } else { (false, length(rng, 18)) };
                let data = buffer(rng, len);
                sent.push(data.to_vec());
                if is_offer { out.offer(header, data, token) } else { out.push(Head::Frame(header), data, Some(token)) }
            }
            if let Some((id, offset, len)) = answers.pop_front_if(|_| rng.bool()) {
                out.answer(id, offset, len).unwrap();
            }
            out.write(&mut pipe, &mut stage, |token| left.push(token.0)).unwrap();
            match incoming.next().unwrap() {
                None => {
                    incoming.read(&mut pipe, &mut stages).unwrap();
                    incoming.release(&mut stages);
                }
                Some(Arrival::Frame(Header { kind, words }, payload)) => {
                    assert!((kind, words) == (7, [1, 2, targets.len() as u64]) && payload == sent[targets.len()]);
                    targets.push(Buffer::empty());
                    ended += 1;
                }
                Some(Arrival::Offer(header, id, len)) => {
                    assert_eq!((header.words[2], len), (targets.len() as u64, sent[targets.len()].len()));
                    let room = if rng.u8(..4) == 0 { rng.usize(1..=len) } else { len };
                    waiting.push((id, targets.len()));
                    targets.push(buffer(rng, room));
                }
                Some(Arrival::Landed(Token(index))) => {
                    let target = &targets[index as usize];
                    assert!(target.to_vec() == sent[index as usize][..target.len()]);
                    ended += 1;
                }
                Some(other) => panic!("{other:?}"),
            }
            if let Some((id, index)) = waiting.pop_if(|_| rng.bool()) {
                let offset = incoming.fetch(id, targets[index].clone(), Token(index as u32)).unwrap();
                answers.push_back((id, offset, targets[index].len() - offset));
                previewed += usize::from(offset > 0);
            }
            dropped += usize::from(incoming.has_preview());
        }
        left.sort();
        assert_eq!((left, out.count()), ((0..MESSAGES as u32).collect(), incoming.count()));
    });
    fuzz::assert_reached(previewed > 0 && dropped > 0, "both used and dropped a preview");
}

#[test]
fn fuzz_records_from_a_peer() {
    let (mut landed, mut answered, mut refused) = (0, 0, 0);
    fuzz::run(400, |rng| {
        let mut bytes = Vec::new();
        for _ in 0..rng.u8(..12) {
            let (id, header) = (fuzz::word(rng, 2), Header { kind: rng.u8(..), words: [rng.u64(..); 3] });
            let [offset, len, body] = [4, 4096, 4096].map(|usual| fuzz::word(rng, usual) as usize);
            let (head, body) = match rng.u8(..4) {
                0 => (Head::Frame(header), body),
                1 => (Head::Offer { header, id, len }, body / 8),
                2 => (Head::Fetch { id, offset, len }, 0),
                _ => (Head::Data { id }, if rng.bool() { 2048 } else { body }),
            };
            bytes.extend(head.encode(body as u32 as usize).bytes());
            bytes.resize(bytes.len() + body % 8192, 0xff);
        }
        if rng.bool() {
            fuzz::damage(rng, &mut bytes, &["\x01", "\x02", "\x03", "\x04", "\0\0\0\0"]);
        }
        let (mut out, mut incoming, mut stages) = (Outgoing::default(), Incoming::default(), Stages::default());
        let (mut pipe, targets) = (Pipe(bytes.into(), rng.fork()), [2048, 4096, 100].map(Guarded::new));
        for (id, target) in (0..).zip(&targets[..2]) {
            out.offer(Header { kind: 0, words: [0; 3] }, Buffer::from_vec(vec![0; 4096]), Token(0));
            incoming.fetch(id, target.inside(), Token(1)).unwrap();
        }
        let mut serve = || -> io::Result<()> {
            loop {
                match incoming.next()? {
                    None if pipe.0.is_empty() => return Ok(()),
                    None => _ = incoming.read(&mut pipe, &mut stages)?,
                    Some(Arrival::Frame(..)) => {}
                    Some(Arrival::Offer(_, id, _)) => _ = incoming.fetch(id, targets[2].inside(), Token(2)),
                    Some(Arrival::Fetch { id, offset, len }) => out.answer(id, offset, len).map(|()| answered += 1)?,
                    Some(Arrival::Landed(_)) => landed += 1,
                }
                out.write(&mut io::sink(), &mut [0; 4096], drop)?;
            }
        };
        refused += usize::from(serve().inspect_err(|cause| assert_eq!(cause.kind(), ErrorKind::InvalidData)).is_err());
        assert!(targets.iter().all(Guarded::is_intact));
    });
    fuzz::assert_reached(landed > 0 && answered > 0 && refused > 0, "landed data, been answered, and been refused");
}

struct End {
    rank: u32,
    identity: Identity,
    cookie: Cookie,
    /// The key that it expects of the other end.
    trusted: Vec<u8>,
}

impl Local for End {
    fn me(&self) -> Process {
        JobId(0).process(self.rank)
    }

    fn identity(&self) -> &Identity {
        &self.identity
    }

    fn cookie(&self) -> &Cookie {
        &self.cookie
    }

    fn admit(&self, _: Link) -> Option<Vec<u8>> {
        Some(self.trusted.clone())
    }
}

/// A caller and a callee that know each other, until `spoil` has changed them. Returns those that end up connected.
fn shake_hands(ranks: [u32; 2], encrypt: bool, spoil: impl FnOnce(&mut [End; 2])) -> [Option<(Link, Stream)>; 2] {
    let mut ends =
        ranks.map(|rank| End { rank, identity: Identity::generate().unwrap(), cookie: [9; 16], trusted: vec![] });
    (0..2).for_each(|end| ends[end].trusted = ends[1 - end].identity.public_key().to_vec());
    spoil(&mut ends);
    let listener = socket::listen(([127, 0, 0, 1], 0).into()).unwrap();
    let (public_key, addresses) = (ends[0].trusted.clone(), vec![listener.local_addr().unwrap()]);
    let contact = Contact { cookie: ends[0].cookie, public_key, host_id: "a host".into(), addresses };
    let contact = Contact::decode(contact.encode().as_bytes()).unwrap();
    let link = Link { process: JobId(0).process(ranks[1]), port: 3 };
    let call = Handshake::call(Socket::connect(contact.addresses[0]).unwrap(), link, &contact, &ends[0]).unwrap();
    listener.set_nonblocking(false).unwrap();
    let mut shaking = [Some(call), Some(Handshake::answer(Socket::accept(&listener).unwrap()))];
    let mut connected = [None, None];
    for end in (0..2).cycle().take(10_000) {
        match shaking[end].as_mut().map(|handshake| handshake.advance(&ends[end])) {
            Some(Err(cause)) if cause.kind() == ErrorKind::WouldBlock => std::thread::sleep(PAUSE),
            Some(outcome) => {
                connected[end] = shaking[end].take().filter(|_| outcome.is_ok()).map(|it| it.finish(encrypt))
            }
            None => {}
        }
    }
    assert!(shaking.iter().all(Option::is_none));
    connected
}

const PAUSE: std::time::Duration = std::time::Duration::from_millis(1);

#[test]
fn two_processes_that_know_each_other_connect() {
    const TEXT: &[u8; 19] = b"a record's contents";
    for (ranks, encrypt) in [([1, 2], false), ([2, 1], false), ([1, 2], true), ([2, 1], true)] {
        let [(link, mut caller), (back, mut callee)] = shake_hands(ranks, encrypt, |_| ()).map(Option::unwrap);
        assert_eq!([back, link], ranks.map(|rank| Link { process: JobId(0).process(rank), port: 3 }));
        caller.write_all(TEXT).and_then(|()| caller.flush()).unwrap();
        rustix::io::ioctl_fionbio(&callee, false).unwrap();
        let (mut wire, mut read) = ([0; 100], [0; TEXT.len()]);
        rustix::net::recv(&callee, &mut wire, rustix::net::RecvFlags::PEEK).unwrap();
        callee.read_exact(&mut read).unwrap();
        assert_eq!((&read, wire.windows(TEXT.len()).any(|part| part == TEXT)), (TEXT, !encrypt));
    }
}

#[test]
fn neither_end_connects_if_one_has_another_key_or_cookie() {
    let spoilers: [fn(&mut [End; 2]); 3] = [
        |ends| ends[0].identity = Identity::generate().unwrap(),
        |ends| ends[1].identity = Identity::generate().unwrap(),
        |ends| ends[0].cookie[15] ^= 1,
    ];
    for (ranks, spoil) in [[1, 2], [2, 1]].into_iter().flat_map(|ranks| spoilers.map(|spoil| (ranks, spoil))) {
        assert!(shake_hands(ranks, false, spoil).iter().all(Option::is_none));
    }
}
