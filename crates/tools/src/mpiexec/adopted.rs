//! The jobs that ranks have spawned. Each has an `mpiexec` of its own, which sends its outcome over a socket when it
//! ends, and ends its job if the socket closes first.

use std::collections::HashMap;
use std::io;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd};
use std::os::unix::net::UnixStream;

use rustix::buffer::spare_capacity;
use rustix::event::{Timespec, epoll};
use rustix::process::Pid;

use crate::messages::{self, Outcome};

/// It is readable when one of the jobs has ended.
pub struct Adopted {
    epoll: OwnedFd,
    /// By the number of the socket.
    jobs: HashMap<u64, (Pid, UnixStream)>,
}

impl Adopted {
    pub fn new() -> io::Result<Adopted> {
        Ok(Adopted { epoll: epoll::create(epoll::CreateFlags::CLOEXEC)?, jobs: HashMap::new() })
    }

    pub fn is_empty(&self) -> bool {
        self.jobs.is_empty()
    }

    /// Whether this is the `mpiexec` of one of them.
    pub fn has(&self, pid: Pid) -> bool {
        self.jobs.values().any(|(other, _)| *other == pid)
    }

    pub fn add(&mut self, pid: Pid, socket: UnixStream) -> io::Result<()> {
        let key = socket.as_raw_fd() as u64;
        epoll::add(&self.epoll, &socket, epoll::EventData::new_u64(key), epoll::EventFlags::IN)?;
        self.jobs.insert(key, (pid, socket));
        Ok(())
    }

    /// The outcomes of some of the jobs that have ended. An `mpiexec` that was killed has failed.
    pub fn take_ended(&mut self) -> io::Result<Vec<Outcome>> {
        let (mut events, mut outcomes) = (Vec::with_capacity(64), Vec::new());
        epoll::wait(&self.epoll, spare_capacity(&mut events), Some(&Timespec::default()))?;
        for (_, socket) in events.into_iter().filter_map(|event| self.jobs.remove(&event.data.u64())) {
            // Closing it is not enough while the rank still has its copy.
            epoll::delete(&self.epoll, &socket)?;
            outcomes.push(messages::receive(&socket).unwrap_or(Outcome { status: 1, ..Outcome::default() }));
        }
        Ok(outcomes)
    }

    /// Waits for none of them any more.
    pub fn forget(&mut self) {
        self.jobs.drain().for_each(|(_, (_, socket))| _ = epoll::delete(&self.epoll, socket));
    }
}

impl AsFd for Adopted {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.epoll.as_fd()
    }
}
