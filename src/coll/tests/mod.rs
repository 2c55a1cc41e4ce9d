//! Every algorithm against a naive result, on simulated ranks.

mod topology;

use std::rc::Rc;
use std::sync::{Arc, LazyLock};

use super::mock::{Cost, Simulated, World};
use super::sequence::{Scope, Sequence};
use super::signature::mix;
use super::{Blocks, Collective, Kind, Operands, Shares};
use crate::base::error::{Class, Error};
use crate::datatype::{Buffer, Constructor, Datatype, Predefined};
use crate::op::Op;

const KINDS: [Kind; 16] = {
    use Kind::*;
    [
        Barrier,
        Bcast,
        Gather,
        Gatherv,
        Scatter,
        Scatterv,
        Allgather,
        Allgatherv,
        Alltoall,
        Alltoallv,
        Reduce,
        Allreduce,
        ReduceScatter,
        ReduceScatterBlock,
        Scan,
        Exscan,
    ]
};

/// `len` random bytes that depend on `key`.
fn noise(key: usize, len: usize) -> &'static [u8] {
    static POOL: LazyLock<Vec<u8>> = LazyLock::new(|| {
        let mut pool = vec![0; 4 << 20];
        for (index, word) in pool.as_chunks_mut().0.iter_mut().enumerate() {
            *word = mix(mix(index as u64, 1), 2).to_ne_bytes();
        }
        pool
    });
    &POOL[(mix(0, key as u64) >> 44) as usize..][..len]
}

/// Neither commutative nor associative, so a result shows the order and the tree. It changes one word of each element.
fn scramble(left: &[u8], right: &mut [u8], unit: usize) {
    let word = |bytes: &[u8]| u64::from_ne_bytes(*bytes.first_chunk().unwrap());
    for (left, right) in left.chunks(unit).zip(right.chunks_mut(unit)) {
        let scrambled = mix(mix(1, word(left)), word(right));
        right[..8].copy_from_slice(&scrambled.to_ne_bytes());
    }
}

/// One collective call of all ranks.
#[derive(Clone, Copy, Debug)]
struct Case {
    kind: Kind,
    /// The bytes of a block, or of an operand.
    len: usize,
    root: usize,
    in_place: bool,
    commutative: bool,
}

/// One rank's call, where it leaves its result, and what that must be.
type Part = (Collective, Buffer, Vec<u8>);

impl Case {
    fn new(kind: Kind, len: usize) -> Case {
        Case { kind, len, root: 0, in_place: false, commutative: true }
    }

    /// Long operands have long elements, which makes them quick to combine.
    fn unit(self) -> usize {
        [1024, 64, 8].into_iter().find(|unit| self.len >= 8 * unit && self.len.is_multiple_of(*unit)).unwrap_or(8)
    }

    fn block_len(self, key: usize) -> usize {
        let listed = [Kind::Gatherv, Kind::Scatterv, Kind::Allgatherv, Kind::Alltoallv, Kind::ReduceScatter];
        if listed.contains(&self.kind) { self.len * ((key + 1) % 3) } else { self.len }
    }

    fn join(self, left: &[u8], right: &[u8]) -> Vec<u8> {
        let mut result = right.to_vec();
        scramble(left, &mut result, self.unit());
        result
    }

    /// The first values form pairs until a power of two are left, and then all do until one is.
    fn fold(self, mut values: Vec<Vec<u8>>) -> Vec<u8> {
        let mut pairs = values.len() - (1 << values.len().ilog2());
        while values.len() > 1 {
            let single = values.split_off(2 * pairs);
            values = values.chunks(2).map(|pair| self.join(&pair[0], &pair[1])).chain(single).collect();
            pairs = values.len() / 2;
        }
        values.remove(0)
    }

    fn reduced(self, nodes: &[u32], len: usize) -> Vec<u8> {
        let mut by_node: Vec<Vec<usize>> = Vec::new();
        for rank in 0..nodes.len() {
            match by_node.iter_mut().find(|ranks| nodes[ranks[0]] == nodes[rank]) {
                Some(ranks) => ranks.push(rank),
                None => by_node.push(vec![rank]),
            }
        }
        if !self.commutative && !by_node.concat().is_sorted() {
            by_node = vec![(0..nodes.len()).collect()];
        }
        let within = |ranks: &Vec<usize>| self.fold(ranks.iter().map(|&rank| noise(rank, len).to_vec()).collect());
        self.fold(by_node.iter().map(within).collect())
    }

