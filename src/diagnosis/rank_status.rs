//! What one process waits for, and how that is encoded on its status page.
//!
//! The `volley` command compiles this file too, and reads the pages of a running job from outside.

/// The words of a status, which is the first half of a page. The shared memory begins with the node's page, the header,
/// and then has one for each process.
pub const WORDS: usize = 128;
/// The first word of the header. Its last byte is the version of this layout, which lasts only as long as a job.
pub const MAGIC: u64 = u64::from_le_bytes(*b"volley\0\x02");
/// The words of the header that hold the numbers of the node's processes and of the job's.
pub const PROCESSES: usize = 1;
pub const JOB_SIZE: usize = 2;
/// The one that holds the job's name.
pub const JOB: usize = 5;
/// Stands in a status's text for each of its peers in turn, so that the statuses of ranks that wait alike are equal.
pub const PEER: char = '\u{1}';

/// The first word of a status is the sequence lock's count, and the text follows the numbers.
const TEXT: usize = PEERS + NAMED_PEERS;
const PEERS: usize = CONNECTED + 1 + NAMED_JOBS;
const CONNECTED: usize = TRAFFIC + 2;
const TRAFFIC: usize = 8 + NAMED_NEEDS;
const NAMED_NEEDS: usize = 4;
pub const NAMED_JOBS: usize = 8;
pub const NAMED_PEERS: usize = 6;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct RankStatus {
    /// The rank in `MPI_COMM_WORLD`.
    pub process: u32,
    pub pid: u32,
    pub wait: Option<RankWait>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct RankWait {
    /// The second of the Unix epoch in which it began.
    pub since: u64,
    pub text: String,
    /// For each [`PEER`], the rank that it stands for, and the process's own in the same communicator.
    pub peers: Vec<[i32; 2]>,
    /// The depths of the process's queues.
    pub posted: u64,
    pub unexpected: u64,
    pub proof: Option<Proof>,
}

/// Evidence that a process is blocked: it does nothing while its doorbell still has `event_count`, and only the
/// processes that it `needs` can end its wait.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Proof {
    pub event_count: u32,
    pub needs: WaitsFor,
    /// How many frames and operations it has begun on the network, and how many have ended at it.
    pub traffic: [u64; 2],
    /// The names of the other jobs with which it has a communicator, at most [`NAMED_JOBS`].
    pub connected: Vec<u64>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum WaitsFor {
    /// It is in `MPI_Finalize`, and will start nothing whatever happens.
    Nothing,
    /// The program of one of these processes must go on. They have their global names.
    OneOf(Vec<u64>),
    /// Any process of its job, or of those that are connected.
    Anyone,
}

impl RankStatus {
    pub fn proof(&self) -> Option<&Proof> {
        self.wait.as_ref()?.proof.as_ref()
    }

    /// A text that is too long is cut short.
    pub fn encode(&self) -> [u64; WORDS] {
        let mut words = [0; WORDS];
        words[1] = u64::from(self.process) << 32 | u64::from(self.pid);
        let Some(wait) = &self.wait else { return words };
        for (word, &[peer, own]) in words[PEERS..TEXT].iter_mut().zip(&wait.peers) {
            *word = u64::from(peer as u32) << 32 | u64::from(own as u32);
        }
        words[2..6].copy_from_slice(&[wait.since.max(1), wait.peers.len() as u64, wait.posted, wait.unexpected]);
        if let Some(Proof { event_count, needs, traffic, connected }) = &wait.proof {
            words[TRAFFIC..CONNECTED].copy_from_slice(traffic);
            words[CONNECTED] = connected.len() as u64;
            words[CONNECTED + 1..PEERS][..connected.len()].copy_from_slice(connected);
            words[6] = u64::from(*event_count);
            words[7] = match needs {
                WaitsFor::Nothing => 1,
                WaitsFor::OneOf(processes) if (1..=NAMED_NEEDS).contains(&processes.len()) => {
                    words[8..][..processes.len()].copy_from_slice(processes);
                    2 + processes.len() as u64
                }
                _ => 2,
            };
        }
        for (word, bytes) in words[TEXT..].iter_mut().zip(wait.text.as_bytes().chunks(8)) {
            *word = u64::from_le_bytes(std::array::from_fn(|index| bytes.get(index).copied().unwrap_or(0)));
        }
        words
    }

    pub fn decode(words: &[u64; WORDS]) -> RankStatus {
        let needs = match words[7] {
            0 => None,
            1 => Some(WaitsFor::Nothing),
            2 => Some(WaitsFor::Anyone),
            count => Some(WaitsFor::OneOf(words[8..TRAFFIC].iter().take(count as usize - 2).copied().collect())),
        };
        let wait = (words[2] != 0).then(|| {
            let text: Vec<u8> =
                words[TEXT..].iter().flat_map(|word| word.to_le_bytes()).take_while(|&byte| byte != 0).collect();
            RankWait {
                since: words[2],
                text: String::from_utf8_lossy(&text).into_owned(),
                peers: words[PEERS..TEXT]
                    .iter()
                    .take(words[3] as usize)
                    .map(|&word| [(word >> 32) as i32, word as i32])
                    .collect(),
                posted: words[4],
                unexpected: words[5],
                proof: needs.map(|needs| Proof {
                    event_count: words[6] as u32,
                    needs,
                    traffic: [words[TRAFFIC], words[TRAFFIC + 1]],
                    connected: words[CONNECTED + 1..PEERS].iter().take(words[CONNECTED] as usize).copied().collect(),
                }),
            }
        });
        RankStatus { process: (words[1] >> 32) as u32, pid: words[1] as u32, wait }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_status_survives_encoding_and_many_needs_become_anyone() {
        let status = |needs| {
            let proof = Some(Proof { event_count: 9, needs, traffic: [10, 11], connected: vec![12, 13] });
            let wait = RankWait {
                since: 5,
                text: "MPI_Recv é".into(),
                peers: vec![[-1, 2], [3, 4]],
                posted: 3,
                unexpected: 4,
                proof,
            };
            RankStatus { process: 7, pid: 8, wait: Some(wait) }
        };
        for needs in [WaitsFor::Nothing, WaitsFor::Anyone, WaitsFor::OneOf(vec![0, 3])] {
            assert_eq!(RankStatus::decode(&status(needs.clone()).encode()), status(needs));
        }
        assert_eq!(RankStatus::decode(&status(WaitsFor::OneOf((0..5).collect())).encode()), status(WaitsFor::Anyone));
    }
}
