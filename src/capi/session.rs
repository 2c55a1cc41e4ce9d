//! The sessions model.
//!
//! A launcher lets a process join its job only once, and another session may always follow the last. So from the
//! first session on, the engine runs until the process exits, also past `MPI_Finalize`.

use super::names::comm_of;
use super::prelude::lifetime::WorldStage;
use super::prelude::*;
use super::{errhandler, startup};
use crate::comm::Comm;
use crate::group::Group;
use crate::group::session::{ProcessSet, Session};
use crate::job;
use crate::object::{MemoryKinds, Owner};
use crate::p2p::Context;
use crate::request;

// SAFETY: no other type is of this kind.
unsafe impl Object for Session {
    const KIND: Kind = Kind::Session;

    fn meta(&self) -> Option<&Meta> {
        Some(&self.meta)
    }
}

fn open() -> Result<()> {
    if WorldStage::Finalized.has_reached() && !startup::keeps_engine() {
        return Err(error!(Other, "MPI_Finalize has left the job: open the first session before it"));
    }
    startup::start(true)?;
    startup::keep_engine();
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

/// Completes the hints of an object that derives from a session, or else from the world model.
pub(super) fn with_memory_kinds(hints: Info, session: Option<&Arc<Session>>) -> Arc<Info> {
    let kinds = session.map_or_else(|| MemoryKinds::requested(None), |session| session.memory_kinds.clone());
    Arc::new(kinds.add_to(hints))
}

fn process_set(name: &str) -> Result<ProcessSet> {
    let [world, alone] = ProcessSet::ALL.map(ProcessSet::name);
    ProcessSet::named(name).ok_or_else(|| error!(Arg, "pset_name is {name:?}, but must be {world} or {alone}"))
}

/// Opens a session. It supports `MPI_THREAD_MULTIPLE`, whatever `info` asks for.
pub fn MPI_Session_init(
    info: Option<&Arc<Info>>,
    errhandler: &Arc<Errhandler>,
    session: Out<Arc<Session>>,
) -> Result<()> {
    let mut new = Session::default();
    new.meta.set_handle(abi::null(Kind::Session));
    errhandler::set(&new.meta, Owner::Session, errhandler)?;
    open().map_err(|error| new.meta.blame(error))?;
    new.memory_kinds = MemoryKinds::requested(info.map(Arc::as_ref));
    session.set(Arc::new(new))
}

/// Closes a session.
pub fn MPI_Session_finalize(session: InOut<Handle<Session>>) -> Result<()> {
    let session = session.free()?;
    session.send_buffer.detach();
    finish_freed(Some(&session));
    lifetime::close();
    startup::finish_if_exiting();
    Ok(())
}

/// Gives the hints that are in force in a session.
pub fn MPI_Session_get_info(session: &Arc<Session>, info_used: Out<Arc<Info>>) -> Result<()> {
    info_used.set(with_memory_kinds(Info::from_iter([("thread_level", "MPI_THREAD_MULTIPLE")]), Some(session)))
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
