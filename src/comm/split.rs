//! Splitting a communicator by color, and the colors that stand for hardware resources and process sets.

use std::sync::Arc;

use super::{Comm, everyone, goes_first};
use crate::base::error::Result;
use crate::coll::{to_bytes, to_words};
use crate::group::Group;
use crate::group::session::ProcessSet;
use crate::job::{self, Job};
use crate::node::topology::{self, LEVELS, Resource};
use crate::object::Info;
use crate::op::Builtin;
use crate::p2p::Context;
use crate::worker::pool;

const NO_COLOR: u64 = u64::MAX;
/// Up to so many processes learn all colors and keys, which takes fewer rounds than a sort and only a few KiB.
const GATHERED: usize = 256;
const RESOURCE_KEY: &str = "mpi_hw_resource_type";

/// What the processes of a part are to have in common.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Criterion {
    SharedMemory,
    /// The hardware resource that the info names.
    Hardware,
    /// The hardware resource or the process set that the info names.
    Resource,
    /// The largest hardware resource that not all processes share. Its name is put into the info.
    NextLevel,
}

impl Comm {
    pub fn split(&self, color: Option<u64>, key: i32) -> Result<Option<Comm>> {
        match self.size() > GATHERED && !self.is_inter() {
            true => self.split_by_sorting(color, key),
            false => self.split_by_gathering(color, key),
        }
    }

    /// One process sorts the members of each part and allocates its context. The others see only the list of their part.
    pub fn split_by_sorting(&self, color: Option<u64>, key: i32) -> Result<Option<Comm>> {
        // These bytes sort as the key does, and then the rank.
        let entry = [key.abs_diff(i32::MIN), self.rank() as u32].map(u32::to_be_bytes).concat();
        let sorted = |mut entries: Vec<u8>| {
            let entries = entries.as_chunks_mut::<8>().0;
            entries.sort_unstable();
            let mut answer = Context::allocate().to_bits().to_ne_bytes().to_vec();
            answer.reserve_exact(4 * entries.len());
            entries.iter().for_each(|entry| answer.extend(&entry[4..]));
            answer
        };
        let answer = self.team().pool(color.map(|color| (color, entry)), sorted)?;
        let Some((context, ranks)) = answer.as_ref().and_then(|answer| answer.split_first_chunk()) else {
            return Ok(None);
        };
        let group = self.group.subgroup(ranks.as_chunks().0.iter().map(|&rank| u32::from_be_bytes(rank) as usize));
        Ok(self.child(Context::from_bits(u64::from_ne_bytes(*context)), Arc::new(group), None))
    }

    /// One allgather, in which every process offers a context. Each part takes that of its first process.
    fn split_by_gathering(&self, color: Option<u64>, key: i32) -> Result<Option<Comm>> {
        let team = self.team();
        let offers =
            team.allgather(&to_bytes([color.unwrap_or(NO_COLOR), key as u64, Context::allocate().to_bits()]))?;
        let remote =
            self.remote.as_ref().map(|remote| team.swap(&offers).map(|offers| (remote, offers))).transpose()?;
        let Some(color) = color else { return Ok(None) };
        let made = || {
            let (group, context) = part(&self.group, &offers, color)?;
            let Some((remote, offers)) = remote else { return self.child(context, group, None) };
            let (remote, theirs) = part(remote, &offers, color)?;
            self.child(if goes_first(&group, &remote) { context } else { theirs }, group, Some(remote))
        };
        Ok(made())
    }

    pub fn split_by(&self, criterion: Option<Criterion>, key: i32, info: Option<&Info>) -> Result<Option<Comm>> {
        let job = job::get()?;
        let node = self.number_of_node(job) << u32::BITS;
        let color_of = |resource: &Resource| Some(node | u64::from(resource.instance?));
        let hint = |key| info.and_then(|info| info.get(key));
        let level = self.first_level_apart(criterion == Some(Criterion::NextLevel), color_of)?;
        let color = match (criterion, hint(RESOURCE_KEY)) {
            (Some(Criterion::SharedMemory), _) => Some(node),
            (Some(Criterion::Hardware | Criterion::Resource), Some(name)) => match name.trim() {
                "mpi_shared_memory" => Some(node),
                name => topology::resources().iter().flatten().find(|known| known.is_called(name)).and_then(color_of),
            },
            (Some(Criterion::Resource), None) => {
                let set = hint("mpi_pset_name").and_then(|name| ProcessSet::named(&name));
                set.map(|set| set.members(job).process(0).to_bits())
            }
            _ => level.as_ref().and_then(color_of),
        };
        if let (Some(info), Some(resource)) = (info, level) {
            info.set(RESOURCE_KEY, &resource.name);
        }
        self.split(color, key)?.map(|part| part.with_hints(Some(self), info)).transpose()
    }

    /// A number that only the processes which share memory with this one have.
    fn number_of_node(&self, job: &Job) -> u64 {
        if !self.spans_jobs() {
            return job.node_of(job.me).into();
        }
        let (peers, all) = (pool().peers(), everyone(&self.group, self.remote.as_ref()));
        let first = all.members().iter().position(|process| peers.route(peers.peer(process)).is_local());
        first.expect("this process is a member") as u64
    }

    /// The largest resource whose instance this process does not share with all others. Collective, `wanted` or not.
    fn first_level_apart(&self, wanted: bool, color_of: impl Fn(&Resource) -> Option<u64>) -> Result<Option<Resource>> {
        let resources = if wanted { topology::resources() } else { Default::default() };
        let mine = resources.each_ref().map(|resource| resource.as_ref().and_then(&color_of).unwrap_or(NO_COLOR));
        // The greatest of the complements gives the least color.
        let both: [u64; 2 * LEVELS] = std::array::from_fn(|at| if at < LEVELS { mine[at] } else { !mine[at - LEVELS] });
        let most = self.team().allreduce(Builtin::Max, both)?;
        let apart = |level: usize| mine[level] != NO_COLOR && most[level] != !most[LEVELS + level];
        Ok(resources.into_iter().enumerate().find_map(|(level, resource)| resource.filter(|_| apart(level))))
    }
}

/// The processes of `whole` that have `color`, by key, and the first one's context. `None` if there are none.
fn part(whole: &Group, offers: &[u8], color: u64) -> Option<(Arc<Group>, Context)> {
    let offers: Vec<_> = to_words(offers).collect();
    let alike = offers.as_chunks::<3>().0.iter().enumerate().filter(|(_, [theirs, ..])| *theirs == color);
    let mut members: Vec<_> = alike.map(|(rank, &[_, key, context])| (key as i32, rank, context)).collect();
    members.sort_unstable();
    let context = Context::from_bits(members.first()?.2);
    Some((Arc::new(whole.subgroup(members.iter().map(|&(_, rank, _)| rank))), context))
}
