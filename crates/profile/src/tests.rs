use std::fs;

use crate::findings::Kind;
use crate::record::State::*;
use crate::record::*;
use crate::{Report, file, page, sampling, summary, words};

const SECOND: u64 = 1_000_000_000;
const FUNCTIONS: [&str; 4] = ["MPI_Recv", "MPI_Send", "MPI_Allreduce", "MPI_File_write"];
const RECV: u16 = 0;
const SEND: u16 = 1;
const ALLREDUCE: u16 = 2;
const WRITE: u16 = 3;

/// A thread that is in each of the `phases` for a second.
fn thread(phases: &[(State, u16, Option<u32>)]) -> Thread {
    let ended = phases.len() as u64 * SECOND;
    let level = (0..).find(|&level| sampling::slots(level, ended) <= 128).unwrap();
    let instants = (0..).map(|index| sampling::instant(level, index)).take_while(|&time| time < ended);
    let samples = instants.map(|time| phases[(time / SECOND) as usize]);
    let samples = samples.map(|(state, call, rank)| Sample(state, Some(call), rank)).collect();
    let mut calls = Vec::from_iter((0..4).map(|site| Calls { site, count: 1, ..Calls::default() }));
    for &(state, call, _) in phases {
        let calls = &mut calls[usize::from(call)];
        *if state == Outside { &mut calls.before } else { &mut calls.time } += SECOND;
        calls.stalled += if state.is_stalled() { SECOND } else { 0 };
    }
    Thread { calls, level, samples, ended, ..Thread::default() }
}

fn job(size: u32, phases: impl Fn(u32) -> Vec<(State, u16, Option<u32>)>) -> Profile {
    let site = |(function, line): (&str, u32)| Site {
        function: function.into(),
        file: Some("/src/a.c".into()),
        line: Some(line),
        ..Site::default()
    };
    let rank = |rank| Rank { rank, threads: vec![thread(&phases(rank))], ..Rank::default() };
    let (sites, ranks) = (FUNCTIONS.into_iter().zip(10..).map(site).collect(), (0..size).map(rank).collect());
    Profile { program: "a".into(), size, sites, ranks, ..Profile::default() }
}

fn headlines(profile: &Profile) -> Vec<String> {
    profile.check().unwrap();
    Report::of(profile).findings.into_iter().map(|finding| finding.headline).collect()
}

fn encoded(profile: &Profile) -> Vec<u8> {
    let mut bytes = Vec::new();
    file::encode(profile, &mut bytes).unwrap();
    bytes
}

#[test]
fn a_chain_of_a_thousand_ranks_leads_to_its_end_and_fits_on_a_screen() {
    let report = Report::of(&job(1000, |rank| match rank {
        999 => vec![(Outside, SEND, Some(998))],
        _ => vec![(AwaitsSender, RECV, Some(rank + 1))],
    }));
    let [finding] = &report.findings[..] else { panic!("{:?}", report.findings) };
    assert_eq!(finding.headline, "100% of the job's time is waiting for rank 999, in MPI_Recv at a.c:10.");
    assert!(finding.detail.ends_with("as in 0 -> 1 -> 2 -> 3 -> ... -> 999.") && finding.kind == Kind::LateSender);
    assert!((finding.seconds - 999.0).abs() < 1e-6 && summary::render(&report).lines().count() < 24);
}

#[test]
fn a_rank_is_blamed_for_what_it_did_at_the_time() {
    // Rank 1 waits for rank 2 only while nobody waits for rank 1.
    let profile = job(3, |rank| match rank {
        0 => vec![(Outside, RECV, None), (AwaitsSender, RECV, Some(1))],
        1 => vec![(AwaitsCollective, ALLREDUCE, Some(2)), (Outside, SEND, Some(0))],
        _ => vec![(Outside, ALLREDUCE, None), (Outside, SEND, None)],
    });
    let caused = Vec::from_iter(Report::of(&profile).ranks.iter().map(|row| (100.0 * row.caused).round()));
    assert_eq!(caused, [0.0, 100.0, 100.0]);
}

#[test]
fn a_stall_during_a_transfer_is_no_waiting_but_one_for_other_work_is() {
    let with_rank_1 = |phase| job(2, |rank| vec![if rank == 0 { (AwaitsReceiver, SEND, Some(1)) } else { phase }]);
    for phase in [(Working, RECV, Some(0)), (AwaitsSender, RECV, Some(0))] {
        let report = Report::of(&with_rank_1(phase));
        assert_eq!((report.findings.len(), report.time.waiting, report.time.moving), (0, 0.0, 2.0));
    }
    let late = "50% of the job's time is waiting for rank 1, in MPI_Send at a.c:11.";
    assert_eq!(headlines(&with_rank_1((Working, WRITE, None))), [late]);
}

