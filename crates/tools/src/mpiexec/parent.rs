//! What the `mpiexec` of a spawned job has from the process that has spawned it.

use std::cell::OnceCell;
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::net::UnixStream;

use crate::messages::{self, Fate, Outcome};

/// It is readable when there is something to [hear](Parent::hear).
pub struct Parent {
    socket: UnixStream,
    /// What the ranks can get through PMI from the start.
    pub values: Vec<(String, String)>,
    fate: OnceCell<Fate>,
}

impl Parent {
    pub fn new(socket: UnixStream, values: Vec<(String, String)>) -> Parent {
        Parent { socket, values, fate: OnceCell::new() }
    }

    /// Reads a message. Returns false if there will be no more.
    pub fn hear(&self) -> bool {
        messages::receive(&self.socket).is_some_and(|fate| self.fate.set(fate).is_ok())
    }

    /// Whether the job goes on once the socket has closed.
    pub fn lets_job_live(&self) -> bool {
        self.fate.get().is_some_and(|fate| fate.is_independent)
    }

    /// If not, `MPI_Comm_spawn` is still waiting, and tells the user of a failure itself.
    pub fn has_connected(&self) -> bool {
        let _ = self.socket.set_nonblocking(true).map(|()| self.hear());
        self.fate.get().is_some()
    }

    pub fn report(self, outcome: &Outcome) {
        let _the_parent_may_have_gone = messages::send(&self.socket, outcome);
    }
}

impl AsFd for Parent {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.socket.as_fd()
    }
}
