//! The findings and tables of a profile. The summary and the page show this, and `volley report --json` prints it.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;

use crate::findings::{self, Finding};
use crate::record::{Profile, Site};
use crate::times::{Split, Times, seconds};
use crate::waits::Cause;
use crate::words;

/// Times are in seconds.
#[derive(Debug, Serialize)]
pub struct Report {
    pub program: String,
    /// Of the Unix epoch.
    pub started: f64,
    pub duration: f64,
    /// The size of `MPI_COMM_WORLD`. `ranks` may have fewer.
    pub size: u32,
    pub hosts: usize,
    pub stopped: Option<String>,
    pub time: Split,
    pub findings: Vec<Finding>,
    pub ranks: Vec<RankRow>,
    /// The costliest first.
    pub sites: Vec<SiteRow>,
    pub traffic: Vec<TrafficRow>,
    pub sizes: Vec<SizeRow>,
}

#[derive(Debug, Serialize)]
pub struct RankRow {
    pub rank: u32,
    pub host: String,
    pub threads: usize,
    #[serde(flatten)]
    pub time: Split,
    /// How long others have waited because of it.
    pub caused: f64,
    /// How long its threads were ready to run but had no CPU.
    pub delayed: f64,
}

#[derive(Debug, Serialize)]
pub struct SiteRow {
    #[serde(flatten)]
    pub site: Site,
    pub location: String,
    pub calls: u64,
    pub bytes: u64,
    pub moving: f64,
    pub waiting: f64,
    /// The rank that has caused most of the waiting.
    pub waits_for: Option<u32>,
}

#[derive(Clone, Copy, Debug, Serialize)]
pub struct TrafficRow {
    pub from: u32,
    /// `None` for the receivers that the profile does not list.
    pub to: Option<u32>,
    pub messages: u64,
    pub bytes: u64,
}

/// The messages of `least` to `most` bytes.
#[derive(Debug, Serialize)]
pub struct SizeRow {
    pub least: u64,
    pub most: u64,
    pub messages: u64,
}

impl Report {
    pub fn of(profile: &Profile) -> Report {
        let times = Times::of(profile);
        let mut sites = Vec::from_iter(sites(&times).into_iter().enumerate());
        sites.sort_by(|(_, one), (_, other)| (other.moving + other.waiting).total_cmp(&(one.moving + one.waiting)));
        let mut findings = findings::find(&times);
        for finding in &mut findings {
            finding.site = sites.iter().position(|&(place, _)| Some(place) == finding.site);
        }
        let traffic = profile.ranks.iter().flat_map(|rank| {
            rank.sent.iter().map(|sent| TrafficRow { from: rank.rank, to: sent.0, messages: sent.1, bytes: sent.2 })
        });
        Report {
            program: profile.program.clone(),
            started: profile.started as f64 * 1e-6,
            duration: seconds(profile.ended()),
            size: profile.size,
            hosts: BTreeSet::from_iter(profile.ranks.iter().map(|rank| &rank.host)).len(),
            stopped: profile.stopped.clone(),
            time: times.job,
            findings,
            ranks: ranks(&times),
            sites: sites.into_iter().map(|(_, row)| row).collect(),
            traffic: traffic.collect(),
            sizes: sizes(profile),
        }
    }

    pub fn to_json(&self) -> String {
        serde_json::to_string_pretty(self).expect("a report has only lists, names and numbers")
    }

    /// Such as `4 ranks on 1 host for 2.01 s`.
    pub(crate) fn extent(&self) -> String {
        let (ranks, hosts) = (words::several(self.ranks.len(), "rank"), words::several(self.hosts, "host"));
        format!("{ranks} on {hosts} for {}", words::seconds(self.duration))
    }

    /// What a reader has to know before trusting the figures.
    pub(crate) fn cautions(&self) -> Vec<String> {
        let stopped = self.stopped.iter().map(|why| format!("The job did not finish: {why}."));
        let present = Vec::from_iter(self.ranks.iter().map(|row| row.rank));
        let partial = (present.len() < self.size as usize)
            .then(|| format!("This covers only {} of the job's {}.", words::ranks(&present), self.size));
        let delay = words::ratio(self.ranks.iter().map(|row| row.delayed).sum(), self.time.total());
        let is_explained = self
            .findings
            .iter()
            .any(|finding| matches!(finding.kind, findings::Kind::RanksShareCores | findings::Kind::ThreadsShareCores));
        let disturbed = (delay >= 0.1 && self.duration >= 0.1 && !is_explained).then(|| {
            let share = words::percent(delay.min(1.0));
            format!("The machine was busy: ranks were ready to run but had no CPU for {share} of their time.")
        });
        stopped.chain(partial).chain(disturbed).collect()
    }
}

fn ranks(times: &Times) -> Vec<RankRow> {
    let mut rows = Vec::from_iter(times.profile.ranks.iter().zip(&times.ranks).map(|(rank, &time)| RankRow {
        rank: rank.rank,
        host: rank.host.clone(),
        threads: rank.threads.len(),
        time,
        caused: 0.0,
        delayed: seconds(rank.delayed),
    }));
    for blame in &times.blames {
        if let Cause::Late { rank, .. } = blame.cause
            && let Some(position) = times.profile.position(rank)
        {
            rows[position].caused += blame.seconds;
        }
    }
    rows
}

/// In the order of the places.
fn sites(times: &Times) -> Vec<SiteRow> {
    let mut rows = Vec::from_iter(times.places.iter().map(|&site| SiteRow {
        site: site.clone(),
        location: site.location(),
        calls: 0,
        bytes: 0,
        moving: 0.0,
        waiting: 0.0,
        waits_for: None,
    }));
    for entry in &times.entries {
        let row = &mut rows[entry.place];
        row.calls = row.calls.saturating_add(entry.calls.count);
        row.bytes = row.bytes.saturating_add(entry.calls.bytes);
        row.moving += entry.split.moving;
        row.waiting += entry.split.waiting;
    }
    let mut caused = BTreeMap::<(usize, u32), f64>::new();
    for blame in &times.blames {
        if let Cause::Late { rank, .. } = blame.cause {
            *caused.entry((times.entries[blame.entry].place, rank)).or_default() += blame.seconds;
        }
    }
    for ((place, rank), seconds) in caused {
        if 2.0 * seconds > rows[place].waiting {
            rows[place].waits_for = Some(rank);
        }
    }
    rows
}

/// From the smallest size that was sent to the largest.
fn sizes(profile: &Profile) -> Vec<SizeRow> {
    let mut rows = Vec::from_iter((0..=u64::BITS).map(|bits| {
        let most = u64::MAX.unbounded_shr(u64::BITS - bits);
        let counts = profile.ranks.iter().filter_map(|rank| rank.sizes.get(bits as usize));
        SizeRow { least: most - most / 2, most, messages: counts.fold(0, |sum, &count| sum.saturating_add(count)) }
    }));
    rows.truncate(rows.iter().rposition(|row| row.messages > 0).map_or(0, |last| last + 1));
    rows.into_iter().skip_while(|row| row.messages == 0).collect()
}