#[test]
fn ranks_that_are_late_alike_share_a_finding() {
    let profile = job(8, |rank| match rank % 4 {
        3 => vec![(Outside, ALLREDUCE, None)],
        _ => vec![(AwaitsCollective, ALLREDUCE, Some(rank | 3))],
    });
    assert_eq!(headlines(&profile), ["75% of the job's time is waiting for ranks 3, 7, in MPI_Allreduce at a.c:12."]);
}

#[test]
fn a_rank_that_is_very_late_does_not_hide_the_others() {
    let late_ones = [0, 0, 0, 0, 0, 1, 2, 3, 4, 5, 6, 7];
    let phase =
        |rank, late| if rank == late { (Outside, ALLREDUCE, None) } else { (AwaitsCollective, ALLREDUCE, Some(late)) };
    let report = Report::of(&job(8, |rank| late_ones.map(|late| phase(rank, late)).to_vec()));
    let ranks = Vec::from_iter(report.findings.iter().map(|finding| &finding.ranks[..]));
    assert_eq!(ranks, [&[1, 2, 3, 4, 5, 6, 7][..], &[0]]);
}

#[test]
fn equal_work_at_different_times_is_not_called_more_work() {
    let profile = job(2, |rank| {
        let (works, waits) = ((Outside, SEND, None), (AwaitsSender, [RECV, ALLREDUCE][rank as usize], Some(1 - rank)));
        if rank == 0 { vec![works, waits] } else { vec![waits, works] }
    });
    let findings = Report::of(&profile).findings;
    assert!(findings.len() == 2 && findings.iter().all(|finding| finding.detail.contains("no more work")));
}

#[test]
fn a_thread_that_waits_for_its_own_rank_is_no_finding() {
    let mut profile = job(2, |_| vec![(Outside, ALLREDUCE, None)]);
    profile.ranks.iter_mut().for_each(|rank| rank.threads.push(thread(&[(AwaitsSender, RECV, Some(rank.rank))])));
    assert_eq!(headlines(&profile), [""; 0]);
}

#[test]
fn a_job_that_is_stopped_while_all_wait_for_any_sender_is_deadlocked() {
    let mut profile = job(2, |_| vec![(AwaitsSender, RECV, None)]);
    profile.stopped = Some("it timed out".into());
    for thread in profile.ranks.iter_mut().flat_map(|rank| &mut rank.threads) {
        (thread.last, thread.samples) = (Sample(AwaitsSender, Some(RECV), None), Vec::new());
    }
    assert_eq!(Report::of(&profile).findings[0].kind, Kind::Deadlock);
}

#[test]
fn only_the_delay_that_a_job_causes_itself_is_put_down_to_shared_cores() {
    let on_one_core = |ran| {
        let mut profile = job(2, |_| vec![(Outside, ALLREDUCE, None)]);
        for rank in &mut profile.ranks {
            (rank.busy_threads, rank.cpus, rank.ran, rank.delayed) = (1, vec![5], ran, SECOND - ran);
        }
        Report::of(&profile)
    };
    assert!(
        on_one_core(SECOND / 2).findings[0].headline.starts_with("50% of the job's time is lost because ranks 0-1")
    );
    let disturbed = on_one_core(SECOND / 100);
    assert!(disturbed.findings.is_empty() && disturbed.cautions()[0].starts_with("The machine was busy"));
}

#[test]
fn ranks_that_share_a_core_only_while_they_wait_lose_nothing_by_it() {
    let mut profile = job(3, |rank| vec![(if rank == 2 { Outside } else { AwaitsCollective }, ALLREDUCE, Some(2))]);
    for rank in &mut profile.ranks[..2] {
        (rank.busy_threads, rank.cpus, rank.ran, rank.delayed) = (1, vec![0], SECOND / 2, SECOND / 2);
    }
    assert_eq!(headlines(&profile), ["67% of the job's time is waiting for rank 2, in MPI_Allreduce at a.c:12."]);
}

#[test]
fn the_instants_of_a_level_are_among_those_below_and_in_order() {
    for level in [1, 2, 9, sampling::HIGHEST_LEVEL - 8] {
        let instants = Vec::from_iter((0..200).map(|index| sampling::instant(level, index)));
        let below = (0..200).map(|index| sampling::instant(level - 1, sampling::descend(level, index, level - 1)));
        assert!(instants.is_sorted() && below.eq(instants));
    }
}