    /// The inclusive scan of `values`, as ranks that are not aware of nodes make it.
    fn scan(self, mut values: Vec<Vec<u8>>) -> Vec<Vec<u8>> {
        let size = values.len();
        if size <= super::plan::SCANNED_IN_ORDER {
            (1..size).for_each(|rank| values[rank] = self.join(&values[rank - 1], &values[rank]));
            return values;
        }
        for distance in (0..).map(|round| 1 << round).take_while(|&distance| distance < size) {
            (distance..size).rev().for_each(|rank| values[rank] = self.join(&values[rank - distance], &values[rank]));
        }
        values
    }

    /// Each rank's result. That of the first rank of an exclusive scan is empty.
    fn scanned(self, nodes: &[u32], inclusive: bool) -> Vec<Vec<u8>> {
        let shifted = |values: &[Vec<u8>]| [&[vec![]], &values[..values.len() - 1]].concat();
        let join = |left: &[u8], right: &[u8]| match left.is_empty() || right.is_empty() {
            true => [left, right].concat(),
            false => self.join(left, right),
        };
        let mut values = (0..nodes.len()).map(|rank| noise(rank, self.len).to_vec());
        let mut sizes = Vec::from_iter(nodes.chunk_by(u32::eq).map(<[u32]>::len));
        let in_rank_order = sizes.len() == std::collections::BTreeSet::from_iter(nodes).len();
        if nodes.len() <= super::plan::SCANNED_IN_ORDER || sizes.len() == nodes.len() || !in_rank_order {
            sizes = vec![nodes.len()];
        }
        let within = |size| {
            let values = Vec::from_iter(values.by_ref().take(size));
            let (last, scan) = (values[size - 1].clone(), self.scan(values));
            let results = if inclusive { scan } else { shifted(&scan) };
            (join(&results[size - 1], if inclusive { &[] } else { &last }), results)
        };
        let (totals, results): (Vec<_>, Vec<_>) = sizes.into_iter().map(within).unzip();
        let nodes = shifted(&self.scan(totals)).into_iter().zip(results);
        nodes.flat_map(|(before, results)| results.into_iter().map(move |local| join(&before, &local))).collect()
    }

    #[allow(unsafe_code)]
    fn operands(self, rank: usize, len: usize, received: usize) -> Operands {
        let unit = self.unit();
        let function = move |left: *mut u8, right: *mut u8, count: usize, _: &Arc<Datatype>| {
            let len = count * unit;
            // SAFETY: an operator is given two separate arrays of `count` elements.
            unsafe {
                scramble(std::slice::from_raw_parts(left, len), std::slice::from_raw_parts_mut(right, len), unit)
            };
            Ok(())
        };
        let bytes = vec![Predefined::Byte.datatype().clone()];
        let datatype = Datatype::new(Constructor::Contiguous { count: unit }, bytes, false).unwrap();
        datatype.commit();
        let op = Op::user(function, self.commutative);
        let send = Buffer::from_vec(noise(rank, len).to_vec());
        let receive = if self.in_place { send.slice(0, received) } else { Buffer::from_vec(vec![0; received]) };
        Operands { send, receive, reducer: op.on(&datatype).unwrap(), builtin: None }
    }

    /// The blocks in `bytes`, whose lengths have these keys.
    fn blocks(self, bytes: Vec<u8>, keys: std::ops::Range<usize>) -> (Buffer, Blocks) {
        let whole = Buffer::from_vec(bytes);
        let blocks = match self.kind {
            Kind::Gather | Kind::Scatter | Kind::Allgather | Kind::Alltoall => {
                Blocks::Even { whole: whole.clone(), each: self.len }
            }
            _ => Blocks::cut(&whole, &Shares::from_lengths(keys.clone().map(|key| self.block_len(key))), keys.len()),
        };
        (whole, blocks)
    }

