//! Which ranks read the launcher's standard input.

use std::fmt;
use std::io::{self, PipeWriter, Read, Write};
use std::sync::Arc;
use std::sync::mpsc::{SyncSender, sync_channel};
use std::thread;

use crate::Result;

/// How many reads one rank may be behind the others before they have to wait for it.
const BACKLOG: usize = 1024;

#[derive(Clone, Copy, PartialEq)]
pub enum Readers {
    Nobody,
    One(usize),
    All,
}

impl Default for Readers {
    fn default() -> Readers {
        Readers::One(0)
    }
}

impl fmt::Display for Readers {
    fn fmt(&self, text: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Readers::Nobody => write!(text, "none"),
            Readers::One(rank) => write!(text, "{rank}"),
            Readers::All => write!(text, "all"),
        }
    }
}

impl Readers {
    pub fn parse(text: &str) -> Result<Readers> {
        match text.trim().to_ascii_lowercase().as_str() {
            "none" => Ok(Readers::Nobody),
            "all" => Ok(Readers::All),
            rank => Ok(Readers::One(rank.parse().map_err(|_| format!("{text:?} must be one rank, all or none"))?)),
        }
    }
}

/// Copies standard input to each of `pipes`, on threads that end with the process.
pub fn copy_to(pipes: Vec<PipeWriter>) -> io::Result<()> {
    if pipes.is_empty() {
        return Ok(());
    }
    let mut queues = pipes.into_iter().map(feed).collect::<io::Result<Vec<_>>>()?;
    let copy = move || {
        let mut bytes = vec![0; 1 << 16];
        while let (false, Ok(len @ 1..)) = (queues.is_empty(), io::stdin().read(&mut bytes)) {
            let bytes = Arc::<[u8]>::from(&bytes[..len]);
            queues.retain(|queue| queue.send(bytes.clone()).is_ok());
        }
    };
    thread::Builder::new().spawn(copy).map(drop)
}

fn feed(mut pipe: PipeWriter) -> io::Result<SyncSender<Arc<[u8]>>> {
    let (sender, queue) = sync_channel::<Arc<[u8]>>(BACKLOG);
    thread::Builder::new().spawn(move || queue.into_iter().try_for_each(|bytes| pipe.write_all(&bytes)))?;
    Ok(sender)
}
