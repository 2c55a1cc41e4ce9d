//! The sessions model.
//!
//! A launcher lets a process join its job only once, and another session may always follow the last. So from the
//! first session on, the engine runs until the process exits, also past `MPI_Finalize`.

use std::sync::OnceLock;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;

use super::names::comm_of;
use super::prelude::lifetime::WorldStage;
use super::prelude::*;
use super::{errhandler, init};
use crate::comm::Comm;
use crate::comm::session::{ProcessSet, Session};
use crate::engine;
use crate::group::Group;
use crate::job;
use crate::launch::fatal;
use crate::object::{MEMORY_KINDS, Owner};
use crate::p2p::Context;
use crate::request;
use crate::sys::exit;

// SAFETY: no other type is of this kind.
unsafe impl Object for Session {
    const KIND: Kind = Kind::Session;

    fn meta(&self) -> Option<&Meta> {
        Some(&self.meta)
    }
}

/// The id of the process that opened the first session, which its forked children do not have.
static KEEPER: OnceLock<u32> = OnceLock::new();

/// Whether the engine is to run until the process exits.
pub fn keeps_engine() -> bool {
    KEEPER.get().is_some()
}

/// Whether the process is exiting, and has finished the engine that it kept.
static HAS_LEFT: AtomicBool = AtomicBool::new(false);

pub fn has_left() -> bool {
    HAS_LEFT.load(SeqCst)
}

/// Finishes the engine if the process is exiting and no session is open. One that is open may yet be closed by a later
/// exit handler. If it is not, the process has failed, and must not wait for the others.
pub fn finish_if_exiting() {
    if exit::clean_up_is_due()
        && KEEPER.get() == Some(&std::process::id())
        && !lifetime::is_running()
        && !HAS_LEFT.swap(true, SeqCst)
        && let Err(error) = engine::get().and_then(engine::Engine::finish)
    {
        fatal::report(format_args!("at exit: {error}"));
    }
}

fn open() -> Result<()> {
    if WorldStage::Finalized.has_reached() && !keeps_engine() {
        return Err(error!(Other, "MPI_Finalize has left the job: open the first session before it"));
    }
    init::start(true)?;
    KEEPER.get_or_init(std::process::id);
    exit::clean_up_with(finish_if_exiting);
    lifetime::open();
    Ok(())
}

/// Waits for the program's sends and receives whose requests were freed, in a session or else in the world model.
pub fn finish_freed(session: Option<&Arc<Session>>) {
    let is_ours = |comm: Arc<Comm>| comm.session().map(Arc::as_ptr) == session.map(Arc::as_ptr);
    request::finish_freed(|bits| {
        let context = Context::from_bits(bits);
        session.is_some_and(|session| session.unfinished.lock().contains(&bits))
            || (context.plane() == 0 && comm_of(context).is_some_and(is_ours))
    });
}

fn process_set(name: &str) -> Result<ProcessSet> {
    let [world, alone] = ProcessSet::ALL.map(ProcessSet::name);
    ProcessSet::named(name).ok_or_else(|| error!(Arg, "pset_name is {name:?}, but must be {world} or {alone}"))
}

/// Opens a session. It supports `MPI_THREAD_MULTIPLE`, whatever `info` asks for.
pub fn MPI_Session_init(
    _info: Option<&Arc<Info>>,
    errhandler: &Arc<Errhandler>,
    session: Out<Arc<Session>>,
) -> Result<()> {
    let new = Session::default();
    new.meta.set_handle(abi::null(Kind::Session));
    errhandler::set(&new.meta, Owner::Session, errhandler)?;
    open().map_err(|error| new.meta.blame(error))?;
    session.set(Arc::new(new))
}

/// Closes a session.
pub fn MPI_Session_finalize(session: InOut<Handle<Session>>) -> Result<()> {
    let session = session.free()?;
    session.send_buffer.detach();
    finish_freed(Some(&session));
    lifetime::close();
    finish_if_exiting();
    Ok(())
}

/// Gives the hints that are in force in a session.
pub fn MPI_Session_get_info(_session: &Arc<Session>, info_used: Out<Arc<Info>>) -> Result<()> {
    info_used.set(Arc::new(Info::from_iter([("thread_level", "MPI_THREAD_MULTIPLE"), MEMORY_KINDS])))
}

/// Gives the number of process sets.
pub fn MPI_Session_get_num_psets(
    _session: &Arc<Session>,
    _info: Option<&Arc<Info>>,
    npset_names: Out<usize>,
) -> Result<()> {
    npset_names.set(ProcessSet::ALL.len())
}

/// Gives the name of a process set.
pub fn MPI_Session_get_nth_pset(
    _session: &Arc<Session>,
    _info: Option<&Arc<Info>>,
    n: usize,
    pset_len: InOut<usize>,
    pset_name: TextOut,
) -> Result<()> {
    let count = ProcessSet::ALL.len();
    let set = ProcessSet::ALL.get(n).ok_or_else(|| error!(Arg, "n is {n}, but there are {count} process sets"))?;
    pset_name.set_within(&pset_len, set.name())
}

/// Describes a process set.
pub fn MPI_Session_get_pset_info(_session: &Arc<Session>, pset_name: String, info: Out<Arc<Info>>) -> Result<()> {
    let size = process_set(&pset_name)?.members(job::get()?).len();
    info.set(Arc::new(Info::from_iter([("mpi_size", size.to_string())])))
}

/// Makes a group of a process set.
pub fn MPI_Group_from_session_pset(session: &Arc<Session>, pset_name: String, newgroup: Out<Arc<Group>>) -> Result<()> {
    newgroup.set(Arc::new(Group::of_session(process_set(&pset_name)?.members(job::get()?), session)))
}