    fn parts(self, nodes: &[u32]) -> Vec<Part> {
        let Case { kind, len, root, in_place, .. } = self;
        let size = nodes.len();
        let shares = Shares::from_lengths((0..size).map(|rank| self.block_len(rank)));
        let total = shares.span(0..size).len();
        let whole = match kind {
            Kind::Reduce | Kind::Allreduce => self.reduced(nodes, len),
            Kind::ReduceScatter | Kind::ReduceScatterBlock => self.reduced(nodes, total),
            Kind::Scan | Kind::Exscan => self.scanned(nodes, kind == Kind::Scan).concat(),
            Kind::Bcast => noise(root, len).to_vec(),
            _ => noise(root, total).to_vec(),
        };
        let zeroes = |len| Buffer::from_vec(vec![0; len]);
        let reduction = |data: Operands, expected: &[u8], call: &dyn Fn(Operands) -> Collective| {
            (call(data.clone()), data.receive.clone(), expected[..data.receive.len()].to_vec())
        };
        let part = |rank: usize| {
            let own = || whole[shares.of(rank)].to_vec();
            let unused = || Blocks::unused(matches!(kind, Kind::Gather | Kind::Scatter).then_some(len));
            match kind {
                Kind::Bcast => {
                    let data = if rank == root { Buffer::from_vec(whole.clone()) } else { zeroes(len) };
                    (Collective::Bcast { data: data.clone(), root }, data, whole.clone())
                }
                Kind::Gather | Kind::Gatherv if rank != root => {
                    (Collective::Gather { send: Buffer::from_vec(own()), receive: unused(), root }, zeroes(0), vec![])
                }
                Kind::Gather | Kind::Gatherv | Kind::Allgather | Kind::Allgatherv => {
                    let ((result, receive), mut send) = (self.blocks(vec![0; total], 0..size), Buffer::from_vec(own()));
                    let everywhere = matches!(kind, Kind::Allgather | Kind::Allgatherv);
                    if in_place {
                        receive.of(rank).copy_from(&send);
                        send = if everywhere { receive.of(rank) } else { Buffer::empty() };
                    }
                    let call = if everywhere {
                        Collective::Allgather { send, receive }
                    } else {
                        Collective::Gather { send, receive, root }
                    };
                    (call, result, whole.clone())
                }
                Kind::Scatter | Kind::Scatterv => {
                    let send = if rank == root { self.blocks(whole.clone(), 0..size).1 } else { unused() };
                    let expected = if in_place && rank == root { vec![] } else { own() };
                    let receive = zeroes(expected.len());
                    (Collective::Scatter { send, receive: receive.clone(), root }, receive, expected)
                }
                Kind::Alltoall | Kind::Alltoallv => {
                    let block = |from: usize, to: usize| noise(from * size + to, self.block_len(from + to));
                    let sent = (0..size).map(|to| block(rank, to)).collect::<Vec<_>>().concat();
                    let expected = (0..size).map(|from| block(from, rank)).collect::<Vec<_>>().concat();
                    let (result, receive) = self.blocks(sent.clone(), rank..rank + size);
                    let send = (!in_place).then(|| self.blocks(sent, rank..rank + size).1);
                    (Collective::Alltoall { send, receive }, result, expected)
                }
                Kind::Reduce | Kind::Allreduce => {
                    let root = (kind == Kind::Reduce).then_some(root);
                    let data = self.operands(rank, len, if root.is_none_or(|root| root == rank) { len } else { 0 });
                    reduction(data, &whole, &|data| Collective::Reduce { data, root })
                }
                Kind::ReduceScatter | Kind::ReduceScatterBlock => {
                    let shares =
                        if kind == Kind::ReduceScatter { shares.clone() } else { Shares::Even { each: len, total } };
                    let data = self.operands(rank, total, self.block_len(rank));
                    reduction(data, &own(), &|data| Collective::ReduceScatter {
                        data,
                        shares: shares.clone(),
                        in_place,
                    })
                }
                Kind::Scan | Kind::Exscan => {
                    let inclusive = kind == Kind::Scan;
                    let last = rank.checked_sub(usize::from(!inclusive));
                    let data = self.operands(rank, len, last.map_or(0, |_| len));
                    reduction(data, &whole[last.unwrap_or(0) * len..], &|data| Collective::Scan { data, inclusive })
                }
                _ => (Collective::Barrier, zeroes(0), vec![]),
            }
        };
        (0..size).map(part).collect()
    }
}

