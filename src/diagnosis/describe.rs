//! Puts what a process's sleeping threads wait for into words, and works out which processes could end their waits.

use std::fmt::Write;

use super::callers;
use super::rank_status::{NAMED_PEERS, PEER, RankWait, WaitsFor};
use crate::completion::{Awaited, Status};
use crate::p2p::{Channel, Context};
use crate::protocol::Statistics;
use crate::worker::{Pool, Sleeper};

const THREADS_SHOWN: usize = 4;
const MESSAGES_SHOWN: usize = NAMED_PEERS - THREADS_SHOWN;

pub struct NamedComm {
    pub name: String,
    pub channel: Channel,
}

/// Looks up the names that the program has given its objects. `capi` implements it, since it keeps the handles.
pub trait ObjectNames: Sync {
    fn communicator(&self, context: Context) -> Option<NamedComm>;
    /// The communicator, window or file with this handle.
    fn object(&self, handle: isize) -> Option<String>;
}

/// The processes whose programs could wake one of `sleepers`. Only a plain send or receive narrows that down.
pub fn needs(sleepers: &[Sleeper], names: &dyn ObjectNames) -> WaitsFor {
    let peer = |&(context, awaited): &(u64, Awaited)| {
        let (Awaited::Send { dest: peer, .. } | Awaited::Receive { source: peer, .. }) = awaited else { return None };
        let context = Some(Context::from_bits(context)).filter(|context| context.plane() == 0)?;
        let peers = names.communicator(context)?.channel.peers().clone();
        usize::try_from(peer).ok().filter(|&peer| peer < peers.len()).map(|peer| peers.process(peer).to_bits())
    };
    let mut processes = Vec::new();
    for sleeper in sleepers {
        match sleeper.awaited.iter().map(peer).collect::<Option<Vec<_>>>() {
            // A thread that polls may test other things in turn.
            Some(peers) if !peers.is_empty() && sleeper.polling.is_none() => processes.extend(peers),
            _ => return WaitsFor::Anyone,
        }
    }
    processes.sort_unstable();
    processes.dedup();
    WaitsFor::OneOf(processes)
}

/// The status for `sleepers`, as yet without a time or a proof.
pub fn describe(sleepers: &[Sleeper], pool: &Pool, statistics: &Statistics, names: &dyn ObjectNames) -> RankWait {
    let wait =
        RankWait { posted: statistics.posted as u64, unexpected: statistics.unexpected as u64, ..RankWait::default() };
    let mut writer = Writer { names, wait };
    sleepers.iter().take(THREADS_SHOWN).for_each(|sleeper| writer.sleeper(sleeper));
    if sleepers.len() > THREADS_SHOWN {
        writer.line(format_args!("and {} more threads", sleepers.len() - THREADS_SHOWN));
    }

    let receives: Vec<_> = sleepers.iter().flat_map(|sleeper| &sleeper.awaited).collect();
    let mut messages = pool.unexpected_messages();
    messages.retain(|&(context, _)| Context::from_bits(context).plane() == 0);
    let mismatch = |&(context, status): &(u64, Status)| {
        receives.iter().filter_map(|&&receive| mismatch(receive, context, status)).next()
    };
    messages.sort_by_cached_key(|message| mismatch(message).is_none());
    for message @ (context, status) in messages.iter().take(MESSAGES_SHOWN) {
        let (source, comm) = writer.address(*context, status.source);
        let heading =
            mismatch(message).map_or("not received".to_string(), |field| format!("near miss, with another {field}"));
        writer.line(format_args!("{heading}: {} bytes from {source}, tag {}, on {comm}", status.bytes, status.tag));
    }
    writer.wait
}

/// The one field in which a message fails to match a receive.
fn mismatch((wanted_context, awaited): (u64, Awaited), context: u64, status: Status) -> Option<&'static str> {
    let Awaited::Receive { source, tag } = awaited else { return None };
    let differs = |wanted, found| wanted != Status::ANY && wanted != found;
    match (wanted_context != context, differs(source, status.source), differs(tag, status.tag)) {
        (true, false, false) => Some("communicator"),
        (false, true, false) => Some("source"),
        (false, false, true) => Some("tag"),
        _ => None,
    }
}

struct Writer<'a> {
    names: &'a dyn ObjectNames,
    wait: RankWait,
}

impl Writer<'_> {
    fn line(&mut self, line: std::fmt::Arguments) {
        let separator = if self.wait.text.is_empty() { "" } else { "\n" };
        let _cannot_fail = write!(self.wait.text, "{separator}{line}");
    }

    fn sleeper(&mut self, sleeper: &Sleeper) {
        let call = sleeper.call.name;
        let operation = |verb, peer, tag, comm| {
            let tag = if tag == Status::ANY { "any tag".to_string() } else { format!("tag {tag}") };
            format!(": {verb} {peer}, {tag}, on {comm}")
        };
        let what = match sleeper.awaited.first() {
            Some(&(context, Awaited::Send { dest, tag })) if Context::from_bits(context).plane() == 0 => {
                let (dest, comm) = self.address(context, dest);
                operation("send to", dest, tag, comm)
            }
            Some(&(context, Awaited::Receive { source, tag })) if Context::from_bits(context).plane() == 0 => {
                let (source, comm) = self.address(context, source);
                operation("receive from", source, tag, comm)
            }
            Some(&(context @ 1.., _)) if context != Context::FINISH.to_bits() => {
                format!(" on {}", self.address(context, Status::ANY).1)
            }
            _ => self
                .names
                .object(sleeper.call.subject)
                .map_or(String::new(), |name| format!(" on {}", printable(&name))),
        };
        let (polls, place) =
            (if sleeper.polling.is_some() { "polling with " } else { "" }, callers::mark(call, sleeper.callers()));
        match sleeper.awaited.len() {
            0 | 1 => self.line(format_args!("{polls}{call}{what}{}{place}", sleeper.terms)),
            requests => self.line(format_args!("{polls}{call}{what}, or {} more{place}", requests - 1)),
        }
    }

    /// A peer and its communicator in words.
    fn address(&mut self, context: u64, peer: i32) -> (String, String) {
        let comm = self.names.communicator(Context::from_bits(context));
        let peer = if peer == Status::ANY {
            "any rank".to_string()
        } else {
            self.wait.peers.push([peer, comm.as_ref().map_or(0, |comm| comm.channel.rank() as i32)]);
            PEER.to_string()
        };
        (peer, comm.map_or("a communicator that this rank does not have".to_string(), |comm| printable(&comm.name)))
    }
}

/// Replaces control characters, which could move the terminal's cursor or be taken for [`PEER`].
fn printable(name: &str) -> String {
    name.replace(char::is_control, "?")
}
