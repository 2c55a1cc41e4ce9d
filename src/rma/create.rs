//! Making and freeing windows. Both are collective, and a step that fails in one rank fails in all.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use super::epoch::Epochs;
use super::hints::Hints;
use super::memory::Memory;
use super::plan::{Plan, Wish};
use super::remote::with_service;
use super::site::Site;
use super::window::{Flavor, Neighbour, Window};
use crate::base::error::{Class, Error, Result};
use crate::coll::{to_bytes, to_words};
use crate::comm::Comm;
use crate::datatype::Buffer;
use crate::error;
use crate::node::Region;
use crate::sys::memory;
use crate::worker::pool;

/// A process that cannot have this many bytes more is about to be killed anyway, so they are not worth asking about.
const TRIFLE: usize = 1 << 20;

/// One rank's bytes, and those of a unit of displacement.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Shape {
    pub size: usize,
    pub unit: usize,
}

/// The kernel would answer a shortage by killing a process.
fn require_memory(len: usize) -> Result<()> {
    match (len > TRIFLE).then(memory::available).flatten() {
        Some(available) if len > available => {
            Err(error!(NoMem, "the window needs {len} bytes on this node, but only {available} are available"))
        }
        _ => Ok(()),
    }
}

/// Gives every rank the `word` of each one's outcome, or an error if any failed.
fn agree<T>(comm: &Comm, outcome: Result<T>, word: impl FnOnce(&T) -> u64) -> Result<(T, Vec<u64>)> {
    let mine = outcome.as_ref().map_or_else(|error| [0, 1 + error.class() as u64], |value| [word(value), 0]);
    let all: Vec<u64> = to_words(&comm.team().allgather(&to_bytes(mine))?).collect();
    let (value, all) = (outcome?, all.as_chunks().0);
    match all.iter().enumerate().find(|(_, [_, class])| *class != 0) {
        None => Ok((value, all.iter().map(|[word, _]| *word).collect())),
        Some((rank, [_, class])) => {
            let class = Class::ALL.get(*class as usize - 1).copied().unwrap_or(Class::Other);
            Err(Error::new(
                class,
                format_args!("rank {rank} could not make its part of the window: {}", class.meaning()),
            ))
        }
    }
}

impl Window {
    /// A window on the contiguous `memory`.
    pub fn create(comm: &Comm, memory: Buffer, unit: usize, hints: Hints) -> Result<Window> {
        Window::new(comm, Flavor::Create, Shape { size: memory.len(), unit }, Some(Memory::Fixed(memory)), hints)
    }

    pub fn create_dynamic(comm: &Comm, hints: Hints) -> Result<Window> {
        let memory = Memory::Attached(Default::default());
        Window::new(comm, Flavor::Dynamic, Shape { size: 0, unit: 1 }, Some(memory), hints)
    }

    /// The memory starts as zeroes.
    pub fn allocate(comm: &Comm, shape: Shape, hints: Hints) -> Result<Window> {
        Window::new(comm, Flavor::Allocate, shape, None, hints)
    }

    pub fn allocate_shared(comm: &Comm, shape: Shape, hints: Hints) -> Result<Window> {
        Window::new(comm, Flavor::Shared, shape, None, hints)
    }