struct Job {
    nodes: Vec<u32>,
    world: Rc<World>,
    ranks: Vec<Sequence<Simulated>>,
}

impl Job {
    fn new(size: usize, node_of: impl Fn(usize) -> usize, memory: impl Fn(usize) -> bool) -> Job {
        let nodes: Vec<u32> = (0..size).map(|rank| node_of(rank) as u32).collect();
        let world = World::new(nodes.clone(), memory, size as u64);
        Job { nodes, ranks: world.sequences(), world }
    }

    /// Runs the cases, all at once if `nonblocking`, and checks their results.
    fn check(&self, cases: &[Case], nonblocking: bool) -> Cost {
        let parts: Vec<_> = cases.iter().map(|case| case.parts(&self.nodes)).collect();
        let calls = cases.iter().zip(&parts).flat_map(|(case, parts)| {
            self.ranks.iter().zip(parts).map(|(rank, (collective, ..))| {
                rank.perform(rank.invoke(case.kind, nonblocking, Scope::BothGroups, collective), collective)
            })
        });
        let outcomes = self.world.run(calls);
        assert!(
            outcomes.iter().all(|outcome| matches!(outcome, Some(Ok(())))),
            "{cases:?} on {:?}: {outcomes:?}",
            self.nodes
        );
        for (case, parts) in cases.iter().zip(&parts) {
            let wrong = parts.iter().position(|(_, result, expected)| result.to_vec() != *expected);
            assert_eq!(wrong, None, "{case:?} on {:?}", self.nodes);
        }
        self.world.take_cost()
    }

    /// Every kind of call with each of the `lengths`, while the root and the flags vary.
    fn cases(&self, lengths: &[usize]) -> Vec<Case> {
        let size = self.nodes.len();
        let case = |(index, (&len, kind)): (usize, (&usize, Kind))| {
            let choice = (mix(size as u64, index as u64) >> 32) as usize;
            let whole = matches!(kind, Kind::Bcast | Kind::Reduce | Kind::Allreduce | Kind::Scan | Kind::Exscan);
            let len = if whole || len * size <= 256 << 10 { len } else { ((256 << 10) / size).next_multiple_of(1024) };
            Case { kind, len, root: (choice >> 2) % size, in_place: choice & 1 == 0, commutative: choice & 2 == 0 }
        };
        lengths.iter().flat_map(|len| KINDS.map(|kind| (len, kind))).enumerate().map(case).collect()
    }

    fn check_each(&self, lengths: &[usize]) {
        for case in self.cases(lengths) {
            self.check(&[case], false);
        }
    }

    /// Has rank 1 make the `odd` call and the others the `usual` one, then finalize. Gives their errors.
    fn errors_of(&self, usual: Case, odd: Case) -> Vec<Error> {
        let (usual_parts, odd_parts) = (usual.parts(&self.nodes), odd.parts(&self.nodes));
        let program = async |(index, rank): (usize, &Sequence<Simulated>)| {
            let call = if index == 1 { (odd.kind, &odd_parts[1].0) } else { (usual.kind, &usual_parts[index].0) };
            for (kind, collective) in [call, (Kind::Finalize, &Collective::Barrier)] {
                rank.perform(rank.invoke(kind, false, Scope::BothGroups, collective), collective).await?;
            }
            Ok(())
        };
        let outcomes = self.world.run(self.ranks.iter().enumerate().map(program));
        outcomes.into_iter().flatten().filter_map(Result::err).collect()
    }
}

/// Lengths on each side of every choice of algorithm. The longest matter more for few ranks.
fn lengths(size: usize) -> Vec<usize> {
    let longest = [2, 3, 5, 6].contains(&size).then_some(199 << 10);
    [0, 8, 328, 17 << 10].into_iter().chain(longest).collect()
}

#[test]
fn messages_give_the_naive_results() {
    (1..=17).for_each(|size| Job::new(size, |_| 0, |_| false).check_each(&lengths(size)));
}

