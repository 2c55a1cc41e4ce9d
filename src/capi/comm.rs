//! Communicators: asking about them, making them and freeing them.

use super::errhandler;
use super::group::likeness_code;
use super::prelude::*;
use crate::base::leniency::{self, Bending};
use crate::comm::{Comm, Criterion, RemoteLeader};
use crate::engine;
use crate::group::Group;
use crate::object::Owner;
use crate::request::Request;

// SAFETY: no other type is of this kind.
unsafe impl Object for Comm {
    const KIND: Kind = Kind::Comm;

    fn meta(&self) -> Option<&Meta> {
        Some(&self.meta)
    }
}

/// Where a constructor's result goes. Processes that it leaves out get `MPI_COMM_NULL`.
pub(super) fn give(comm: impl Into<Option<Comm>>, newcomm: Out<Arc<Comm>>) -> Result<()> {
    newcomm.cast().set(comm.into().map(Arc::new))
}

/// Hands out a duplicate of `comm` with the attributes that it is to have. If a copy fails, it is freed again.
fn give_duplicate(comm: &Comm, copy: Arc<Comm>, newcomm: Out<Arc<Comm>>) -> Result<()> {
    newcomm.set(copy)?;
    let handle = newcomm.cast::<Handle<Comm>>();
    comm.meta.copy_attributes_to(&handle.object()?.meta).or_else(|error| handle.free().and(Err(error)))
}

fn checked_tag(tag: i32) -> Result<i32> {
    if tag < 0 { Err(error!(Tag, "tag is {tag}, but must not be negative")) } else { Ok(tag) }
}

/// Runs a constructor that has no parent, so that `errhandler` sees its errors and then belongs to the result.
fn without_parent(
    stringtag: &CStr,
    info: Option<&Arc<Info>>,
    errhandler: &Arc<Errhandler>,
    newcomm: Out<Arc<Comm>>,
    construct: impl FnOnce(&[u8]) -> Result<Option<Comm>>,
) -> Result<()> {
    let meta = Meta::new();
    meta.set_handle(abi::null(Kind::Comm));
    errhandler::set(&meta, Owner::Communicator, errhandler)?;
    let (stringtag, most) = (stringtag.to_bytes(), abi::MPI_MAX_STRINGTAG_LEN);
    let made = || {
        if stringtag.len() > most {
            return Err(error!(Arg, "stringtag has {} characters, but may have {most}", stringtag.len()));
        }
        construct(stringtag)?.map(|comm| comm.with_hints(None, info.map(Arc::as_ref))).transpose()
    };
    let made = made().map_err(|error| meta.blame(error))?;
    give(made.inspect(|comm| comm.meta.set_errhandler(errhandler.clone())), newcomm)
}

/// Gives the rank of this process in a communicator.
#[inline(always)]
pub fn MPI_Comm_rank(comm: &Arc<Comm>, rank: Out<usize>) -> Result<()> {
    rank.set(comm.rank())
}

/// Gives the number of processes in a communicator's local group.
#[inline(always)]
pub fn MPI_Comm_size(comm: &Arc<Comm>, size: Out<usize>) -> Result<()> {
    size.set(comm.size())
}

/// Gives a communicator's local group.
pub fn MPI_Comm_group(comm: &Arc<Comm>, group: Out<Arc<Group>>) -> Result<()> {
    group.set(comm.group().clone())
}

/// Tells whether a communicator is an intercommunicator.
pub fn MPI_Comm_test_inter(comm: &Arc<Comm>, flag: Out<bool>) -> Result<()> {
    flag.set(comm.is_inter())
}

/// Gives the number of processes in an intercommunicator's remote group.
pub fn MPI_Comm_remote_size(comm: &Arc<Comm>, size: Out<usize>) -> Result<()> {
    size.set(comm.remote_group()?.size())
}

/// Gives an intercommunicator's remote group.
pub fn MPI_Comm_remote_group(comm: &Arc<Comm>, group: Out<Arc<Group>>) -> Result<()> {
    group.set(comm.remote_group()?.clone())
}

