//! What the checker has to say about one fault.

use serde::{Deserialize, Serialize};

use super::site::Site;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Debug, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Severity {
    /// A leak, or something that works here and may not elsewhere.
    Warning,
    Error,
}

macro_rules! kinds {
    ($($variant:ident $name:literal,)*) => {
        #[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
        pub enum Kind { $(#[serde(rename = $name)] $variant,)* }

        impl Kind {
            /// The name by which users look it up and silence it.
            pub fn name(self) -> &'static str {
                match self { $(Kind::$variant => $name,)* }
            }
        }
    };
}

kinds! {
    Signature "signature",
    BufferChanged "buffer-changed",
    BufferFreed "buffer-freed",
    BufferOverlap "buffer-overlap",
    BufferOverrun "buffer-overrun",
    BufferUnmapped "buffer-unmapped",
    Threads "threads",
    Nonstandard "nonstandard",
    Leak "leak",
    Crash "crash",
    NeedsBuffering "needs-buffering",
    EarlyReadySend "early-ready-send",
    Disagreement "disagreement",
    Conflict "conflict",
    Assertion "assertion",
    SplitCollective "split-collective",
    NeverReceived "never-received",
    NeverCompleted "never-completed",
}

/// One of the calls that a fault involves.
#[derive(Clone, Serialize, Deserialize)]
pub struct Side {
    /// In `MPI_COMM_WORLD`.
    pub rank: u32,
    pub site: Site,
    /// What the call does, with the values that matter.
    pub detail: String,
}

/// Two are the same fault if they differ only in ranks and details.
#[derive(Clone, Serialize, Deserialize)]
pub struct Finding {
    pub severity: Severity,
    pub kind: Kind,
    /// It holds no value that may differ from one time to the next.
    pub summary: String,
    pub sides: Vec<Side>,
    /// What to change.
    pub advice: String,
}

impl Finding {
    pub fn new(severity: Severity, kind: Kind, summary: impl Into<String>, advice: impl Into<String>) -> Finding {
        Finding { severity, kind, summary: summary.into(), sides: Vec::new(), advice: advice.into() }
    }

    pub fn error(kind: Kind, summary: impl Into<String>, advice: impl Into<String>) -> Finding {
        Finding::new(Severity::Error, kind, summary, advice)
    }

    pub fn side(mut self, rank: u32, site: &Site, detail: impl Into<String>) -> Finding {
        self.sides.push(Side { rank, site: site.clone(), detail: detail.into() });
        self
    }
}
