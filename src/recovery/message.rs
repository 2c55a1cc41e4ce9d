//! What the recovery protocols say to each other, and its encoding as words.

use crate::job::Process;

/// A fact that every process is to learn. A communicator goes by its [name](crate::protocol::Context::name).
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Notice {
    Failed(Process),
    Revoked(u64),
    /// Some rank has left the communicator's collective call of this number with an error, and takes part in no more.
    Broken(u64, u32),
}

/// What one process brings to an agreement, or several together.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Vote {
    /// The bits that all have set, in each group of an intercommunicator.
    pub flags: [u32; 2],
    /// For a new communicator. A decision has that of the root which made it: one that is lost with its root may have been
    /// acted on, and the messages sent under it must not reach the communicator of the decision that replaces it.
    pub context: u64,
    /// The ranks that any knows to have failed, in ascending order.
    pub failed: Vec<u32>,
    /// Those whose failure all have acknowledged.
    pub acknowledged: Vec<u32>,
}

impl Vote {
    /// Adding a vote twice changes nothing, so it may come by two ways.
    pub fn add(&mut self, other: &Vote) {
        self.flags = [0, 1].map(|group| self.flags[group] & other.flags[group]);
        self.acknowledged.retain(|rank| other.acknowledged.contains(rank));
        self.add_failed(&other.failed);
    }

    pub fn add_failed(&mut self, ranks: &[u32]) {
        self.failed.extend(ranks);
        self.failed.sort_unstable();
        self.failed.dedup();
    }
}

/// A message of the agreement with this `number` on its communicator.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Ballot {
    pub number: u64,
    /// The sender's rank.
    pub from: u32,
    /// Whether the vote is the outcome, and not only that of the sender's subtree.
    pub is_decision: bool,
    pub vote: Vote,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Message {
    /// With none, it only makes a connection, whose loss will show the receiver's death.
    Notices(Vec<Notice>),
    Ballot(u64, Ballot),
}

const NOTICES: u64 = 0;
const BALLOT: u64 = 1;

impl Message {
    pub fn encode(&self) -> Vec<u8> {
        let words = match self {
            Message::Notices(notices) => {
                let each = notices.iter().flat_map(|&notice| match notice {
                    Notice::Failed(process) => [0, process.to_bits(), 0],
                    Notice::Revoked(name) => [1, name, 0],
                    Notice::Broken(name, call) => [2, name, call.into()],
                });
                Vec::from_iter([NOTICES].into_iter().chain(each))
            }
            &Message::Ballot(name, Ballot { number, from, is_decision, ref vote }) => {
                let Vote { flags: [first, second], context, failed, acknowledged } = vote;
                let small = [from, is_decision.into(), *first, *second, failed.len() as u32];
                let small = small.iter().chain(failed).chain(acknowledged).map(|&word| word.into());
                Vec::from_iter([BALLOT, name, number, *context].into_iter().chain(small))
            }
        };
        words.into_iter().flat_map(u64::to_le_bytes).collect()
    }

    pub fn decode(bytes: &[u8]) -> Option<Message> {
        match Vec::from_iter(bytes.as_chunks().0.iter().map(|&word| u64::from_le_bytes(word)))[..] {
            [NOTICES, ref notices @ ..] => {
                let each = notices.as_chunks().0.iter().map(|&[kind, subject, call]| match kind {
                    0 => Some(Notice::Failed(Process::from_bits(subject))),
                    1 => Some(Notice::Revoked(subject)),
                    2 => Some(Notice::Broken(subject, call as u32)),
                    _ => None,
                });
                each.collect::<Option<_>>().map(Message::Notices)
            }
            [BALLOT, name, number, context, from, is_decision, first, second, count, ref ranks @ ..] => {
                let (failed, acknowledged) = ranks.split_at_checked(count as usize)?;
                let [failed, acknowledged] =
                    [failed, acknowledged].map(|ranks| ranks.iter().map(|&rank| rank as u32).collect());
                let vote = Vote { flags: [first as u32, second as u32], context, failed, acknowledged };
                Some(Message::Ballot(name, Ballot { number, from: from as u32, is_decision: is_decision != 0, vote }))
            }
            _ => None,
        }
    }
}
