//! Finds the programs that work only because a send is buffered, or because a collective does not synchronize.
//!
//! The checker takes the freedom that the standard gives: it *holds* a standard send until its receive has matched, and a
//! blocking collective until all ranks have come. If that leads to a deadlock, the holds are released and the program goes
//! on. Their sites are not held again.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, LazyLock};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use super::finding::Finding;
use super::requests;
use super::site::Site;
use crate::base::collections::{HashMap, HashSet};
use crate::base::error::Result;
use crate::request::{Key, Promise, Request, Status};
use crate::sys::signals;
use crate::worker::pool;

/// A hold ends after so long even if no deadlock can be proved, as in a program that polls while it computes.
const LONGEST: Duration = Duration::from_secs(20);
/// A release may lead straight into a true deadlock, which is then what the user needs to hear of.
const PROBATION: Duration = Duration::from_secs(10);

/// What a held collective waits for. Its check completes it, or else a release.
pub type Gate = Arc<Mutex<Option<Promise>>>;

#[derive(Default)]
struct Holds {
    exempt: HashSet<Site>,
    /// By the keys of the requests that wait for them.
    gates: HashMap<u32, (Site, Gate)>,
    on_probation: Vec<(Instant, Finding)>,
}

static HOLDS: LazyLock<Mutex<Holds>> = LazyLock::new(Mutex::default);
static IS_OVER: AtomicBool = AtomicBool::new(false);
static THREAD: Mutex<Option<JoinHandle<()>>> = Mutex::new(None);

pub fn applies(site: &Site) -> bool {
    !IS_OVER.load(Relaxed) && !HOLDS.lock().exempt.contains(site)
}

pub fn open(gate: &Gate) {
    let promise = gate.lock().take();
    promise.into_iter().for_each(|promise| promise.complete(Status::EMPTY));
}

/// Waits until the gate that `start` is given has been opened.
pub fn wait_at_gate(site: Site, start: impl FnOnce(Gate)) {
    let (request, promise) = Request::promise();
    let (gate, key) = (Arc::new(Mutex::new(Some(promise))), request.operation().map_or(0, |key| key.0));
    HOLDS.lock().gates.insert(key, (site, gate.clone()));
    start(gate);
    request.settle();
    HOLDS.lock().gates.remove(&key);
}

fn held() -> Vec<Key> {
    let gates = Vec::from_iter(HOLDS.lock().gates.keys().map(|&key| Key(key)));
    [pool().held(), gates].concat()
}

fn release(keys: &[Key]) {
    for &key in keys {
        let (site, gate) = HOLDS.lock().gates.get(&key.0).cloned().unzip();
        let site = site.or_else(|| requests::site_of(key));
        HOLDS.lock().exempt.extend(site);
        gate.inspect(open);
    }
    pool().release_held(keys);
}

pub fn release_all() {
    release(&held());
}

fn report_older_than(age: Duration) {
    let due = Vec::from_iter(HOLDS.lock().on_probation.extract_if(.., |(found, _)| found.elapsed() >= age));
    due.into_iter().for_each(|(_, finding)| finding.report());
}

fn keep_time() {
    const TICK: Duration = Duration::from_secs(1);
    let mut seen = HashMap::<u32, Instant>::default();
    while !IS_OVER.load(Relaxed) {
        let since = |key: Key| (key.0, seen.get(&key.0).copied().unwrap_or_else(Instant::now));
        seen = held().into_iter().map(since).collect();
        release(&Vec::from_iter(seen.iter().filter(|(_, since)| since.elapsed() >= LONGEST).map(|(&key, _)| Key(key))));
        report_older_than(PROBATION);
        thread::park_timeout(TICK);
    }
}

pub fn start() -> Result<()> {
    *THREAD.lock() = Some(signals::spawn("volley/verify", keep_time)?);
    Ok(())
}

pub fn finish() {
    IS_OVER.store(true, Relaxed);
    THREAD.lock().take().inspect(|handle| handle.thread().unpark()).map(JoinHandle::join);
    release_all();
    report_older_than(Duration::ZERO);
}
