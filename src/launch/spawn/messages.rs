//! What the library and the `mpiexec` of a spawned job tell each other over a socket. The tools share this file.
//!
//! The library sends a [`Request`] and gets an [`Answer`]. A job that has started is later told its [`Fate`], and sends
//! its [`Outcome`] when it ends. Every value is a length and then bytes, so any text arrives intact.

use std::ffi::OsString;
use std::io::{self, Read, Write};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::os::unix::net::UnixStream;

/// The first argument with which the library runs `volley`, whose standard input is then the socket.
pub const AS_AGENT: &str = "as-agent";

pub trait Value: Sized {
    fn encode(&self) -> Vec<u8>;
    fn decode(bytes: &[u8]) -> Option<Self>;
}

/// Declares a structure that is a [`Value`].
macro_rules! record {
    ($(#[$doc:meta])* $name:ident { $($(#[$meaning:meta])* $field:ident: $type:ty,)* }) => {
        $(#[$doc])*
        #[derive(Clone, Debug, Default, PartialEq)]
        pub struct $name { $($(#[$meaning])* pub $field: $type,)* }

        impl Value for $name {
            fn encode(&self) -> Vec<u8> {
                [$(framed(&self.$field)),*].concat()
            }

            fn decode(mut bytes: &[u8]) -> Option<$name> {
                Some($name { $($field: take(&mut bytes)?,)* })
            }
        }
    };
}

record! {
    /// One program of a new job, as the user has asked for it.
    Program {
        command: OsString,
        arguments: Vec<OsString>,
        count: usize,
        /// The keys and values of its info object.
        hints: Vec<(String, String)>,
    }
}

record! {
    Request {
        programs: Vec<Program>,
        /// What the processes get besides the variables that they inherit.
        variables: Vec<(OsString, OsString)>,
        /// `None` asks only for the commands that another launcher is to run.
        start: Option<Start>,
    }
}

record! {
    /// How to start a job on this host.
    Start {
        /// What its PMI server holds from the beginning.
        values: Vec<(String, String)>,
        universe_size: usize,
        /// The id of a process. The job may use the CPUs that any thread of it may.
        cpus_of: usize,
    }
}

record! {
    Answer {
        /// If there is one, the rest is empty.
        refusal: Option<Refusal>,
        /// The id of the `mpiexec` that has started the job.
        pid: usize,
        /// One for each program.
        commands: Vec<Command>,
    }
}

record! {
    Refusal {
        is_bad_hint: bool,
        message: String,
    }
}

record! {
    /// One program, with its hints applied.
    Command {
        count: usize,
        /// Runs of ranks, each a host and a count. Empty if the launcher may choose.
        hosts: Vec<(String, usize)>,
        /// Whether the launcher may not know those hosts yet.
        adds_hosts: bool,
        /// The arguments with which `volley` becomes a rank. They hold only letters, digits, dashes and %.
        arguments: Vec<String>,
    }
}

record! {
    /// Until a job is told this, it ends when the socket closes.
    Fate {
        /// Whether it may now outlive the socket. If not, the other end has passed to its parents' `mpiexec`.
        is_independent: bool,
    }
}

record! {
    Outcome {
        status: usize,
        /// Empty for a success.
        message: String,
        /// Whether the only failure is that all ranks have died, in a job that tolerates deaths.
        has_died_out: bool,
    }
}

pub fn send(mut socket: &UnixStream, message: &impl Value) -> io::Result<()> {
    socket.write_all(&framed(message))
}

/// Waits for the next message. `None` if the other end has gone, or sends something else.
pub fn receive<T: Value>(mut socket: &UnixStream) -> Option<T> {
    let (mut len, mut bytes) = ([0; 4], Vec::new());
    socket.read_exact(&mut len).ok()?;
    let len = u32::from_le_bytes(len).into();
    socket.take(len).read_to_end(&mut bytes).ok().filter(|&read| read as u64 == len)?;
    T::decode(&bytes)
}

fn framed(value: &impl Value) -> Vec<u8> {
    let bytes = value.encode();
    [&(bytes.len() as u32).to_le_bytes()[..], &bytes].concat()
}

/// Removes a framed value from the start of `bytes`.
fn take<T: Value>(bytes: &mut &[u8]) -> Option<T> {
    let (&len, rest) = bytes.split_first_chunk()?;
    let (value, rest) = rest.split_at_checked(u32::from_le_bytes(len) as usize)?;
    *bytes = rest;
    T::decode(value)
}

impl Value for OsString {
    fn encode(&self) -> Vec<u8> {
        self.as_bytes().into()
    }

    fn decode(bytes: &[u8]) -> Option<OsString> {
        Some(OsString::from_vec(bytes.into()))
    }
}

impl Value for String {
    fn encode(&self) -> Vec<u8> {
        self.as_bytes().into()
    }

    fn decode(bytes: &[u8]) -> Option<String> {
        String::from_utf8(bytes.into()).ok()
    }
}

impl Value for usize {
    fn encode(&self) -> Vec<u8> {
        self.to_le_bytes().into()
    }

    fn decode(bytes: &[u8]) -> Option<usize> {
        bytes.try_into().ok().map(usize::from_le_bytes)
    }
}

impl Value for bool {
    fn encode(&self) -> Vec<u8> {
        vec![u8::from(*self)]
    }

    fn decode(bytes: &[u8]) -> Option<bool> {
        Some(bytes == [1])
    }
}

impl<T: Value> Value for Option<T> {
    fn encode(&self) -> Vec<u8> {
        self.as_ref().map(framed).unwrap_or_default()
    }

    fn decode(mut bytes: &[u8]) -> Option<Option<T>> {
        if bytes.is_empty() { Some(None) } else { take(&mut bytes).map(Some) }
    }
}

impl<T: Value> Value for Vec<T> {
    fn encode(&self) -> Vec<u8> {
        self.iter().flat_map(framed).collect()
    }

    fn decode(mut bytes: &[u8]) -> Option<Vec<T>> {
        std::iter::from_fn(|| (!bytes.is_empty()).then(|| take(&mut bytes))).collect()
    }
}

impl<A: Value, B: Value> Value for (A, B) {
    fn encode(&self) -> Vec<u8> {
        [framed(&self.0), framed(&self.1)].concat()
    }

    fn decode(mut bytes: &[u8]) -> Option<(A, B)> {
        Some((take(&mut bytes)?, take(&mut bytes)?))
    }
}
