//! A rank dies. What depends on it ends with an error, and all else goes on.

use super::job::Rank;
use super::{explore, length, noise};
use crate::base::error::{Class, Result};
use crate::coll::{Blocks, Collective, Kind};
use crate::datatype::Buffer;
use crate::p2p::Mode;

fn assert_names_the_dead<T>(result: Result<T>) {
    let error = result.err().expect("the call fails");
    assert!(error.class() == Class::ProcFailed && error.message().starts_with("rank 0 has "), "{error}");
}

fn outlive_rank_zero(rank: &Rank) {
    let (mut rng, world, channel) = (rank.common_rng(), &rank.world, &rank.world.channel);
    let (me, size, len) = (world.rank(), world.size(), 1 + length(&mut rng));
    let survivors = world.split((me > 0).then_some(0), 0).unwrap();
    world.team().barrier().unwrap();
    let Some(survivors) = survivors else {
        // Nothing that it has sent is to be lost, or others would wait for a rank that is alive.
        world.team().barrier().unwrap();
        (1..size).for_each(|_| _ = channel.irecv(Buffer::empty(), None, Some(1)).wait());
        rank.die()
    };
    world.team().barrier().unwrap();
    let room = Buffer::from_vec(vec![0; len]);
    let doomed = [
        channel.irecv(room.clone(), Some(0), Some(0)),
        channel.isend(&Buffer::from_vec(noise(0, len)), 0, 0, Mode::Synchronous),
    ];
    let _may_end_either_way = channel.isend(&Buffer::empty(), 0, 1, Mode::Standard).wait();
    doomed.into_iter().for_each(|request| assert_names_the_dead(request.wait()));
    assert_names_the_dead(channel.probe(Some(0), None, true));

    let whole = Buffer::from_vec(vec![0; size * len]);
    let [send, receive] = [Buffer::from_vec(vec![1; size * len]), whole.clone()]
        .map(|whole| Blocks::Listed(Vec::from_iter((0..size).map(|rank| whole.slice(rank * len, len)))));
    let alltoall = world.team().run(Kind::Alltoallv, &Collective::Alltoall { send: Some(send), receive });
    assert_names_the_dead(alltoall);
    whole.write(0, &vec![7; whole.len()]);
    assert_eq!(survivors.team().allgather(&[me as u8]).unwrap(), Vec::from_iter(1..size as u8));
    assert!(whole.to_vec() == vec![7; whole.len()], "a collective has written to its buffer after it failed");
}

#[test]
fn calls_that_need_a_dead_rank_fail_and_others_go_on() {
    explore(30, 2..=5, outlive_rank_zero);
}
