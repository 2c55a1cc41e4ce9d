//! A node's part in finding hangs among all nodes: a [`Detector`] of deadlocks, and another of likely hangs.
//!
//! A likely hang within one node is sent to the first, which prints the job's only notice.

use std::time::{Duration, Instant};

use super::detector::Detector;
use super::notice::Notifier;
use super::report::Reporter;
use crate::transport::heartbeat::{Destination, Listener};

// The first byte of a message.
const CERTAIN: u8 = 0;
const LIKELY: u8 = 1;
const FINDINGS: u8 = 2;

/// A likely hang within a node waits this long, so that a notice with the table of the whole job can come first.
const WHOLE_JOB_FIRST: Duration = Duration::from_secs(5);

struct HangListener {
    certain: Detector<Reporter>,
    likely: Detector<Notifier>,
    notifier: Notifier,
    is_first: bool,
    /// Since when a hang within this node has been likely.
    found_at: Option<Instant>,
}

impl Reporter {
    pub fn detector(self) -> Box<dyn Listener> {
        let (notifier, is_first) = (Notifier(self), self.pages.node.me().rank() == 0);
        let (certain, likely) =
            (Detector::new(self, is_first, self.job_size), Detector::new(notifier, is_first, self.job_size));
        Box::new(HangListener { certain, likely, notifier, is_first, found_at: None })
    }
}

impl HangListener {
    /// Returns the message for the first node, if there is one.
    fn look_nearby(&mut self) -> Option<(Destination, Vec<u8>)> {
        let hang = self.notifier.is_wanted().then(|| self.notifier.find_any()).flatten();
        self.found_at = hang.is_some().then(|| self.found_at.unwrap_or_else(Instant::now));
        self.found_at.filter(|found_at| found_at.elapsed() >= WHOLE_JOB_FIRST)?;
        let findings = self.notifier.claim_nearby(&hang?)?;
        if self.is_first {
            self.notifier.notify(&findings);
            return None;
        }
        Some((Destination::First, findings.into_bytes()))
    }
}

impl Listener for HangListener {
    fn hear(&mut self, message: Option<&[u8]>) -> Vec<(Destination, Vec<u8>)> {
        let mut messages = Vec::new();
        let mut send = |kind: u8, bodies: Vec<(Destination, Vec<u8>)>| {
            messages.extend(bodies.into_iter().map(|(to, body)| (to, [&[kind], &body[..]].concat())))
        };
        match message {
            Some([CERTAIN, body @ ..]) => send(CERTAIN, self.certain.hear(Some(body))),
            Some([LIKELY, body @ ..]) => send(LIKELY, self.likely.hear(Some(body))),
            Some([FINDINGS, body @ ..]) => self.notifier.relay(&String::from_utf8_lossy(body)),
            Some(_) => {}
            None => {
                send(CERTAIN, self.certain.hear(None));
                send(LIKELY, self.likely.hear(None));
                send(FINDINGS, Vec::from_iter(self.look_nearby()));
            }
        }
        messages
    }
}
