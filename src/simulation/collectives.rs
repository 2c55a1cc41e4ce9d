//! Random programs of collectives, on communicators that they make as they go.

use fastrand::Rng;

use super::job::Rank;
use super::{explore, length, noise};
use crate::coll::{Blocks, Collective, Kind, Operands};
use crate::comm::Comm;
use crate::datatype::{Buffer, Predefined};
use crate::op::Builtin;

/// A call, where it leaves its result, and what that must be.
type Call = (Kind, Collective, Buffer, Vec<u8>);

fn exclusive_or(keys: impl Iterator<Item = usize>, len: usize) -> Vec<u8> {
    keys.fold(vec![0; len], |sum, key| sum.iter().zip(noise(key, len)).map(|(a, b)| a ^ b).collect())
}

/// Every rank's data depends on its rank in the world, so a result also shows who the communicator's members are.
fn random_call(rng: &mut Rng, comm: &Comm, members: &[usize]) -> Call {
    let (me, size, salt) = (comm.rank(), comm.size(), rng.usize(..1 << 20) << 12);
    let (len, root, key) = (length(rng) / 2, rng.usize(..size), |rank: usize| salt + members[rank]);
    let (send, one, all) =
        (Buffer::from_vec(noise(key(me), len)), Buffer::from_vec(vec![0; len]), Buffer::from_vec(vec![0; size * len]));
    let even = |whole: &Buffer| Blocks::Even { whole: whole.clone(), each: len };
    let reducer = Builtin::Bxor.on(Predefined::Byte).unwrap();
    let data = Operands { send: send.clone(), receive: one.clone(), reducer, builtin: Some(Builtin::Bxor) };
    let blocks = |key: &dyn Fn(usize) -> usize| Vec::from_iter((0..size).map(|rank| noise(key(rank), len))).concat();
    match rng.u8(..6) {
        0 => {
            let data = if me == root { send } else { one };
            (Kind::Bcast, Collective::Bcast { data: data.clone(), root }, data, noise(key(root), len))
        }
        1 => (Kind::Allreduce, Collective::Reduce { data, root: None }, one, exclusive_or((0..size).map(key), len)),
        2 => (Kind::Scan, Collective::Scan { data, inclusive: true }, one, exclusive_or((0..=me).map(key), len)),
        3 => (Kind::Allgather, Collective::Allgather { send, receive: even(&all) }, all, blocks(&key)),
        4 => {
            let expected = if me == root { blocks(&key) } else { vec![0; size * len] };
            (Kind::Gather, Collective::Gather { send, receive: even(&all), root }, all, expected)
        }
        _ => {
            let send = Some(even(&Buffer::from_vec(blocks(&|to| key(me) + 64 * to))));
            (
                Kind::Alltoall,
                Collective::Alltoall { send, receive: even(&all) },
                all,
                blocks(&|from| key(from) + 64 * me),
            )
        }
    }
}

fn run_calls(rank: &Rank, rng: &mut Rng, comm: &Comm, members: &[usize]) {
    let mut started = Vec::new();
    for _ in 0..rng.usize(..8) {
        let (kind, collective, result, expected) = random_call(rng, comm, members);
        rank.dawdle();
        if rng.bool() {
            comm.team().run(kind, &collective).unwrap();
            assert!(result.to_vec() == expected, "{kind:?} on {members:?}");
        } else {
            started.push((kind, comm.team().start(kind, collective), result, expected));
        }
    }
    for (kind, request, result, expected) in started.into_iter().rev() {
        request.wait().unwrap();
        assert!(result.to_vec() == expected, "nonblocking {kind:?} on {members:?}");
    }
}

/// Runs calls on `comm`, and beside them on a duplicate and on the parts of a split, down to `depth`.
fn descend(rank: &Rank, rng: &mut Rng, comm: &Comm, members: &[usize], depth: usize) {
    assert_eq!((comm.size(), members[comm.rank()]), (members.len(), rank.world.rank()));
    let (duplicate, made) = comm.idup(None);
    run_calls(rank, rng, comm, members);
    if depth > 0 {
        let choices = Vec::from_iter(members.iter().map(|&member| (rng.u64(..2), rng.i32(-2..2), member)));
        let (color, key, _) = choices[comm.rank()];
        let mut mates = Vec::from_iter(choices.into_iter().filter(|choice| choice.0 == color));
        mates.sort_by_key(|&(_, key, _)| key);
        let part = if rng.bool() { comm.split(Some(color), key) } else { comm.split_by_sorting(Some(color), key) };
        let (part, mates) = (part.unwrap().unwrap(), Vec::from_iter(mates.iter().map(|it| it.2)));
        descend(rank, &mut Rng::with_seed(rng.u64(..) ^ color), &part, &mates, depth - 1);
    }
    made.wait().unwrap();
    run_calls(rank, rng, &duplicate, members);
}

#[test]
fn collectives_give_their_results_on_new_communicators() {
    explore(24, 2..=9, |rank| {
        descend(rank, &mut rank.common_rng(), &rank.world, &Vec::from_iter(0..rank.world.size()), 2)
    });
}

#[test]
fn collectives_give_their_results_among_many_ranks() {
    explore(4, 33..=40, |rank| {
        descend(rank, &mut rank.common_rng(), &rank.world, &Vec::from_iter(0..rank.world.size()), 1)
    });
}