/// Tells whether two communicators are the same, or have the same processes.
pub fn MPI_Comm_compare(comm1: &Arc<Comm>, comm2: &Arc<Comm>, result: Out<i32>) -> Result<()> {
    result.set(likeness_code(comm1.compare(comm2)))
}

/// Gives the hints that are in force on a communicator.
pub fn MPI_Comm_get_info(comm: &Arc<Comm>, info_used: Out<Arc<Info>>) -> Result<()> {
    info_used.set(super::session::with_memory_kinds(comm.info(), comm.session()))
}

/// Changes a communicator's hints.
pub fn MPI_Comm_set_info(comm: &Arc<Comm>, info: Option<&Arc<Info>>) -> Result<()> {
    if let Some(info) = info {
        comm.set_info(info);
    }
    Ok(())
}

/// Duplicates a communicator.
pub fn MPI_Comm_dup(comm: &Arc<Comm>, newcomm: Out<Arc<Comm>>) -> Result<()> {
    give_duplicate(comm, Arc::new(comm.dup()?), newcomm)
}

/// Duplicates a communicator, with hints.
pub fn MPI_Comm_dup_with_info(comm: &Arc<Comm>, info: Option<&Arc<Info>>, newcomm: Out<Arc<Comm>>) -> Result<()> {
    give_duplicate(comm, Arc::new(comm.dup()?.with_hints(Some(comm), info.map(Arc::as_ref))?), newcomm)
}

fn start_duplicate(comm: &Comm, info: Option<&Info>, newcomm: Out<Arc<Comm>>, request: Out<Request>) -> Result<()> {
    let (copy, pending) = comm.idup(info);
    give_duplicate(comm, copy, newcomm)?;
    request.set(pending.in_context(comm.channel.context().to_bits()))
}

/// Starts to duplicate a communicator.
pub fn MPI_Comm_idup(comm: &Arc<Comm>, newcomm: Out<Arc<Comm>>, request: Out<Request>) -> Result<()> {
    start_duplicate(comm, None, newcomm, request)
}

/// Starts to duplicate a communicator, with hints.
pub fn MPI_Comm_idup_with_info(
    comm: &Arc<Comm>,
    info: Option<&Arc<Info>>,
    newcomm: Out<Arc<Comm>>,
    request: Out<Request>,
) -> Result<()> {
    start_duplicate(comm, Some(info.map_or(&Info::new(), Arc::as_ref)), newcomm, request)
}

/// Makes a communicator of a subgroup, in a call of all processes.
pub fn MPI_Comm_create(comm: &Arc<Comm>, group: &Arc<Group>, newcomm: Out<Arc<Comm>>) -> Result<()> {
    give(comm.create(group)?, newcomm)
}

/// Makes a communicator of a subgroup, in a call of its processes alone.
pub fn MPI_Comm_create_group(comm: &Arc<Comm>, group: &Arc<Group>, tag: i32, newcomm: Out<Arc<Comm>>) -> Result<()> {
    give(comm.create_group(group, checked_tag(tag)?)?, newcomm)
}

/// Makes a communicator of a group, with no parent.
pub fn MPI_Comm_create_from_group(
    group: &Arc<Group>,
    stringtag: &CStr,
    info: Option<&Arc<Info>>,
    errhandler: &Arc<Errhandler>,
    newcomm: Out<Arc<Comm>>,
) -> Result<()> {
    without_parent(stringtag, info, errhandler, newcomm, |stringtag| Comm::from_group(group, stringtag))
}

/// Splits a communicator into one for each color.
pub fn MPI_Comm_split(comm: &Arc<Comm>, color: i32, key: i32, newcomm: Out<Arc<Comm>>) -> Result<()> {
    if color < 0 && color != abi::MPI_UNDEFINED {
        leniency::accept(Bending::NegativeColor);
    }
    give(comm.split((color != abi::MPI_UNDEFINED).then_some(color.cast_unsigned().into()), key)?, newcomm)
}

