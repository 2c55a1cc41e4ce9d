//! Large workspaces on invented machines: their results, and the cache lines that cross each level.

use super::{Case, Job, KINDS};
use crate::coll::sequence::Scope;
use crate::coll::shared::traffic::{Crossings, start_counting, take_crossings};
use crate::coll::{Collective, Kind};
use crate::node::Location;

/// `size` ranks on one node of that `shape`, each on the core that `core_of` gives.
pub fn job_on(shape: [u32; 4], size: usize, core_of: impl Fn(usize) -> usize) -> Job {
    let job = Job::new(size, |_| 0, |_| true);
    job.world.locations.replace((0..size).map(|rank| Location::invented(shape, core_of(rank))).collect());
    job
}

#[test]
fn hierarchies_give_the_naive_results() {
    let lengths = [0, 8, 328, 3000, 17 << 10];
    job_on([2, 2, 1, 3], 12, |rank| rank).check_each(&[8, 328, 199 << 10]);
    job_on([1, 1, 1, 64], 35, |rank| rank).check_each(&lengths);
    job_on([2, 1, 3, 6], 25, |rank| rank + 5).check_each(&lengths);
    job_on([2, 2, 2, 4], 19, |rank| rank * 13).check_each(&lengths);
    // Most caches have one rank.
    job_on([3, 1, 20, 2], 23, |rank| rank * rank).check_each(&lengths);
}

#[test]
fn a_hierarchy_serves_every_root_and_many_calls_at_once() {
    let job = job_on([2, 1, 2, 3], 11, |rank| rank * 5);
    job.check(&job.cases(&[8, 48, 17 << 10, 0, 8, 8]), true);
    // Roots run ahead, through both kinds of neighbours.
    for (kind, lengths) in
        [(Kind::Bcast, [8, 8, 70 << 10, 8, 8, 8, 5000]), (Kind::Reduce, [8, 8, 8, 8, 8, 70 << 10, 5000])]
    {
        let cases = (0..77).map(|call| Case { root: call / 7, ..Case::new(kind, lengths[call % 7]) });
        job.check(&Vec::from_iter(cases), true);
    }
}

#[test]
fn every_rank_of_a_hierarchy_learns_of_a_mismatch() {
    let usual = Case::new(Kind::Allreduce, 8);
    for kind in KINDS.into_iter().filter(|&kind| kind != Kind::Allreduce) {
        let errors = job_on([2, 2, 1, 3], 12, |rank| rank).errors_of(usual, Case::new(kind, 8));
        // A rank that waits for a message is left to `MPI_Finalize`, or to the deadlock report.
        assert!(errors.len() >= 11, "{kind:?}");
        assert!(errors.iter().all(|error| error.message().starts_with("mismatched collectives")), "{errors:?}");
    }
}

#[test]
fn a_mismatch_does_not_fail_the_calls_before_it() {
    let job = job_on([2, 2, 1, 3], 12, |rank| rank);
    job.check(&[Case::new(Kind::Barrier, 0)], false);
    let (good, odd) = (Case::new(Kind::Bcast, 8).parts(&job.nodes), Case::new(Kind::Allreduce, 8).parts(&job.nodes));
    let call = async |rank: usize, kind, call| {
        job.ranks[rank].perform(job.ranks[rank].invoke(kind, false, Scope::BothGroups, call), call).await
    };
    let early = async |rank: usize| {
        call(rank, Kind::Bcast, &good[rank].0).await?;
        if rank == 0 {
            call(0, Kind::Allreduce, &odd[0].0).await
        } else {
            call(rank, Kind::Barrier, &Collective::Barrier).await
        }
    };
    assert!(job.world.run((0..2).map(early)).iter().all(|outcome| matches!(outcome, Some(Err(_)))));
    let late = job.world.run((2..12).map(|rank| call(rank, Kind::Bcast, &good[rank].0)));
    assert!(late.iter().all(|outcome| matches!(outcome, Some(Ok(())))), "{late:?}");
    assert!(good.iter().all(|(_, result, expected)| result.to_vec() == *expected));
}

/// 2 packages, 8 NUMA nodes, 32 caches and 256 cores.
const SERVER: [u32; 4] = [2, 4, 4, 8];
/// Data that all need must reach the other package, 6 more NUMA nodes and 24 more caches.
const EDGES: Crossings = [1, 6, 24];

/// The average of some calls, after one that sets the workspace up.
fn crossings(job: &Job, case: Case, calls: usize) -> Crossings {
    job.check(&[Case::new(Kind::Barrier, 0)], false);
    take_crossings();
    (0..calls).for_each(|_| _ = job.check(&[case], false));
    take_crossings().map(|lines| lines.div_ceil(calls))
}

/// `least` is what no algorithm could do without. The manual has this table.
fn check_crossings(job: &Job, case: Case, least: Crossings, most_percent: usize) {
    let lines = crossings(job, case, if case.len > 64 { 1 } else { 4 });
    println!("{:?} of {} bytes: {lines:?}, at least {least:?}", case.kind, case.len);
    let is_within = |(lines, least): (usize, usize)| (least..=least * most_percent / 100).contains(&lines);
    assert!(lines.into_iter().zip(least).all(is_within), "{case:?}: {lines:?}, at least {least:?}");
}

#[test]
fn data_crosses_each_level_of_a_server_once() {
    start_counting();
    let (job, times) = (job_on(SERVER, 256, |rank| rank), |lines: usize| EDGES.map(|edges| edges * lines));
    let case = |kind, len| Case { root: 77, ..Case::new(kind, len) };
    check_crossings(&job, case(Kind::Barrier, 0), times(2), 100);
    check_crossings(&job, case(Kind::Bcast, 8), times(1), 200);
    check_crossings(&job, case(Kind::Bcast, 64 << 10), times(1024), 110);
    check_crossings(&job, case(Kind::Allreduce, 8), times(2), 100);
    check_crossings(&job, case(Kind::Allreduce, 64 << 10), times(2 * 1024), 105);
    check_crossings(&job, case(Kind::Allgather, 8), times(32), 110);
    check_crossings(&job, case(Kind::Allgather, 256), times(1024), 105);
    // Each block has one reader, so it crosses the highest level that parts the two.
    let pairs = [256 * 128, 256 * 96, 256 * 24];
    check_crossings(&job, case(Kind::Alltoall, 64), pairs, 105);
    check_crossings(&job, case(Kind::Alltoall, 8), pairs.map(|pairs| pairs / 8), 110);
}

#[test]
fn ranks_that_alternate_between_packages_still_cross_once() {
    start_counting();
    let job = job_on(SERVER, 256, |rank| rank % 2 * 128 + rank / 2);
    check_crossings(&job, Case::new(Kind::Barrier, 0), EDGES.map(|edges| 2 * edges), 100);
    check_crossings(&job, Case::new(Kind::Bcast, 64 << 10), EDGES.map(|edges| 1024 * edges), 110);
    // The same bits need each even rank's operand to meet the next rank's first.
    let [between_packages, ..] = crossings(&job, Case::new(Kind::Allreduce, 8), 1);
    assert!((128..140).contains(&between_packages), "{between_packages}");
}