    fn new(parent: &Comm, flavor: Flavor, shape: Shape, given: Option<Memory>, hints: Hints) -> Result<Window> {
        parent.require_intra()?;
        let (node, comm, allocates) = (pool().node(), parent.dup()?, given.is_none());
        let ranks =
            Vec::from_iter((0..comm.size()).filter(|&rank| node.local_rank_of(comm.peers().process(rank)).is_some()));
        let (place, one_node) = (ranks.partition_point(|&rank| rank < comm.rank()), ranks.len() == comm.size());
        if flavor == Flavor::Shared && !one_node {
            return Err(error!(RmaShared, "{parent} spans several nodes: split it by MPI_COMM_TYPE_SHARED first"));
        }

        let contiguous = flavor == Flavor::Shared && !hints.noncontiguous();
        let wishes = exchange(parent, Wish { shape, alignment: hints.alignment, contiguous })?;
        let nothing = Wish { shape: Shape { size: 0, ..shape }, alignment: 1, contiguous };
        let plan = Plan::new(&Vec::from_iter(ranks.iter().map(|&rank| if allocates { wishes[rank] } else { nothing })));
        let reserve = || {
            let plan = plan.ok_or_else(|| error!(NoMem, "the ranks' sizes add up to more than the address space"))?;
            require_memory(if place == 0 { plan.len } else { plan.parts[place].len() })?;
            let region = (place == 0).then(|| node.memory.allocate(plan.len)).transpose()?;
            Ok((plan, region))
        };
        let offset = |(_, region): &(Plan, Option<Region>)| region.as_ref().map_or(0, Region::offset);
        let ((plan, region), offsets) = agree(parent, reserve(), offset)?;

        let served = comm.size() > 1 && !(allocates && one_node);
        let join = || {
            let processes = ranks.iter().map(|&rank| comm.peers().process(rank)).collect();
            let commons = plan.join(node, processes, place, offsets[ranks[0]])?;
            // Contiguous parts may still move, but they are all on one node, where nobody sends frames for them.
            let memory = given.unwrap_or_else(|| Memory::Fixed(plan.part(&commons, place)));
            commons.own().address.store(memory.address() as u64, Relaxed);
            if !one_node {
                // A neighbour does this for us with its first frame.
                node.doorbells.activate(node.local_rank(), 0);
            }
            if served {
                pool().start_progress_thread()?;
            }
            let site = Arc::new(Site::new(comm.channel.context().to_bits(), memory, commons));
            with_service(|service, _| service.host.open(site.clone()));
            Ok(site)
        };
        let (site, _) = agree(parent, join(), |_| 0).inspect_err(|_| close(comm.channel.context().to_bits()))?;
        // From here on the commons free it.
        std::mem::forget(region);

        let neighbour = |(at, &rank): (usize, &usize)| {
            let memory = match &site.memory {
                _ if allocates => Some(plan.part(&site.commons, at)),
                Memory::Fixed(own) if at == place => Some(own.clone()),
                _ => None,
            };
            Neighbour { rank, unit: wishes[rank].shape.unit, memory }
        };
        let alike = wishes.iter().all(|wish| wish.shape == shape);
        Ok(Window {
            neighbours: ranks.iter().enumerate().map(neighbour).collect(),
            first_neighbour: ranks[0],
            epochs: Epochs::new(comm.size()),
            served,
            stored: false.into(),
            site,
            shapes: if alike { [shape].into() } else { wishes.iter().map(|wish| wish.shape).collect() },
            comm,
            completions: Default::default(),
            flavor,
            hints,
        })
    }

    /// Returns once no rank will access this one's memory again. What was allocated goes when the window is dropped.
    pub fn free(&self) -> Result<()> {
        self.epochs.require_closed()?;
        if with_service(|service, _| service.host.site(self.site.id).is_some()) {
            self.comm.team().barrier()?;
            close(self.site.id);
        }
        Ok(())
    }
}

fn close(window: u64) {
    with_service(|service, router| {
        service.network.close(router, window);
        service.host.close(window);
    });
}

fn exchange(comm: &Comm, Wish { shape, alignment, contiguous }: Wish) -> Result<Vec<Wish>> {
    let mine = [shape.size, shape.unit, alignment, contiguous.into()].map(|number| number as u64);
    let all: Vec<usize> = to_words(&comm.team().allgather(&to_bytes(mine))?).map(|word| word as usize).collect();
    let wish = |&[size, unit, alignment, contiguous]: &[usize; 4]| Wish {
        shape: Shape { size, unit },
        alignment,
        contiguous: contiguous != 0,
    };
    Ok(all.as_chunks().0.iter().map(wish).collect())
}