#[test]
fn parts_join_into_the_whole_in_any_order() {
    let whole = job(3, |rank| vec![(if rank == 0 { Outside } else { AwaitsSender }, RECV, Some(0))]);
    let part = |rank: usize| Profile { ranks: vec![whole.ranks[rank].clone()], ..whole.clone() };
    let mut joined = part(2);
    joined.join([part(0), part(1), part(0)]).unwrap();
    assert_eq!(joined, whole);
    assert!(joined.join([Profile { started: 1, ..part(0) }]).is_err());
}

#[test]
fn a_file_that_is_cut_anywhere_says_so_and_a_changed_one_is_never_misread() {
    let mut profile = job(2, |_| vec![(Outside, SEND, None)]);
    profile.ranks.iter_mut().for_each(|rank| rank.threads[0].samples.truncate(3));
    let bytes = encoded(&profile);
    assert_eq!(file::decode(&bytes[..]).as_ref(), Ok(&profile));
    for at in 1..bytes.len() {
        assert!(file::decode(&bytes[..at]).unwrap_err().starts_with("is cut short"), "at {at}");
        let mut changed = bytes.clone();
        changed[at] ^= 4;
        assert!(file::decode(&changed[..]).ok().is_none_or(|read| read == profile), "at {at}");
    }
}

#[test]
fn other_files_are_refused_with_the_cause() {
    let good = job(1, |_| vec![(Outside, SEND, None)]);
    let with = |change: fn(&mut Profile)| {
        let mut profile = good.clone();
        change(&mut profile);
        encoded(&profile)
    };
    let files = [
        (Vec::new(), "is empty"),
        (b"\x7fELF".into(), "is not a profile"),
        (b"volley-profile 2\n".into(), "has version 2"),
        (b"volley-profile 1\r\n".into(), "has been converted as text"),
        (encoded(&good).repeat(2), "has more data"),
        (with(|profile| profile.sites.clear()), "is damaged: it names a call site"),
        (with(|profile| profile.size = 0), "is damaged: it names a rank"),
        (with(|profile| profile.ranks[0].threads[0].calls.clear()), "is damaged: it names a call"),
        (with(|profile| profile.ranks[0].threads[0].level = 64), "is damaged: its samples"),
    ];
    for (bytes, start) in files {
        assert!(file::decode(&bytes[..]).unwrap_err().starts_with(start), "{start}");
    }
}

#[test]
fn the_largest_numbers_do_not_overflow() {
    let mut profile = job(2, |rank| vec![(AwaitsSender, RECV, Some(1 - rank))]);
    profile.size = u32::MAX;
    for rank in &mut profile.ranks {
        let (most, thread) = (u64::MAX, &mut rank.threads[0]);
        (rank.ran, rank.delayed, rank.busy_threads, rank.cpus) = (most, most, u32::MAX, vec![0]);
        (rank.sizes, rank.sent, thread.ended) = (vec![most; 65], vec![Traffic(Some(1), most, most)], most);
        let (count, time, stalled, before, operations, bytes, queued, longest_queue) = [most; 8].into();
        thread.calls[0] = Calls { site: 0, count, time, stalled, before, operations, bytes, queued, longest_queue };
    }
    assert!(!headlines(&profile).is_empty() && summary::render(&Report::of(&profile)).contains("MPI_Recv"));
    assert!(page::render(Report::of(&profile)).ends_with("</html>\n"));
}

#[test]
fn a_new_file_never_replaces_one() {
    let folder = std::env::temp_dir().join(format!("volley-profile-{}", std::process::id()));
    fs::create_dir(&folder).unwrap();
    let create = |text: &str| file::create(&folder.join("a.b.volley"), |to| write!(to, "{text}")).unwrap();
    let paths = ["one", "two", "three"].map(create);
    assert_eq!(paths, ["a.b.volley", "a.b.2.volley", "a.b.3.volley"].map(|name| folder.join(name)));
    assert_eq!(paths.map(|path| fs::read_to_string(path).unwrap()), ["one", "two", "three"]);
    fs::remove_dir_all(folder).unwrap();
}

#[test]
fn names_stay_text() {
    let program = "</script><!--\x1b[2J".to_string();
    let profile = Profile { program, ..job(1, |_| vec![(Outside, SEND, None)]) };
    assert!(summary::render(&Report::of(&profile)).starts_with("profile of </script><!--?[2J:"));
    let page = page::render(Report::of(&profile));
    assert_eq!((page.matches("</script>").count(), page.matches("<!--").count()), (2, 0));
}

#[test]
fn numbers_have_three_digits() {
    assert_eq!(
        [0.0, 0.99996, 0.0123, 4e-7, 7200.0].map(words::seconds),
        ["0", "1.00 s", "12.3 ms", "400 ns", "7200 s"]
    );
    assert_eq!([8.0, 1536.0].map(words::bytes), ["8 B", "1.50 KiB"]);
    assert_eq!(words::count(1_002_003), "1,002,003");
}
