//! Tells observers what requests wait for, and how they end.

use crate::base::call;
use crate::base::events::{Envelope, Event, Need};
use crate::completion::{Awaited, Record, Status};

/// What `record` needs. It was pending a moment ago, and a wrong answer for one that no longer is does no harm.
pub fn need(record: &Record) -> Need {
    let context = record.context();
    match record.awaited() {
        Awaited::Send { dest, .. } => Need::Receiver { context, rank: dest },
        Awaited::Receive { source, .. } => Need::Sender { context, rank: source },
        Awaited::Other => Need::Operation,
    }
}

/// The same for the first of several to complete. Which sender that takes shows only afterwards.
pub fn need_of_any<'a>(mut records: impl ExactSizeIterator<Item = &'a Record>) -> Need {
    let (count, first) = (records.len(), records.next().map_or(Need::Operation, need));
    let is_receive = |need: Need| matches!(need, Need::Sender { .. });
    let is_open = count > 1 && (is_receive(first) || records.map(need).any(is_receive));
    if is_open { Need::Sender { context: 0, rank: Status::ANY } } else { first }
}

/// The end of a wait for `record`.
pub fn served(record: &Record) -> Event {
    Event::Served { context: record.context(), rank: record.status().source }
}

/// Notes that the program concludes a complete `record`, and its message if it is that of a receive.
pub fn note_concluded(record: &Record) {
    let Status { source, tag, bytes, .. } = record.status();
    call::tell(Event::Concluded { request: record.key().0, source, tag });
    if source >= 0 && record.worker().is_some() {
        call::tell(Event::Received { envelope: Envelope { context: record.context(), source, tag }, bytes });
    }
}
