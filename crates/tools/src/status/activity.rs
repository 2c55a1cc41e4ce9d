//! Where ranks spend their time, found by looking at their threads' status lines for a second.

use std::collections::BTreeMap;
use std::os::unix::fs::FileExt;
use std::thread;
use std::time::{Duration, Instant};

use volley_profile::words;

use super::Job;
use super::thread_status::{IS_WAITING, LINE_WORDS, NAME, PAGE_WORDS, POLLS, THREADS};

const DURATION: Duration = Duration::from_secs(1);
/// The mean time between two looks. It varies, so that no program keeps in step.
const INTERVAL: Duration = Duration::from_millis(3);
/// A thread that tests in vain this often is taken to do nothing else.
const POLLING: Duration = Duration::from_micros(20);
const ROWS: usize = 16;
/// Ranks share a row if no share differs by more.
const TOLERANCE: f64 = 0.1;
const IDLE: &str = "not waiting in MPI";

type Line = [u64; LINE_WORDS];
/// How many looks have found a rank doing what.
type Tally = BTreeMap<String, f64>;

/// The status lines of each local rank's threads.
fn look(job: &Job) -> Vec<Vec<Line>> {
    let mut words = vec![[0; 8]; job.processes * PAGE_WORDS];
    let _else_all_seem_to_compute = job.memory.read_exact_at(words.as_flattened_mut(), 8 * PAGE_WORDS as u64);
    let lines =
        |page: &[[u8; 8]]| page[THREADS..].as_chunks().0.iter().map(|line| line.map(u64::from_ne_bytes)).collect();
    words.chunks(PAGE_WORDS).map(lines).collect()
}

/// What a thread does, given its line now and so long before. `None` if it is not waiting.
fn activity(line: &Line, before: &Line, passed: Duration) -> Option<String> {
    let is_polling = u128::from(line[POLLS].wrapping_sub(before[POLLS])) > passed.as_nanos() / POLLING.as_nanos();
    let verb = if line[IS_WAITING] != 0 { "waiting in" } else { is_polling.then_some("polling with")? };
    let name = Vec::from_iter(line[NAME..].iter().flat_map(|word| word.to_ne_bytes()).take_while(|&byte| byte != 0));
    Some(format!("{verb} {}", words::printable(&String::from_utf8_lossy(&name))))
}

/// A table for each of `jobs`.
pub fn watch(jobs: &[Job]) -> Vec<String> {
    let mut tallies = Vec::from_iter(jobs.iter().map(|job| vec![Tally::new(); job.processes]));
    let (began, mut looks) = (Instant::now(), 0.0);
    let mut last = Vec::from_iter(jobs.iter().map(|job| (look(job), began)));
    while began.elapsed() < DURATION {
        looks += 1.0;
        thread::sleep(INTERVAL.mul_f64(0.5 + (looks * std::f64::consts::GOLDEN_RATIO).fract()));
        for ((job, tallies), (before, then)) in jobs.iter().zip(&mut tallies).zip(&mut last) {
            let (now, passed) = (look(job), then.elapsed());
            for ((tally, lines), earlier) in tallies.iter_mut().zip(&now).zip(&*before) {
                let waits = lines.iter().zip(earlier).filter_map(|(line, earlier)| activity(line, earlier, passed));
                let mut waits = Vec::from_iter(waits);
                waits.extend(waits.is_empty().then(|| IDLE.into()));
                let each = 1.0 / waits.len() as f64;
                waits.into_iter().for_each(|wait| *tally.entry(wait).or_default() += each);
            }
            (*before, *then) = (now, *then + passed);
        }
    }
    tallies.iter_mut().flatten().flat_map(Tally::values_mut).for_each(|count| *count /= looks);
    let table = |(job, tallies): (&Job, Vec<Tally>)| {
        render(job.statuses.iter().map(|(local_rank, status)| (status.process, &tallies[*local_rank])))
    };
    jobs.iter().zip(tallies).map(table).collect()
}

fn render<'a>(ranks: impl Iterator<Item = (u32, &'a Tally)>) -> String {
    let share = |tally: &Tally, what: &str| tally.get(what).copied().unwrap_or(0.0);
    let mut rows = Vec::<Vec<(u32, &Tally)>>::new();
    for (rank, tally) in ranks {
        let is_like = |other: &Tally| {
            tally.keys().chain(other.keys()).all(|what| (share(tally, what) - share(other, what)).abs() <= TOLERANCE)
        };
        match rows.iter_mut().find(|row| is_like(row[0].1)) {
            Some(row) => row.push((rank, tally)),
            None => rows.push(vec![(rank, tally)]),
        }
    }
    let labels =
        Vec::from_iter(rows.iter().take(ROWS).map(|row| words::ranks(&Vec::from_iter(row.iter().map(|one| one.0)))));
    let width = labels.iter().map(String::len).max().unwrap_or(0);
    let mut table = String::new();
    for (row, label) in rows.iter().zip(labels) {
        let mut means = BTreeMap::<&str, f64>::new();
        for (what, share) in row.iter().flat_map(|(_, tally)| *tally) {
            *means.entry(what).or_default() += 100.0 * share / row.len() as f64;
        }
        let mut means = Vec::from_iter(means.into_iter().filter(|&(_, percent)| percent > 0.5));
        means.sort_by(|one, other| other.1.total_cmp(&one.1));
        let parts = Vec::from_iter(means.iter().take(3).map(|(what, percent)| format!("{percent:.0}% {what}")));
        table += &format!("  {label:width$}  {}\n", parts.join(", "));
    }
    let others: usize = rows.iter().skip(ROWS).map(Vec::len).sum();
    table + &if others > 0 { format!("  and {others} more ranks\n") } else { String::new() }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ranks_that_do_alike_share_a_row() {
        let tally = |waiting: f64| Tally::from([("waiting in MPI_Recv".into(), waiting), (IDLE.into(), 1.0 - waiting)]);
        let tallies = [tally(0.88), tally(0.92), tally(0.0)];
        let table =
            "  ranks 0-1  90% waiting in MPI_Recv, 10% not waiting in MPI\n  rank 2     100% not waiting in MPI\n";
        assert_eq!(render((0..).zip(&tallies)), table);
    }
}
