//! A thread that sleeps until the job's time is up or its launcher has died, since the program may be computing then.

use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::sync::Arc;
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use rustix::event::{EventfdFlags, PollFd, PollFlags, Timespec, eventfd, poll};

use super::board::Board;
use super::table;
use crate::error::Result;
use crate::sys::inherited::exit_now;
use crate::sys::signals;
use crate::transport::shm::Node;
use crate::{error, fatal};

/// The exit status of a job that has timed out, as of `timeout(1)`.
const TIMED_OUT: i32 = 124;
/// Time for the other nodes to print their tables, and for a launcher that is ending the job to do so itself.
const GRACE: Duration = Duration::from_secs(1);

pub struct Sentinel {
    dismissal: Arc<OwnedFd>,
    thread: JoinHandle<()>,
}

impl Sentinel {
    /// `lifeline` is a socket that the launcher holds open. With neither that nor a `limit` there is no thread.
    pub fn start(
        node: &'static Node,
        lifeline: Option<BorrowedFd<'static>>,
        limit: Option<Duration>,
    ) -> Result<Option<Self>> {
        let limit = limit.filter(|_| node.me() == node.neighbours()[0]);
        if lifeline.is_none() && limit.is_none() {
            return Ok(None);
        }
        let dismissal =
            eventfd(0, EventfdFlags::CLOEXEC).map_err(|cause| error!(Other, "cannot open a descriptor: {cause}"))?;
        let dismissal = Arc::new(dismissal);
        let own = dismissal.clone();
        let thread = signals::spawn("volley/sentinel", move || keep_watch(node, own.as_fd(), lifeline, limit))?;
        Ok(Some(Sentinel { dismissal, thread }))
    }

    pub fn dismiss(self) {
        if rustix::io::write(&self.dismissal, &1u64.to_ne_bytes()).is_ok() {
            let _never_panics = self.thread.join();
        }
    }
}

fn keep_watch(node: &'static Node, dismissal: BorrowedFd, lifeline: Option<BorrowedFd>, limit: Option<Duration>) {
    let began = Instant::now();
    let mut watched = vec![PollFd::from_borrowed_fd(dismissal, PollFlags::IN)];
    watched.extend(lifeline.map(|lifeline| PollFd::from_borrowed_fd(lifeline, PollFlags::RDHUP)));
    loop {
        let left = limit.and_then(|limit| Timespec::try_from(limit.saturating_sub(began.elapsed())).ok());
        match poll(&mut watched, left.as_ref()) {
            Ok(0) => time_out(node, limit.unwrap_or_default()),
            Ok(_) if watched[0].revents().is_empty() && !watched[1].revents().contains(PollFlags::NVAL) => {
                thread::sleep(GRACE);
                fatal::report(format_args!("the launcher has died, so this rank ends"));
                exit_now(1)
            }
            Err(rustix::io::Errno::INTR) => {}
            _ => return,
        }
    }
}

fn time_out(node: &'static Node, limit: Duration) -> ! {
    let (host, table) = (rustix::system::uname(), table::render(&Board { node }.read_all(), table::now()));
    let (seconds, host) = (limit.as_secs(), host.nodename().to_string_lossy());
    fatal::report(format_args!(
        "the job has timed out after {seconds} s (VOLLEY_TIMEOUT). On {host}:\n{}",
        table.trim_end()
    ));
    thread::sleep(GRACE);
    fatal::abort(TIMED_OUT, format_args!("ending the job, which has timed out"))
}