#[test]
fn workspaces_give_the_naive_results() {
    for size in 1..=17 {
        let job = Job::new(size, |_| 0, |_| true);
        job.check_each(&lengths(size));
        assert_eq!(job.check(&[Case::new(Kind::Allreduce, 8)], false).rounds, 0);
    }
}

#[test]
fn several_nodes_give_the_naive_results() {
    for size in 3..=17 {
        Job::new(size, |rank| (rank + 1) / 3, |_| size % 2 == 0).check_each(&lengths(size)[1..]);
        Job::new(size, |rank| rank * rank % 7, |_| size % 2 == 1).check_each(&[8, 328]);
    }
}

#[test]
fn many_ranks_on_several_nodes_give_the_naive_results() {
    for (job, lengths) in [
        (Job::new(36, |rank| rank / 12, |_| true), &[8, 3000, 256 << 10][..]),
        (Job::new(38, |rank| rank * rank / 40 / 3, |_| false), &[328, 3000]),
        (Job::new(34, |rank| rank % 11, |_| true), &[8, 3000, 136 << 10]),
    ] {
        job.check_each(lengths);
        // Blocks of these lengths are bundled, or go directly, or both.
        for (kind, len) in [Kind::Gather, Kind::Gatherv, Kind::Scatter, Kind::Scatterv].map(|kind| (kind, 40 << 10)) {
            job.check(&[Case { root: 14, ..Case::new(kind, len) }], false);
        }
    }
}

#[test]
fn the_network_carries_a_message_for_each_node_and_not_each_rank() {
    let job = Job::new(64, |rank| rank / 16, |_| true);
    job.check(&[Case::new(Kind::Barrier, 0)], false);
    for (kind, len, messages) in [
        (Kind::Gather, 16 << 10, 6),
        (Kind::Gatherv, 8, 3),
        (Kind::Scatter, 16 << 10, 6),
        (Kind::Scatterv, 8, 6),
        (Kind::Scan, 8, 6),
        (Kind::Alltoall, 4096, 64 * 3),
    ] {
        assert_eq!(
            job.check(&[Case { root: 21, ..Case::new(kind, len) }], false).messages_between_nodes,
            messages,
            "{kind:?}"
        );
    }
    // Eight leaders on each node share the data, of which one alone would send one and a half times as much.
    assert_eq!(job.check(&[Case::new(Kind::Allreduce, 512 << 10)], false).bytes_sent, 96 << 10);
}

/// One rank's part in a call whose blocks have `room` bytes, of which rank `r` sends `sent(r)`.
fn roomy_part(
    kind: Kind,
    (rank, size, root): (usize, usize, usize),
    room: usize,
    sent: impl Fn(usize) -> usize,
) -> Part {
    let data = |from: usize, to: usize| noise(from * size + to, sent(from)).to_vec();
    let filled = |mut block: Vec<u8>| {
        block.resize(room, rank as u8);
        block
    };
    let blank = |blocks: usize| Buffer::from_vec(vec![rank as u8; blocks * room]);
    let even = |whole: &Buffer, each| Blocks::Even { whole: whole.clone(), each };
    let (own, all) = (Buffer::from_vec(data(rank, 0)), (0..size).flat_map(|from| filled(data(from, 0))).collect());
    let (one, many) = (blank(1), blank(size));
    match kind {
        Kind::Bcast if rank == root => (Collective::Bcast { data: own, root }, blank(0), vec![]),
        Kind::Bcast => (Collective::Bcast { data: one.clone(), root }, one, filled(data(root, 0))),
        Kind::Scatter => {
            let whole = Buffer::from_vec((0..size).map(|to| data(root, to)).collect::<Vec<_>>().concat());
            let send = if rank == root { even(&whole, sent(root)) } else { Blocks::unused(Some(room)) };
            (Collective::Scatter { send, receive: one.clone(), root }, one, filled(data(root, rank)))
        }
        Kind::Gather if rank != root => {
            (Collective::Gather { send: own, receive: Blocks::unused(Some(sent(rank))), root }, blank(0), vec![])
        }
        Kind::Gather => (Collective::Gather { send: own, receive: even(&many, room), root }, many, all),
        _ => (Collective::Allgather { send: own, receive: even(&many, room) }, many, all),
    }
}

