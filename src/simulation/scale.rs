//! What a large job costs each rank.

use super::job::{Rank, Setup};
use super::windows::{add_one, add_one_under_all_locks};
use crate::coll::{Collective, Kind, Operands};
use crate::comm::{Comm, Criterion};
use crate::datatype::{Buffer, Predefined};
use crate::op::Builtin;
use crate::p2p::Mode;
use crate::rma::{Hints, LockKind, Shape, Window};

fn word(value: usize) -> Buffer {
    Buffer::from_vec(value.to_ne_bytes().into())
}

fn sum_ranks(comm: &Comm) {
    let (reducer, receive) = (Builtin::Sum.on(Predefined::Uint64).unwrap(), word(0));
    let data = Operands { send: word(comm.rank()), receive: receive.clone(), reducer, builtin: Some(Builtin::Sum) };
    comm.team().run(Kind::Allreduce, &Collective::Reduce { data, root: None }).unwrap();
    assert_eq!(receive.to_vec(), (comm.size() * (comm.size() - 1) / 2).to_ne_bytes());
}

/// Splits the job in two and by node, exchanges halos on a grid, reduces, and updates the next rank's window.
fn typical_program(rank: &Rank) {
    let comm = rank.world.dup().unwrap();
    let (me, size) = (comm.rank(), comm.size());
    let half = comm.split(Some(u64::from(me < size / 2)), -(me as i32)).unwrap().unwrap();
    assert_eq!(half.rank(), size / 2 - 1 - me % (size / 2));
    let node = comm.split_by(Some(Criterion::SharedMemory), 0, None).unwrap().unwrap();

    for distance in [1, size - 1, size.isqrt(), size - size.isqrt()] {
        let (to, from, receive) = ((me + distance) % size, (me + size - distance) % size, word(0));
        let sent = comm.channel.isend(&word(me), to, 0, Mode::Standard);
        comm.channel.irecv(receive.clone(), Some(from), Some(0)).wait().and(sent.wait()).unwrap();
        assert_eq!(receive.to_vec(), from.to_ne_bytes());
    }
    [&comm, &half, &node].into_iter().for_each(sum_ranks);

    let window = Window::allocate(&comm, Shape { size: 8, unit: 1 }, Hints::default()).unwrap();
    assert_eq!(add_one(&window, (me + 1) % size, LockKind::Exclusive), 0);
    comm.team().barrier().unwrap();
    add_one_under_all_locks(&window, [(me + 2) % size, (me + 1) % size]);
    comm.team().barrier().unwrap();
    assert_eq!(add_one(&window, me, LockKind::Shared), 2);
    window.free().unwrap();
}

/// Checks the most connections and messages of any rank, and gives the most bytes that any has had allocated.
fn run(ranks: usize, per_node: usize) -> usize {
    let report = Setup { per_node, oversubscribed: true, ..Setup::random(1, ranks..=ranks) }.run(typical_program);
    let most = |of: fn(&(_, usize)) -> usize| report.ranks.iter().map(of).max().unwrap();
    let (connections, messages) = (most(|(usage, _)| usage.connections.len()), most(|(usage, _)| usage.messages));
    let (heap, rounds) = (most(|&(_, heap)| heap), ranks.next_power_of_two().ilog2() as usize);
    println!("{ranks} ranks, {per_node} on a node: {connections} connections, {messages} messages, {heap} bytes");
    assert!((2..=6 * rounds).contains(&connections), "{connections} connections");
    assert!((5..=25 * rounds).contains(&messages), "{messages} messages");
    heap
}

/// Both sizes are beyond that up to which a split gathers.
fn check_growth(ranks: usize, per_node: usize) {
    const SMALL: usize = 300;
    let (small, large) = (run(SMALL, per_node), run(ranks, per_node));
    assert!(large < 2 << 20 && large.saturating_sub(small) < 32 * (ranks - SMALL), "{small} and {large} bytes");
}

#[test]
fn a_few_hundred_ranks_keep_few_connections_and_little_memory() {
    assert!([1, 50].into_iter().all(|per_node| (50 << 10..2 << 20).contains(&run(400, per_node))));
}

#[test]
#[ignore = "it takes minutes: make test-scale"]
fn ten_thousand_ranks_on_nodes_of_one() {
    check_growth(10_000, 1);
}

#[test]
#[ignore = "it takes minutes: make test-scale"]
fn ten_thousand_ranks_on_nodes_of_a_hundred() {
    check_growth(10_000, 100);
}
