//! A profile's timelines in the JSON of the Trace Event Format, which Perfetto opens.
//!
//! A rank is a process, and a call is a slice. The *n*th message that is sent with a communicator, source and tag gets an
//! arrow to the *n*th that is received with them.

use std::collections::BTreeMap;
use std::io::{self, Write};

use serde_json::{Value, json};

use crate::record::{Message, Profile, Slice};

fn microseconds(nanoseconds: u64) -> f64 {
    nanoseconds as f64 / 1000.0
}

/// One end of an arrow: its time, rank, thread and bytes.
type End = (u64, u32, usize, u64);

pub fn write(profile: &Profile, to: &mut dyn Write) -> io::Result<()> {
    write!(to, r#"{{"displayTimeUnit":"ns","traceEvents":["#)?;
    let mut separator = "";
    let mut emit = |event: Value| writeln!(to, "{}{event}", std::mem::replace(&mut separator, ","));
    let locations = Vec::from_iter(profile.sites.iter().map(|site| site.location()));
    // The sends and the receives of each receiver and stream.
    let mut streams = BTreeMap::<(u32, u64), [Vec<End>; 2]>::new();
    // Perfetto keeps the numbers 0 for the kernel, and wants those of threads to be unique.
    let (pid_of, mut tid) = (|rank: u32| u64::from(rank) + 1, profile.size as usize);
    for rank in &profile.ranks {
        let (pid, name) = (pid_of(rank.rank), format!("rank {} on {}", rank.rank, rank.host));
        emit(json!({"ph": "M", "name": "process_name", "pid": pid, "args": {"name": name}}))?;
        emit(json!({"ph": "M", "name": "process_sort_index", "pid": pid, "args": {"sort_index": pid}}))?;
        for (number, thread) in rank.threads.iter().enumerate() {
            let Some(timeline) = &thread.timeline else { continue };
            tid += 1;
            let name = format!("thread {number}");
            emit(json!({"ph": "M", "name": "thread_name", "pid": pid, "tid": tid, "args": {"name": name}}))?;
            for &Slice(call, start, end) in &timeline.slices {
                let site = thread.calls[usize::from(call)].site as usize;
                emit(json!({
                    "ph": "X", "name": profile.sites[site].function, "cat": "call", "pid": pid, "tid": tid,
                    "ts": microseconds(start), "dur": microseconds(end.saturating_sub(start)),
                    "args": {"at": locations[site]},
                }))?;
            }
            if let Some(&Slice(_, _, end)) = timeline.slices.last().filter(|_| timeline.is_cut) {
                emit(json!({
                    "ph": "X", "name": "not recorded: raise VOLLEY_PROFILE_EVENTS", "cat": "cut", "pid": pid, "tid": tid,
                    "ts": microseconds(end), "dur": microseconds(thread.ended.saturating_sub(end)),
                }))?;
            }
            for (side, messages) in [&timeline.sends, &timeline.receives].into_iter().enumerate() {
                for &Message(time, receiver, stream, bytes) in messages {
                    streams.entry((receiver, stream)).or_default()[side].push((time, rank.rank, tid, bytes));
                }
            }
        }
    }
    let arrows = streams.into_values().flat_map(|mut ends| {
        ends.iter_mut().for_each(|ends| ends.sort_by_key(|end| end.0));
        let [sends, receives] = ends;
        sends.into_iter().zip(receives)
    });
    for (id, (send, receive)) in (1_u64..).zip(arrows) {
        for (phase, (time, rank, tid, bytes)) in [("s", send), ("f", receive)] {
            emit(json!({
                "ph": phase, "bp": "e", "name": "message", "cat": "message", "id": id, "pid": pid_of(rank), "tid": tid,
                "ts": microseconds(time), "args": {"bytes": bytes},
            }))?;
        }
    }
    writeln!(to, "]}}")
}
