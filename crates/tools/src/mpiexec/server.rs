//! The server's side of PMI-1: a store of keys, a barrier, and how far each rank has come. It never blocks.
//!
//! Volley's library has two more requests. With `running`, a rank says that the others can survive its death. With
//! `adopt`, it hands over the socket to the `mpiexec` of a job that it has spawned.

use std::collections::HashMap;
use std::io::IoSliceMut;
use std::mem::MaybeUninit;
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;

use rustix::io::Errno;
use rustix::net::{RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, SendFlags, recvmsg, send};
use rustix::process::Pid;
use rustix::time::{ClockId, clock_gettime};

use crate::wire::{LONGEST_LINE, Message};

#[derive(Clone, Copy, PartialEq)]
pub enum Stage {
    BeforeInit,
    Initialized,
    Finalized,
}

/// What a rank did that ends the job.
pub enum Trouble {
    Aborted(i32),
    /// Its socket closed between init and finalize.
    HungUp,
}

struct Client {
    socket: Option<UnixStream>,
    received: Vec<u8>,
    appnum: usize,
    stage: Stage,
    may_die: bool,
    /// The descriptor that came with its latest request.
    passed: Option<OwnedFd>,
}

pub struct Server {
    name: String,
    size: usize,
    universe_size: usize,
    clients: Vec<Client>,
    values: HashMap<String, String>,
    in_barrier: Vec<usize>,
    first_to_init: Option<usize>,
    /// The spawned jobs that ranks have handed over, each by its `mpiexec`. The caller takes them.
    pub handed_over: Vec<(Pid, UnixStream)>,
}

impl Server {
    pub fn new(size: usize, universe_size: Option<usize>) -> Server {
        // Process ids repeat across containers, so the name has the time too.
        let now = clock_gettime(ClockId::Monotonic);
        Server {
            name: format!("volley-{}-{:x}{:08x}", std::process::id(), now.tv_sec, now.tv_nsec),
            size,
            universe_size: universe_size.unwrap_or(size),
            clients: Vec::new(),
            values: HashMap::from([("PMI_process_mapping".to_string(), format!("(vector,(0,1,{size}))"))]),
            in_barrier: Vec::new(),
            first_to_init: None,
            handed_over: Vec::new(),
        }
    }

    /// Adds values that the ranks can get from the start.
    pub fn preset(&mut self, values: &[(String, String)]) {
        self.values.extend(values.iter().cloned());
    }

    /// Adds the next rank.
    pub fn add(&mut self, socket: UnixStream, appnum: usize) {
        let (socket, stage) = (Some(socket), Stage::BeforeInit);
        self.clients.push(Client { socket, received: Vec::new(), appnum, stage, may_die: false, passed: None });
    }

    /// Whether the others can survive the rank's death.
    pub fn may_die(&self, rank: usize) -> bool {
        self.clients[rank].may_die
    }

    pub fn stage(&self, rank: usize) -> Stage {
        self.clients[rank].stage
    }

    /// A rank that cannot go on without `rank`, which has ended.
    pub fn stranded_by(&self, rank: usize) -> Option<usize> {
        if self.stage(rank) == Stage::BeforeInit { self.first_to_init } else { self.in_barrier.first().copied() }
    }

    /// Answers the requests of `rank` that one read brings.
    pub fn serve(&mut self, rank: usize) -> Option<Trouble> {
        let client = &mut self.clients[rank];
        let mut bytes = [0; LONGEST_LINE];
        let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))];
        let (mut control, flags) =
            (RecvAncillaryBuffer::new(&mut space), RecvFlags::DONTWAIT | RecvFlags::CMSG_CLOEXEC);
        let received = recvmsg(client.socket.as_ref()?, &mut [IoSliceMut::new(&mut bytes)], &mut control, flags);
        if let Some(RecvAncillaryMessage::ScmRights(mut files)) = control.drain().next() {
            client.passed = files.next();
        }
        match received.map(|received| received.bytes) {
            Ok(len @ 1..) => client.received.extend(&bytes[..len]),
            Err(Errno::AGAIN | Errno::INTR) => return None,
            _ => {
                client.socket = None;
                return (client.stage == Stage::Initialized && !client.may_die).then_some(Trouble::HungUp);
            }
        }
        while let Some(request) = Message::take(&mut self.clients[rank].received, LONGEST_LINE) {
            match request.command() {
                "abort" => {
                    // Closing the socket lets the rank exit.
                    self.clients[rank].socket = None;
                    return Some(Trouble::Aborted(request.number("exitcode").unwrap_or(1)));
                }
                "barrier_in" => self.enter_barrier(rank),
                _ => {
                    let reply = self.answer(rank, &request);
                    self.reply(rank, &reply);
                }
            }
        }
        None
    }

    fn answer(&mut self, rank: usize, request: &Message) -> String {
        let client = &mut self.clients[rank];
        match (request.command(), request.field("key"), request.field("value")) {
            ("init", ..) => {
                (client.stage, client.may_die) = (Stage::Initialized, false);
                self.first_to_init.get_or_insert(rank);
                let code = if request.field("pmi_version") == Some("1") { 0 } else { -1 };
                format!("response_to_init pmi_version=1 pmi_subversion=1 rc={code}")
            }
            ("finalize", ..) => {
                client.stage = Stage::Finalized;
                "finalize_ack".to_string()
            }
            ("running", ..) => {
                client.may_die = true;
                "running_result rc=0".to_string()
            }
            ("adopt", ..) => {
                match request.number("pid").and_then(|pid: i32| Pid::from_raw(pid.max(0))).zip(client.passed.take()) {
                    Some((pid, socket)) => {
                        self.handed_over.push((pid, socket.into()));
                        "adopt_result rc=0".to_string()
                    }
                    None => "adopt_result rc=-1 msg=too_many_open_files".to_string(),
                }
            }
            ("get_maxes", ..) => "maxes kvsname_max=256 keylen_max=64 vallen_max=1024".to_string(),
            ("get_my_kvsname", ..) => format!("my_kvsname kvsname={}", self.name),
            ("get_appnum", ..) => format!("appnum appnum={}", client.appnum),
            ("get_universe_size", ..) => format!("universe_size size={}", self.universe_size),
            ("put", Some(key), Some(value)) => {
                self.values.insert(key.to_string(), value.to_string());
                "put_result rc=0".to_string()
            }
            ("get", Some(key), _) => match self.values.get(key) {
                Some(value) => format!("get_result rc=0 value={value}"),
                None => "get_result rc=-1 msg=no_such_key".to_string(),
            },
            (command, ..) => format!("{}_result rc=-1 msg=unsupported", command.trim_end_matches("_name")),
        }
    }

    fn enter_barrier(&mut self, rank: usize) {
        self.in_barrier.push(rank);
        if self.in_barrier.len() == self.size {
            for rank in std::mem::take(&mut self.in_barrier) {
                self.reply(rank, "barrier_out");
            }
        }
    }

    /// A client reads each reply before its next request, so there is room. One that has gone is noticed by reading.
    fn reply(&self, rank: usize, reply: &str) {
        if let Some(socket) = &self.clients[rank].socket {
            let _ = send(socket, format!("cmd={reply}\n").as_bytes(), SendFlags::DONTWAIT | SendFlags::NOSIGNAL);
        }
    }
}
