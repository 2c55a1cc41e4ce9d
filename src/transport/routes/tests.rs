//! Start-up under a mock launcher: the processes find their placement, and agree on a network.

use super::report::{Report, Reports};
use crate::job::{Job, JobId};
use crate::launch::Launcher;
use crate::launch::mock::{MockJob, Outcome};

const RANKS: u32 = 10_000;

fn report(node: u32) -> Report {
    let (host, host_id) = (format!("node{node:05}"), format!("{node:053}"));
    Report { transport: "ucx".into(), host, host_id, obstacle: String::new() }
}

/// Rank 0 gets the report of the whole job, and publishes as many bytes as the rules have.
fn agree(mock: &MockJob, jobs: &[Outcome<Job>], report: impl Fn(u32) -> Report) -> Vec<Outcome<Option<Report>>> {
    mock.run(|launcher| {
        let job = &jobs[launcher.me().index()].value;
        let reports = Reports::send(launcher, job, || report(job.node_of(job.me)))?;
        launcher.fence(&mut || ())?;
        let all = reports.combine()?;
        launcher.broadcast("rules", all.as_ref().map(|_| vec![0; 48])).map(|_| all)
    })
}

fn place(mock: &MockJob) -> Vec<Outcome<Job>> {
    let me = |launcher: &Launcher| JobId(0).process(launcher.me().0);
    mock.run(|launcher| Ok(Job::new(me(launcher), launcher.size(), launcher.placement()?)))
}

/// The most that any rank has needed.
#[derive(Debug)]
struct Cost {
    fences: usize,
    requests: usize,
    /// The same, without the hundredth of the ranks that have made the most.
    usual_requests: usize,
    peak_bytes: usize,
    kept_bytes: usize,
}

/// `nodes` has the node of each rank, and they are numbered in order.
fn start(nodes: &[u32], has_mapping: bool) -> Cost {
    let mock = MockJob::new(nodes.iter().map(|node| !node).collect(), has_mapping);
    let jobs = place(&mock);
    for (rank, Outcome { value: job, .. }) in jobs.iter().enumerate() {
        let others = if rank % 1000 == 0 { 0..nodes.len() } else { rank..rank + 1 };
        assert!(others.into_iter().all(|other| job.node_of(job.world.process(other)) == nodes[other]));
    }
    let agreed = agree(&mock, &jobs, report);
    assert_eq!(agreed[0].value, Some(Report { host_id: String::new(), ..report(0) }));

    let both = || jobs.iter().zip(&agreed);
    let mut requests = Vec::from_iter(both().map(|(job, agreed)| job.requests + agreed.requests));
    requests.sort();
    let peaks = both().map(|(job, agreed)| job.heap.peak.max(job.heap.now + agreed.heap.peak));
    Cost {
        fences: jobs[0].fences + agreed[0].fences,
        requests: requests[nodes.len() - 1],
        usual_requests: requests[nodes.len() * 99 / 100],
        peak_bytes: peaks.max().unwrap() as usize,
        kept_bytes: jobs.iter().map(|job| job.heap.now).max().unwrap() as usize,
    }
}

/// `limits` has the most fences, requests and usual requests: with a mapping, and without.
fn check(nodes: impl Iterator<Item = u32>, limits: [[usize; 3]; 2], peak_per_rank: usize, kept_bytes: usize) {
    let nodes = Vec::from_iter(nodes.take(RANKS as usize));
    for (has_mapping, [fences, requests, usual_requests]) in [true, false].into_iter().zip(limits) {
        let cost = start(&nodes, has_mapping);
        println!("{} ranks, mapping {has_mapping}: {cost:?}", nodes.len());
        assert!(cost.fences == fences && cost.requests <= requests && cost.usual_requests <= usual_requests);
        assert!(cost.peak_bytes <= peak_per_rank * RANKS as usize && cost.kept_bytes <= kept_bytes);
    }
}

#[test]
fn ten_thousand_ranks_start_on_full_nodes() {
    check((0..).map(|rank| rank / 64), [[3, 30, 6], [7, 100, 32]], 9, 400);
}

#[test]
fn ten_thousand_ranks_start_in_turn_on_their_nodes() {
    check((0..).map(|rank| rank % 100), [[3, 30, 6], [7, 130, 32]], 9, 600);
}

#[test]
fn ten_thousand_ranks_start_on_uneven_nodes() {
    let nodes = (0..).flat_map(|node| std::iter::repeat_n(node, 40 + node as usize * 7 % 60));
    check(nodes, [[3, 30, 6], [7, 100, 32]], 9, 2500);
}

/// Without a mapping, rank 0 has to read eight bytes for each node.
#[test]
fn ten_thousand_ranks_start_on_a_node_each() {
    check(0.., [[4, 70, 30], [8, 380, 60]], 28, 100);
}

#[test]
fn the_ranks_of_one_node_do_not_all_read_each_other() {
    for (has_mapping, requests) in [(true, 1), (false, 70)] {
        let jobs = place(&MockJob::new(vec![7; 1000], has_mapping));
        assert!(jobs.iter().all(|job| job.value.nodes() == 1 && job.requests <= requests));
    }
}

#[test]
fn a_small_job_takes_one_fence_for_each_step() {
    let nodes = Vec::from_iter(0..64);
    assert_eq!([true, false].map(|has_mapping| start(&nodes, has_mapping).fences), [2, 3]);
}

#[test]
fn rank_0_hears_of_one_node_that_differs() {
    let mock = MockJob::new((0..200).map(|rank| rank / 2).collect(), true);
    let jobs = place(&mock);
    let hear = |odd: u32, report_of_odd: &Report| {
        let report = |node| if node == odd { report_of_odd.clone() } else { report(0) };
        agree(&mock, &jobs, report).swap_remove(0).value.unwrap()
    };
    assert_eq!(hear(1, &report(0)), report(0));
    for odd in [1, 10, 57, 99] {
        let without_device = Report { transport: "tcp".into(), ..report(odd) };
        let Report { host_id, obstacle, .. } = hear(odd, &without_device);
        assert!(
            host_id.is_empty()
                && ["node00000", &without_device.host, "ucx", "tcp"].iter().all(|it| obstacle.contains(it))
        );
        let broken = Report { obstacle: "the library is missing".into(), ..without_device };
        assert_eq!(hear(odd, &broken).obstacle, broken.obstacle);
    }
}