/// Splits a communicator by shared memory, hardware resource or process set.
pub fn MPI_Comm_split_type(
    comm: &Arc<Comm>,
    split_type: i32,
    key: i32,
    info: Option<&Arc<Info>>,
    newcomm: Out<Arc<Comm>>,
) -> Result<()> {
    let criterion = match split_type {
        abi::MPI_UNDEFINED => None,
        abi::MPI_COMM_TYPE_SHARED => Some(Criterion::SharedMemory),
        abi::MPI_COMM_TYPE_HW_GUIDED => Some(Criterion::Hardware),
        abi::MPI_COMM_TYPE_RESOURCE_GUIDED => Some(Criterion::Resource),
        abi::MPI_COMM_TYPE_HW_UNGUIDED => Some(Criterion::NextLevel),
        _ => return Err(error!(Arg, "split_type is {split_type}, but must be MPI_UNDEFINED or an MPI_COMM_TYPE_")),
    };
    give(comm.split_by(criterion, key, info.map(Arc::as_ref))?, newcomm)
}

/// Joins two intracommunicators, whose leaders share a third, into an intercommunicator.
pub fn MPI_Intercomm_create(
    local_comm: &Arc<Comm>,
    local_leader: i32,
    peer_comm: Handle<Comm>,
    remote_leader: i32,
    tag: i32,
    newintercomm: Out<Arc<Comm>>,
) -> Result<()> {
    local_comm.require_intra()?;
    let find_remote = || {
        let comm = peer_comm.get("peer_comm")?;
        let remote_leader = Group::new(comm.peers().clone()).check_rank("remote_leader", remote_leader)?;
        let (process, tag) = (comm.peers().process(remote_leader), checked_tag(tag)?);
        RemoteLeader { comm: Arc::clone(&comm), process, tag }.reach(local_comm)
    };
    let local_leader = local_comm.group().check_rank("local_leader", local_leader)?;
    give(local_comm.connect(local_leader, engine::get()?.jobs(), find_remote)?, newintercomm)
}

/// Makes an intercommunicator of two groups, with no parent.
pub fn MPI_Intercomm_create_from_groups(
    local_group: &Arc<Group>,
    local_leader: i32,
    remote_group: &Arc<Group>,
    remote_leader: i32,
    stringtag: &CStr,
    info: Option<&Arc<Info>>,
    errhandler: &Arc<Errhandler>,
    newintercomm: Out<Arc<Comm>>,
) -> Result<()> {
    without_parent(stringtag, info, errhandler, newintercomm, |stringtag| {
        if local_group.size() == 0 || remote_group.size() == 0 {
            return Ok(None);
        }
        local_group.check_rank("local_leader", local_leader)?;
        remote_group.check_rank("remote_leader", remote_leader)?;
        Comm::from_groups(local_group, remote_group, stringtag).map(Some)
    })
}

/// Makes an intracommunicator of both sides of an intercommunicator.
pub fn MPI_Intercomm_merge(intercomm: &Arc<Comm>, high: bool, newintracomm: Out<Arc<Comm>>) -> Result<()> {
    give(intercomm.merge(high)?, newintracomm)
}

/// Frees a communicator. Operations that are under way on it go on.
pub fn MPI_Comm_free(comm: InOut<Handle<Comm>>) -> Result<()> {
    comm.free()?.leave();
    Ok(())
}

/// Frees a communicator once all of its processes have finished with it.
pub fn MPI_Comm_disconnect(comm: InOut<Handle<Comm>>) -> Result<()> {
    comm.free()?.disconnect()
}

/// Tells for each type of hardware resource whether this process is confined to one instance of it.
pub fn MPI_Get_hw_resource_info(hw_info: Out<Arc<Info>>) -> Result<()> {
    let resources = crate::node::topology::resources().into_iter().flatten();
    hw_info.set(Arc::new(resources.map(|known| (known.name, known.instance.is_some().to_string())).collect()))
}