#[test]
fn roomy_receives_get_only_what_is_sent() {
    let lengths =
        [(0, 8), (8, 40), (40, 3000), (8, 70 << 10), (3000, 17 << 10), (20 << 10, 70 << 10), (66 << 10, 67 << 10)];
    let jobs = [
        (2, 1, true),
        (3, 1, true),
        (6, 1, true),
        (6, 1, false),
        (5, 2, true),
        (7, 3, false),
        (17, 1, true),
        (33, 4, true),
    ];
    for (size, nodes, memory) in jobs {
        let job = Job::new(size, |rank| rank % nodes, |_| memory);
        for (index, (short, room)) in
            lengths.into_iter().enumerate().filter(|&(index, _)| size < 9 || [2, 4].contains(&index))
        {
            let root = index % size;
            // One rank fills its room, and the others do not.
            let sent = |rank: usize| if rank == (root + 1) % size { room } else { short };
            for kind in [Kind::Bcast, Kind::Scatter, Kind::Gather, Kind::Allgather] {
                let parts: Vec<_> = (0..size).map(|rank| roomy_part(kind, (rank, size, root), room, sent)).collect();
                let calls = job.ranks.iter().zip(&parts).map(|(rank, (collective, ..))| {
                    rank.perform(rank.invoke(kind, false, Scope::BothGroups, collective), collective)
                });
                let succeeded = job.world.run(calls).iter().all(|outcome| matches!(outcome, Some(Ok(()))));
                let right = parts.iter().all(|(_, result, expected)| result.to_vec() == *expected);
                assert!(succeeded && right, "{kind:?} of {short} in {room} on {:?}", job.nodes);
            }
        }
    }
}

#[test]
fn a_large_allgather_passes_through_the_leaders() {
    for (kind, memory) in [(Kind::Allgather, true), (Kind::Allgatherv, false)] {
        Job::new(5, |rank| rank % 2, |_| memory).check(&[Case::new(kind, 300 << 10)], false);
    }
}

#[test]
fn every_root_gets_the_same_bits() {
    for (nodes, memory) in [(1, false), (1, true), (3, true), (7, false)] {
        let job = Job::new(7, |rank| rank % nodes, |_| memory);
        for (root, len) in (0..7).flat_map(|root| [8, 24 << 10, 225 << 10].map(|len| (root, len))) {
            job.check(&[Case { root, ..Case::new(Kind::Reduce, len) }], false);
        }
    }
}

#[test]
fn many_calls_may_be_outstanding() {
    for (nodes, memory) in [(1, false), (1, true), (2, true), (5, true)] {
        let job = Job::new(5, |rank| rank % nodes, |_| memory);
        job.check(&job.cases(&[8, 48, 17 << 10, 0, 8, 8]), true);
    }
}

#[test]
fn one_rank_without_memory_leaves_all_to_messages() {
    for poor in 0..3 {
        let job = Job::new(3, |_| 0, |rank| rank != poor);
        job.check_each(&[8, 8, 8]);
        assert_ne!(job.check(&[Case::new(Kind::Barrier, 0)], false).rounds, 0);
    }
}

#[test]
fn a_workspace_outlasts_its_step_numbers() {
    let job = Job::new(2, |_| 0, |_| true);
    let data = [0, 1].map(|_| Buffer::from_vec(vec![0; 4]));
    let program = async |(rank, data): (&Sequence<Simulated>, &Buffer)| {
        let bcast = Collective::Bcast { data: data.clone(), root: 0 };
        for round in 0..66_000u32 {
            if super::point_to_point::PointToPoint::rank(&rank.local) == 0 {
                data.write(0, &round.to_ne_bytes());
            }
            rank.perform(rank.invoke(Kind::Bcast, false, Scope::BothGroups, &bcast), &bcast).await.unwrap();
            assert_eq!(data.to_vec(), round.to_ne_bytes());
        }
    };
    assert_eq!(job.world.run(job.ranks.iter().zip(&data).map(program)), [Some(()); 2]);
}

