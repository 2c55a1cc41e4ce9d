//! The thread that turns UCX's events into rings of the bells, since no thread can sleep on a futex and a file at once.
//!
//! A descriptor is watched for one event, and only from the moment that a thread is about to sleep. While messages
//! flow nobody sleeps, so this thread does not run.

use std::mem::MaybeUninit;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};

use rustix::event::epoll::{self, CreateFlags, EventData, EventFlags};
use rustix::event::{EventfdFlags, PollFd, PollFlags, Timespec, eventfd, poll};
use rustix::io::Errno;

use crate::error;
use crate::error::{Error, Result};
use crate::transport::WORKERS;
use crate::transport::shm::Node;

/// Stands for the order to stop, where a worker's number is expected.
const STOP: usize = WORKERS;

pub struct Watcher {
    epoll: OwnedFd,
    stop: OwnedFd,
}

fn failure(cause: Errno) -> Error {
    error!(Other, "cannot watch for UCX's events: {cause}")
}

impl Watcher {
    pub fn new() -> Result<Self> {
        let epoll = epoll::create(CreateFlags::CLOEXEC).map_err(failure)?;
        let stop = eventfd(0, EventfdFlags::CLOEXEC).map_err(failure)?;
        epoll::add(&epoll, &stop, EventData::new_u64(STOP as u64), EventFlags::IN).map_err(failure)?;
        Ok(Watcher { epoll, stop })
    }

    pub fn add(&self, worker: usize, descriptor: BorrowedFd) -> Result<()> {
        epoll::add(&self.epoll, descriptor, EventData::new_u64(worker as u64), EventFlags::ONESHOT).map_err(failure)
    }

    /// Rings once, when the descriptor that was added for `worker` becomes readable. Returns false if it is already:
    /// UCX's TCP keeps it so, with nothing to do, until a peer answers a new connection.
    pub fn watch(&self, worker: usize, descriptor: BorrowedFd) -> bool {
        let once = EventFlags::IN | EventFlags::ONESHOT;
        poll(&mut [PollFd::new(&descriptor, PollFlags::IN)], Some(&Timespec::default())) == Ok(0)
            && epoll::modify(&self.epoll, descriptor, EventData::new_u64(worker as u64), once).is_ok()
    }

    /// The thread's work, until [`stop`](Self::stop).
    pub fn run(&self, node: &Node) {
        let mut events = [MaybeUninit::uninit(); WORKERS];
        loop {
            // A wait is interrupted when the process is stopped and continued.
            let Ok((events, _)) = epoll::wait(&self.epoll, &mut events, None) else { continue };
            for event in events {
                match event.data.u64() as usize {
                    STOP => return,
                    0 => node.helper_bell(node.me()).into_iter().for_each(|bell| bell.ring()),
                    _ => {}
                }
            }
            node.bell().ring();
        }
    }

    /// Is readable from [`stop`](Self::stop) on.
    pub fn stopped(&self) -> BorrowedFd<'_> {
        self.stop.as_fd()
    }

    pub fn stop(&self) {
        let _cannot_overflow = rustix::io::write(&self.stop, &1u64.to_ne_bytes());
    }
}
