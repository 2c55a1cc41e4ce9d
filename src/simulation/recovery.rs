//! Ranks die at random moments while the others compute, revoke, agree and shrink. The survivors always agree.

use std::sync::Arc;

use super::job::{Rank, Setup};
use super::{explore_with, length, noise};
use crate::base::error::{Class, Result};
use crate::comm::Comm;
use crate::datatype::Buffer;
use crate::op::Builtin;
use crate::p2p::Mode;
use crate::recovery;
use crate::worker::block_on;

/// One step of a computation, whose results are right unless it fails.
fn compute(comm: &Comm, len: usize, is_wild: bool) -> Result<()> {
    let (me, size) = (comm.rank(), comm.size());
    let (next, previous, room) = ((me + 1) % size, (me + size - 1) % size, Buffer::from_vec(vec![0; len]));
    let sent = comm.channel.isend(&Buffer::from_vec(noise(me, len)), next, 0, Mode::Standard);
    let received = comm.channel.irecv(room.clone(), (!is_wild).then_some(previous), Some(0)).wait();
    if received.is_err() {
        recovery::revoke(comm.health());
    }
    sent.wait().and(received)?;
    assert!(room.to_vec() == noise(previous, len));
    assert_eq!(comm.team().allreduce(Builtin::Sum, [me as u64])?, [(size * (size - 1) / 2) as u64]);
    Ok(())
}

fn survive(rank: &Rank) {
    let mut rng = rank.common_rng();
    let victims = Vec::from_iter((0..rng.usize(1..4)).map(|_| (rng.usize(..rank.world.size()), rng.u32(..60))));
    let spared = rng.usize(..rank.world.size());
    let mut comm = Arc::new(block_on(Arc::new(rank.world.dup().unwrap()).shrink()).unwrap().unwrap());
    rank.world.team().barrier().unwrap_or(());
    for (victim, turns) in victims.into_iter().filter(|&(victim, _)| victim != spared) {
        (victim == rank.world.rank()).then(|| rank.die_after(turns));
    }
    for step in 0..6 {
        rank.dawdle();
        let (len, is_wild, revokes) = (length(&mut rng) % 40_000, rng.bool(), rng.u8(..4) == 0);
        let computed = compute(&comm, len, is_wild);
        if let Err(error) = &computed {
            assert!(matches!(error.class(), Class::ProcFailed | Class::Revoked), "{error}");
        }
        if computed.is_err() || (revokes && comm.rank() == 0) {
            recovery::revoke(comm.health());
        }
        let own = !(2 << rank.world.rank()) & (u32::MAX - u32::from(computed.is_err() || revokes));
        let (flags, health) = block_on(comm.agree(own)).unwrap();
        assert_eq!(flags & own, flags);
        let mut outcome = vec![flags.into(), health.is_ok().into()];
        if flags & 1 == 0 || health.is_err() {
            comm = Arc::new(block_on(comm.shrink()).unwrap().unwrap());
            outcome
                .extend(comm.peers().iter().map(|process| process.to_bits()).chain([comm.channel.context().to_bits()]));
        }
        rank.record(step, outcome);
    }
}

#[test]
fn survivors_agree_whenever_ranks_die() {
    explore_with(40, tolerant, survive);
}

fn tolerant(seed: u64) -> Setup {
    Setup { tolerates_failures: true, ..Setup::random(seed, 2..=9) }
}

/// In the first two a root acts on a decision that dies with it. In the others a dead rank's answer comes after the network
/// has ended the send.
#[test]
fn rare_deaths_are_survived() {
    for seed in [379, 766, 47_691, 91_494] {
        tolerant(seed).run(survive);
    }
}

fn revoke_what_waits(rank: &Rank) {
    let (comm, len) = (rank.world.dup().unwrap(), 1 + length(&mut rank.common_rng()));
    let (next, other) = ((comm.rank() + 1) % comm.size(), rank.world.dup().unwrap());
    let waiting = [
        comm.channel.irecv(Buffer::empty(), None, Some(1)),
        comm.channel.isend(&Buffer::from_vec(noise(0, len)), next, 2, Mode::Synchronous),
    ];
    rank.dawdle();
    if comm.rank() == 0 {
        recovery::revoke(comm.health());
    }
    assert_eq!(comm.team().barrier().unwrap_err().class(), Class::Revoked);
    waiting.into_iter().for_each(|request| assert_eq!(request.wait().unwrap_err().class(), Class::Revoked));
    assert_eq!(
        comm.channel.isend(&Buffer::empty(), next, 0, Mode::Standard).wait().unwrap_err().class(),
        Class::Revoked
    );
    assert!(comm.team().barrier().is_err() && comm.channel.probe(None, None, true).is_err());
    compute(&other, len, false).unwrap();
}

#[test]
fn a_revocation_ends_what_waits_in_its_communicator_and_in_no_other() {
    explore_with(30, |seed| Setup::random(seed, 2..=9), revoke_what_waits);
}
