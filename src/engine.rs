//! Starting and finishing. An [`Engine`] exists only once all of its parts do, for one process as for many.

use std::sync::OnceLock;
use std::time::Duration;

use parking_lot::Mutex;

use crate::datatype::Buffer;
use crate::diagnosis::{Names, Reporter, Sentinel, Watch};
use crate::error::Result;
use crate::job::{self, Job};
use crate::launch::{Launcher, Placement};
use crate::p2p::{Channel, Mode};
use crate::process::{Members, Process};
use crate::protocol::{Limits, Statistics};
use crate::settings::{self, SingleCopy, Transport};
use crate::sys::{membarrier, threads};
use crate::transport::shm::Gathering;
use crate::transport::ucx::{Library, Network, Rules};
use crate::transport::{Activity, WORKERS};
use crate::worker::{Home, Pool};
use crate::{call, completion, error, fatal, p2p, rma};

static ENGINE: OnceLock<Engine> = OnceLock::new();

/// The launcher's key for the way into a node's shared memory.
const INVITATION: &str = "shm";

pub struct Engine {
    launcher: &'static Launcher,
    pool: &'static Pool,
    /// Only where the job spans nodes.
    network: Option<&'static Network>,
    sentinel: Mutex<Option<Sentinel>>,
}

/// Starts the engine, unless it runs. With `multiple`, threads may call the library at the same time from now on.
pub fn start(multiple: bool, names: &'static dyn Names) -> Result<&'static Engine> {
    static STARTING: Mutex<()> = Mutex::new(());
    let _one_at_a_time = STARTING.lock();
    if multiple {
        completion::allow_threads();
    }
    match ENGINE.get() {
        Some(engine) => Ok(engine),
        None => threads::adopting(|| Engine::build(names)).map(|engine| ENGINE.get_or_init(|| engine)),
    }
}

pub fn get() -> Result<&'static Engine> {
    ENGINE.get().ok_or_else(job::not_begun)
}

/// Which processes share memory. Where UCX is forced, none do.
fn place(launcher: &Launcher, transport: Transport) -> Result<Placement> {
    if transport == Transport::Ucx {
        return Ok(Placement::new(launcher.me(), 0..launcher.size()));
    }
    let placement = launcher.placement()?;
    match (transport, placement.nodes()) {
        (Transport::Shm, nodes @ 2..) => {
            Err(error!(Other, "VOLLEY_TRANSPORT is shm, but the job spans {nodes} nodes: set it to auto"))
        }
        _ => Ok(placement),
    }
}

/// A dissemination barrier on a context of its own. A launcher's fence cannot do this waiting: Slurm fails one that
/// takes five minutes, and the nodes of a program that uses sessions may finish hours apart.
fn await_all_processes(job: &Job) -> Result<()> {
    let (me, size) = (job.me.index(), job.size);
    let channel = Channel::new(p2p::Context::FINISH, me, Members::range(Process(0), 1, size));
    for distance in (0..size.next_power_of_two().ilog2()).map(|round| 1 << round) {
        let sent = channel.isend(&Buffer::empty(), (me + distance) % size, 0, Mode::Standard);
        channel.irecv(Buffer::empty(), Some((me + size - distance) % size), Some(0)).wait()?;
        sent.wait()?;
    }
    Ok(())
}

impl Engine {
    fn build(names: &'static dyn Names) -> Result<Engine> {
        // Once the process has a second thread, the kernel makes this wait for some milliseconds.
        membarrier::register();
        let launcher = fatal::keep(Launcher::connect()?);
        let settings = settings::get()?;
        if launcher.me() == Process(0) {
            settings::warnings().for_each(|warning| fatal::report(format_args!("warning: {warning}")));
        }
        let limit = Some(Duration::from_secs(settings.timeout as u64)).filter(|limit| !limit.is_zero());
        let sentinel = Sentinel::start(launcher.lifeline(), limit)?;
        let Job { placement, .. } =
            Job { me: launcher.me(), size: launcher.size(), placement: place(launcher, settings.transport)? }.enter();
        let load = || threads::adopting_named(Library::THREADS, || Library::load(&settings.ucx_library));
        let ucx = (placement.nodes() > 1).then(load).transpose()?;
        if ucx.is_some() {
            let workers = if completion::threaded() { settings.ucx_workers.min(settings.workers) } else { 1 };
            Rules { workers, timeout: settings.peer_timeout, eager_limit: settings.ucx_eager_limit }
                .propose(launcher)?;
        }

        let gathering = Gathering::begin(launcher.me(), placement.neighbours())?;
        if let Some(invitation) = gathering.invitation() {
            launcher.put(INVITATION, invitation)?;
        }
        launcher.fence(&mut || ())?;
        let node = gathering.join(|host| launcher.get(host, INVITATION), settings.single_copy != SingleCopy::Never)?;

        // For what fits in one frame, copying twice is faster than a rendezvous and a system call.
        let double_copy = if settings.single_copy == SingleCopy::Always { 0 } else { node.max_payload() };
        let (node, limits) = (Box::leak(Box::new(node)), Limits { unexpected: settings.unexpected_limit, double_copy });
        let pool = Pool::start(node, limits, Box::new(rma::Service::new(node)));
        let reporter = Reporter::new(pool.node(), launcher.size(), settings.on_deadlock);
        let network = ucx.map(|ucx| Network::new(ucx, launcher, pool.node())).transpose()?;
        if let Some(network) = network {
            threads::adopting_named(Library::THREADS, || pool.set_ports(Some(network)))?;
            network.start(placement, reporter.census())?;
        }
        let usable = network.map_or(WORKERS - 1, Network::workers);
        p2p::Context::configure(launcher.me(), launcher.size(), settings.workers, usable);
        Watch::start(pool, names, reporter);
        sentinel.iter().for_each(|sentinel| sentinel.note_running(reporter));
        Ok(Engine { launcher, pool, network, sentinel: Mutex::new(sentinel) })
    }

    pub fn launcher(&self) -> &'static Launcher {
        self.launcher
    }

    pub fn statistics(&self) -> Statistics {
        self.pool.statistics()
    }

    /// Goes on serving the others until they have finished too, then takes leave of the launcher.
    pub fn finish(&self) -> Result<()> {
        Watch::note_finishing();
        self.pool.node().announce_finish();
        call::within("MPI_Finalize", || self.pool.wait(Home::EVERYWHERE, &mut || self.pool.node().all_finished()));
        if self.network.is_some() {
            call::within("MPI_Finalize", || await_all_processes(job::get()?))?;
            self.launcher.fence(&mut || while self.pool.sweep() == Activity::Moved {})?;
        }
        self.pool.default_worker().stop_helper();
        if let Some(network) = self.network {
            self.pool.set_ports(None)?;
            network.finish()?;
        }
        self.sentinel.lock().take().into_iter().for_each(Sentinel::dismiss);
        self.launcher.finalize()
    }
}
