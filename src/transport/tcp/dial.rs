//! When to call which of a peer's addresses, and when to give up.
//!
//! A wrong address may swallow packets in silence. So the next is called beside it after a moment, as in RFC 8305.

use std::io::{self, ErrorKind};
use std::net::SocketAddr;
use std::time::{Duration, Instant};

const HEAD_START: Duration = Duration::from_millis(100);
/// A callee that is flooded hangs up on some callers. They try again after this long, and twice as long each time.
const FIRST_PAUSE: Duration = Duration::from_millis(5);
const LONGEST_PAUSE: Duration = Duration::from_millis(500);
const MOST_CALLS: u32 = 16;

struct Candidate {
    address: SocketAddr,
    state: State,
    calls: u32,
}

enum State {
    Due(Instant),
    Calling,
    Failed(io::Error),
}

pub struct Dial(Vec<Candidate>);

impl Dial {
    pub fn new(addresses: Vec<SocketAddr>, now: Instant) -> Dial {
        let candidate = |(address, turn)| Candidate { address, state: State::Due(now + HEAD_START * turn), calls: 0 };
        Dial(addresses.into_iter().zip(0..).map(candidate).collect())
    }

    /// When the next call is due.
    pub fn due(&self) -> Option<Instant> {
        self.0.iter().filter_map(|it| if let State::Due(due) = it.state { Some(due) } else { None }).min()
    }

    /// An address to call now.
    pub fn take_due(&mut self, now: Instant) -> Option<SocketAddr> {
        let candidate = self.0.iter_mut().find(|it| matches!(it.state, State::Due(due) if due <= now))?;
        (candidate.state, candidate.calls) = (State::Calling, candidate.calls + 1);
        Some(candidate.address)
    }

    pub fn note_failure(&mut self, address: SocketAddr, cause: io::Error, now: Instant) {
        let is_meant = |it: &&mut Candidate| it.address == address && matches!(it.state, State::Calling);
        let Some(candidate) = self.0.iter_mut().find(is_meant) else { return };
        let has_hung_up =
            matches!(cause.kind(), ErrorKind::UnexpectedEof | ErrorKind::ConnectionReset | ErrorKind::BrokenPipe);
        candidate.state = match has_hung_up && candidate.calls < MOST_CALLS {
            true => State::Due(now + (FIRST_PAUSE * (1 << (candidate.calls - 1))).min(LONGEST_PAUSE)),
            false => State::Failed(cause),
        };
        if let Some(next) = self.0.iter_mut().find(|it| it.calls == 0) {
            next.state = State::Due(now);
        }
    }

    /// What each address has answered, once all have failed.
    pub fn failure(&self) -> Option<String> {
        let describe = |it: &Candidate| match &it.state {
            State::Failed(cause) => Some(format!("{cause} at {}", it.address)),
            _ => None,
        };
        let causes = self.0.iter().map(describe).collect::<Option<Vec<_>>>()?;
        Some(if causes.is_empty() { "It has no address".into() } else { causes.join("; ") })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn addresses() -> [SocketAddr; 3] {
        ["192.0.2.1:1", "192.0.2.2:1", "192.0.2.3:1"].map(|address| address.parse().unwrap())
    }

    #[test]
    fn the_next_address_follows_a_silence_or_a_failure() {
        let ([first, second, third], start) = (addresses(), Instant::now());
        let (mut dial, later) = (Dial::new(addresses().into(), start), start + HEAD_START);
        assert_eq!(
            [dial.take_due(start), dial.take_due(start), dial.take_due(later)],
            [Some(first), None, Some(second)]
        );
        dial.note_failure(second, ErrorKind::ConnectionRefused.into(), later);
        assert_eq!((dial.take_due(later), dial.due()), (Some(third), None));
        dial.note_failure(third, ErrorKind::HostUnreachable.into(), later);
        assert_eq!(dial.failure(), None);
        dial.note_failure(first, ErrorKind::TimedOut.into(), later);
        assert!(dial.failure().unwrap().starts_with("timed out at 192.0.2.1:1; connection refused at 192.0.2.2:1; "));
    }

    #[test]
    fn a_callee_that_hangs_up_is_called_again_but_not_for_ever() {
        let (mut dial, mut calls) = (Dial::new(addresses()[..1].into(), Instant::now()), 0);
        while let Some(due) = dial.due() {
            let address = dial.take_due(due).unwrap();
            dial.note_failure(address, ErrorKind::ConnectionReset.into(), due);
            calls += 1;
        }
        assert_eq!((calls, dial.failure().is_some()), (MOST_CALLS, true));
    }
}
