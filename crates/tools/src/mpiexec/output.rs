//! Forwarding the ranks' output in whole lines, on a thread of its own. Bytes pass unchanged.
//!
//! Part of a line goes out early only when it is very long, or on a terminal, where it may be a prompt.

use std::collections::BTreeSet;
use std::io::{self, IsTerminal};
use std::os::fd::{BorrowedFd, OwnedFd};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use rustix::buffer::spare_capacity;
use rustix::event::{PollFd, PollFlags, Timespec, epoll, poll};
use rustix::io::{Errno, ioctl_fionread, read, retry_on_intr, write};
use rustix::stdio;

use crate::{Failure, Result};

const LONGEST_LINE: usize = 1 << 20;
/// How often a terminal gets the unfinished lines. Also how much silence, after the ranks have ended, shows that
/// whatever still holds their pipes has no more to say.
const PATIENCE: Duration = Duration::from_millis(250);
/// How long a program that a rank has left behind may go on talking.
const AFTERMATH: Duration = Duration::from_secs(3);

struct Stream {
    pipe: Option<OwnedFd>,
    to: BorrowedFd<'static>,
    to_terminal: bool,
    tag: String,
    unfinished: Vec<u8>,
    /// The start of the current line has gone out already.
    mid_line: bool,
}

pub struct Output {
    epoll: OwnedFd,
    tags: bool,
    streams: Vec<Stream>,
    open: usize,
    /// The streams that have an unfinished line for a terminal.
    prompts: BTreeSet<usize>,
    lost: Option<Errno>,
}

pub struct Forwarding {
    thread: JoinHandle<io::Result<()>>,
    ranks_have_ended: Arc<AtomicBool>,
}

impl Output {
    pub fn new(tags: bool) -> io::Result<Output> {
        let epoll = epoll::create(epoll::CreateFlags::CLOEXEC)?;
        Ok(Output { epoll, tags, streams: Vec::new(), open: 0, prompts: BTreeSet::new(), lost: None })
    }

    /// Adds a rank's standard output and standard error.
    pub fn add(&mut self, rank: usize, pipes: [OwnedFd; 2]) -> io::Result<()> {
        for (pipe, to) in pipes.into_iter().zip([stdio::stdout(), stdio::stderr()]) {
            let key = epoll::EventData::new_u64(self.streams.len() as u64);
            epoll::add(&self.epoll, &pipe, key, epoll::EventFlags::IN)?;
            let tag = if self.tags { format!("[{rank}] ") } else { String::new() };
            let (pipe, to_terminal) = (Some(pipe), to.is_terminal());
            self.streams.push(Stream { pipe, to, to_terminal, tag, unfinished: Vec::new(), mid_line: false });
            self.open += 1;
        }
        Ok(())
    }

    pub fn start(self) -> io::Result<Forwarding> {
        let ranks_have_ended = Arc::new(AtomicBool::new(false));
        let flag = ranks_have_ended.clone();
        Ok(Forwarding { thread: thread::Builder::new().spawn(move || self.forward(&flag))?, ranks_have_ended })
    }

    fn forward(mut self, ranks_have_ended: &AtomicBool) -> io::Result<()> {
        let (mut events, mut bytes) = (Vec::with_capacity(64), vec![0; 1 << 16]);
        let (patience, mut prompted) = (Timespec::try_from(PATIENCE).ok(), Instant::now());
        let mut ended = None;
        while self.open > 0 {
            ended = ended.or_else(|| ranks_have_ended.load(Ordering::Acquire).then(Instant::now));
            retry_on_intr(|| epoll::wait(&self.epoll, spare_capacity(&mut events), patience.as_ref()))?;
            if ended.is_some_and(|ended| events.is_empty() || ended.elapsed() >= AFTERMATH) {
                (0..self.streams.len()).for_each(|index| self.drain(index, &mut bytes));
            }
            if self.prompts.is_empty() {
                prompted = Instant::now();
            }
            for event in events.drain(..) {
                self.receive(event.data.u64() as usize, &mut bytes);
            }
            if prompted.elapsed() >= PATIENCE {
                for index in std::mem::take(&mut self.prompts) {
                    self.send(index, self.streams[index].unfinished.len());
                }
            }
        }
        self.lost.map_or(Ok(()), |cause| Err(cause.into()))
    }

    /// Takes what a stream's pipe holds now, and closes it.
    fn drain(&mut self, index: usize, bytes: &mut [u8]) {
        let held = self.streams[index].pipe.as_ref().and_then(|pipe| ioctl_fionread(pipe).ok()).unwrap_or(0);
        for _ in 0..held.div_ceil(bytes.len() as u64) {
            self.receive(index, bytes);
        }
        self.close(index);
    }

    fn receive(&mut self, index: usize, bytes: &mut [u8]) {
        let stream = &mut self.streams[index];
        let Some(Ok(len @ 1..)) = stream.pipe.as_ref().map(|pipe| retry_on_intr(|| read(pipe, &mut *bytes))) else {
            return self.close(index);
        };
        stream.unfinished.extend(&bytes[..len]);
        let held = stream.unfinished.len();
        let after_last_newline = bytes[..len].iter().rev().position(|&byte| byte == b'\n');
        let keep = after_last_newline.unwrap_or(if held < LONGEST_LINE { held } else { 0 });
        if keep > 0 && stream.to_terminal {
            self.prompts.insert(index);
        } else {
            self.prompts.remove(&index);
        }
        self.send(index, held - keep);
    }

    /// Writes the first `len` bytes that a stream holds.
    fn send(&mut self, index: usize, len: usize) {
        let stream = &mut self.streams[index];
        let mut text = Vec::with_capacity(len);
        for line in stream.unfinished[..len].split_inclusive(|&byte| byte == b'\n') {
            if !std::mem::replace(&mut stream.mid_line, !line.ends_with(b"\n")) {
                text.extend(stream.tag.as_bytes());
            }
            text.extend(line);
        }
        stream.unfinished.drain(..len);
        match write_all(stream.to, &text) {
            Ok(()) => {}
            // The reader has gone. Closing the pipe tells the rank so.
            Err(Errno::PIPE) => {
                stream.unfinished.clear();
                self.close(index);
            }
            Err(cause) => self.lost = Some(cause),
        }
    }

    fn close(&mut self, index: usize) {
        if self.streams[index].pipe.take().is_some() {
            self.open -= 1;
            self.send(index, self.streams[index].unfinished.len());
        }
    }
}

impl Forwarding {
    /// Waits for the rest of the output, once the ranks have ended.
    pub fn finish(self) -> Result<()> {
        self.ranks_have_ended.store(true, Ordering::Release);
        match self.thread.join() {
            Ok(Err(cause)) => {
                Err(Failure { message: format!("some of the job's output was lost: {cause}"), status: 1 })
            }
            _ => Ok(()),
        }
    }
}

/// Also where another program has made the file non-blocking.
fn write_all(to: BorrowedFd, mut bytes: &[u8]) -> rustix::io::Result<()> {
    while !bytes.is_empty() {
        match write(to, bytes) {
            Ok(written) => bytes = &bytes[written..],
            Err(Errno::AGAIN | Errno::INTR) => drop(poll(&mut [PollFd::new(&to, PollFlags::OUT)], None)),
            Err(cause) => return Err(cause),
        }
    }
    Ok(())
}