#[test]
fn a_thousand_ranks_take_logarithmic_rounds() {
    let job = Job::new(1000, |rank| rank, |_| false);
    for (kind, len, rounds) in [
        (Kind::Barrier, 0, 10),
        (Kind::Bcast, 8, 10),
        (Kind::Gather, 8, 10),
        (Kind::Scatter, 8, 11),
        (Kind::Gatherv, 8, 1),
        (Kind::Scatterv, 8, 1),
        (Kind::Allgather, 1, 10),
        (Kind::Reduce, 8, 10),
        (Kind::Allreduce, 8, 11),
        (Kind::Scan, 8, 10),
        (Kind::Exscan, 8, 11),
    ] {
        let cost = job.check(&[Case { root: 617, ..Case::new(kind, len) }], false);
        assert!((1..=rounds).contains(&cost.rounds), "{kind:?}: {cost:?}");
    }
}

#[test]
fn a_thousand_ranks_exchange_all_in_ten_rounds() {
    assert_eq!(Job::new(1000, |rank| rank, |_| false).check(&[Case::new(Kind::Alltoall, 1)], false).rounds, 10);
}

#[test]
fn a_thousand_ranks_cross_between_nodes_only_through_leaders() {
    let job = Job::new(1000, |rank| rank / 125, |_| true);
    job.check(&[Case::new(Kind::Barrier, 0)], false);
    let from_all = [Kind::Barrier, Kind::Allreduce, Kind::Allgather].map(|kind| (kind, 24));
    let rooted = [Kind::Bcast, Kind::Reduce, Kind::Gather].map(|kind| (kind, 7));
    for (kind, messages) in from_all.into_iter().chain(rooted).chain([(Kind::Scatter, 14)]) {
        let cost = job.check(&[Case { root: 617, ..Case::new(kind, 8) }], false);
        assert_eq!((cost.rounds, cost.messages_between_nodes), (3, messages), "{kind:?}");
    }
    assert_eq!(job.check(&[Case::new(Kind::Alltoall, 1)], false).messages_between_nodes, 8 * 7);
}

#[test]
fn large_data_is_sent_at_most_twice_over() {
    for (size, len) in [(3, 96 << 10), (11, 352 << 10), (64, 64 << 10)] {
        let job = Job::new(size, |rank| rank, |_| false);
        for kind in [Kind::Bcast, Kind::Reduce, Kind::Allreduce] {
            let cost = job.check(&[Case { root: 2, ..Case::new(kind, len) }], false);
            assert!(cost.bytes_sent <= 2 * len, "{kind:?} on {size}: {cost:?}");
        }
    }
}

#[test]
fn direct_exchanges_reach_more_ranks_than_one_window() {
    let job = Job::new(70, |rank| rank, |_| false);
    for in_place in [false, true] {
        job.check(&[Case { in_place, ..Case::new(Kind::Alltoallv, 8) }], false);
    }
}

#[test]
fn mismatches_name_both_sides() {
    let (bcast, allreduce) = (Case::new(Kind::Bcast, 8), Case::new(Kind::Allreduce, 8));
    let reduce = Case::new(Kind::Reduce, 8);
    for (size, memory) in [(2, false), (2, true), (4, false), (5, true)] {
        let mut cases = vec![
            (allreduce, Case::new(Kind::Barrier, 0), ["MPI_Allreduce", "MPI_Barrier"]),
            (allreduce, Case::new(Kind::Allreduce, 16), ["8 bytes", "16 bytes"]),
            (allreduce, Case::new(Kind::Alltoallv, 8), ["MPI_Allreduce", "MPI_Alltoallv"]),
            (bcast, Case::new(Kind::Bcast, 0), ["8 bytes", "0 bytes"]),
        ];
        if memory {
            cases.push((bcast, Case { root: 1, ..bcast }, ["root 0", "root 1"]));
            cases.push((Case { root: 1, ..reduce }, reduce, ["root 0", "root 1"]));
            cases.push((allreduce, Case::new(Kind::Allreduce, 100 << 10), ["8 bytes", "102400 bytes"]));
        }
        for (usual, odd, names) in cases {
            let error = Job::new(size, |_| 0, |_| memory).errors_of(usual, odd).remove(0);
            assert!([Class::NotSame, Class::Truncate].contains(&error.class()));
            assert!(names.iter().all(|name| error.message().contains(name)), "{error}");
        }
    }
}
