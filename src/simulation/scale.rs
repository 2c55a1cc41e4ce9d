//! What a large job costs each rank.

use super::job::{Rank, Setup};
use super::windows::add_one;
use crate::coll::{Collective, Kind, Operands};
use crate::datatype::{Buffer, Predefined};
use crate::op::Builtin;
use crate::p2p::Mode;
use crate::rma::{Hints, LockKind, Shape, Window};

/// Exchanges halos around a ring, reduces on a duplicate, and updates the next rank's window.
fn typical_program(rank: &Rank) {
    let (comm, word) = (rank.world.dup().unwrap(), |value: usize| Buffer::from_vec(value.to_ne_bytes().into()));
    let (me, size, receive) = (comm.rank(), comm.size(), word(0));
    let (next, previous) = ((me + 1) % size, (me + size - 1) % size);
    let sent = comm.channel.isend(&word(me), next, 0, Mode::Standard);
    comm.channel.irecv(receive.clone(), Some(previous), Some(0)).wait().and(sent.wait()).unwrap();
    assert_eq!(receive.to_vec(), previous.to_ne_bytes());

    let reducer = Builtin::Sum.on(Predefined::Uint64).unwrap();
    let data = Operands { send: word(me), receive: receive.clone(), reducer, builtin: Some(Builtin::Sum) };
    comm.team().run(Kind::Allreduce, &Collective::Reduce { data, root: None }).unwrap();
    assert_eq!(receive.to_vec(), (size * (size - 1) / 2).to_ne_bytes());

    let window = Window::allocate(&comm, Shape { size: 8, unit: 1 }, Hints::default()).unwrap();
    assert_eq!(add_one(&window, next, LockKind::Exclusive), 0);
    window.free().unwrap();
}

#[test]
fn a_thousand_ranks_keep_few_connections_and_little_memory() {
    for per_node in [1, 50] {
        let report = Setup { per_node, oversubscribed: true, ..Setup::random(1, 1000..=1000) }.run(typical_program);
        let most = |of: fn(&(_, usize)) -> usize| report.ranks.iter().map(of).max().unwrap();
        let (connections, messages) = (most(|(usage, _)| usage.connections.len()), most(|(usage, _)| usage.messages));
        assert!((2..=40).contains(&connections), "{connections} connections");
        assert!((5..=150).contains(&messages), "{messages} messages");
        assert!((50 << 10..1 << 20).contains(&most(|&(_, heap)| heap)), "{} bytes", most(|&(_, heap)| heap));
    }
}
