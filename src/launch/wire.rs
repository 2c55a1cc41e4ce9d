//! The lines of the PMI-1 protocol, such as `cmd=get_result rc=0 value=2a`. Parsing is pure, and takes any bytes.

use std::fmt;
use std::str::FromStr;

/// No request is longer than this. A reply may be: Slurm gives the nodes of all ranks in one line.
pub const LONGEST_LINE: usize = 4096;

/// A request or a reply. Launchers order the fields differently, so they are found by key.
#[derive(Debug)]
pub struct Message(String);

impl Message {
    /// Removes the first line from `received`, if all of it is there. A line of over `longest` bytes is cut in pieces.
    pub fn take(received: &mut Vec<u8>, longest: usize) -> Option<Message> {
        let end = match received.iter().take(longest).position(|&byte| byte == b'\n') {
            Some(newline) => newline + 1,
            None if received.len() >= longest => longest,
            None => return None,
        };
        let message = Message(String::from_utf8_lossy(received[..end].trim_ascii()).into_owned());
        received.drain(..end);
        received.shrink_to(LONGEST_LINE);
        Some(message)
    }

    pub fn field(&self, key: &str) -> Option<&str> {
        self.0.split_ascii_whitespace().find_map(|pair| pair.strip_prefix(key)?.strip_prefix('='))
    }

    pub fn number<T: FromStr>(&self, key: &str) -> Option<T> {
        self.field(key)?.parse().ok()
    }

    pub fn command(&self) -> &str {
        self.field("cmd").unwrap_or_default()
    }

    /// A reply has succeeded unless it has a return code other than 0.
    pub fn succeeded(&self) -> bool {
        self.field("rc").is_none_or(|code| code == "0")
    }
}

impl fmt::Display for Message {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{:?}", self.0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn fields_are_found_by_key_in_any_order() {
        let mut received =
            b"cmd=get_result msg=success valuex=1 value=a=b rc=0\nrc=-1 cmd=put_result \r\ncmd=bar".to_vec();
        let first = Message::take(&mut received, LONGEST_LINE).unwrap();
        assert_eq!((first.command(), first.field("value"), first.succeeded()), ("get_result", Some("a=b"), true));
        let second = Message::take(&mut received, LONGEST_LINE).unwrap();
        assert_eq!((second.command(), second.number("rc"), second.succeeded()), ("put_result", Some(-1), false));
        assert!(Message::take(&mut received, LONGEST_LINE).is_none());
        assert_eq!(received, b"cmd=bar");
    }

    #[test]
    fn an_endless_line_does_not_pile_up() {
        let mut received = vec![0xff; LONGEST_LINE + 1];
        assert_eq!(Message::take(&mut received, LONGEST_LINE).unwrap().command(), "");
        assert_eq!(received.len(), 1);
    }
}
