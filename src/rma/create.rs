//! Making and freeing windows. Both are collective, and a step that fails in one rank fails in all.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use super::epoch::Epochs;
use super::hints::Hints;
use super::memory::Memory;
use super::memory_map::{MemoryMap, Requirements};
use super::remote::with_service;
use super::state::WindowState;
use super::window::{Flavor, LocalTarget, NO_RANK, Shape, Window};
use crate::base::error::{Class, Error, Result};
use crate::coll::{to_bytes, to_words};
use crate::comm::Comm;
use crate::datatype::Span;
use crate::error;
use crate::node::Region;
use crate::sys::memory;
use crate::worker::pool;

/// Allocations up to this size skip the check for available memory, which reads several files.
const UNCHECKED_SIZE: usize = 1 << 20;

/// Checks that `len` bytes are available, since the kernel would handle a shortage by killing a process.
fn require_memory(len: usize) -> Result<()> {
    match (len > UNCHECKED_SIZE).then(memory::available).flatten() {
        Some(available) if len > available => {
            Err(error!(NoMem, "the window needs {len} bytes on this node, but only {available} are available"))
        }
        _ => Ok(()),
    }
}

/// Collective. Fails in all ranks if any rank's `outcome` is an error, and otherwise gathers each rank's `word`.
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
    /// A window on the program's `memory`.
    pub fn create(comm: &Comm, memory: Span, unit: usize, hints: Hints) -> Result<Window> {
        Window::new(
            comm,
            Flavor::Create,
            Shape { size: memory.size(), unit },
            Some(Memory::Fixed(memory.into())),
            hints,
        )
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
        let (index, one_node) = (ranks.partition_point(|&rank| rank < comm.rank()), ranks.len() == comm.size());
        if flavor == Flavor::Shared && !one_node {
            return Err(error!(RmaShared, "{parent} spans several nodes: split it by MPI_COMM_TYPE_SHARED first"));
        }

        let contiguous = flavor == Flavor::Shared && !hints.noncontiguous();
        let in_heap = match &given {
            Some(memory @ Memory::Fixed(_)) => node.heap.offset_of(memory.address(), shape.size),
            _ => None,
        };
        let (requirements, in_heap) =
            exchange(parent, Requirements { shape, alignment: hints.alignment, contiguous }, in_heap)?;
        let size_of = |rank: usize| requirements[rank].shape.size;
        let nothing = Requirements { shape: Shape { size: 0, ..shape }, alignment: 1, contiguous };
        let map = MemoryMap::new(&Vec::from_iter(
            ranks.iter().map(|&rank| if allocates { requirements[rank] } else { nothing }),
        ));
        let reserve = || {
            let map = map.ok_or_else(|| error!(NoMem, "the ranks' sizes add up to more than the address space"))?;
            require_memory(if index == 0 { map.len } else { map.parts[index].len() })?;
            let allocation = (index == 0).then(|| node.memory.allocate(map.len)).transpose()?;
            Ok((map, allocation))
        };
        let offset = |(_, allocation): &(MemoryMap, Option<Region>)| allocation.as_ref().map_or(0, Region::offset);
        let ((map, allocation), offsets) = agree(parent, reserve(), offset)?;

        let is_mapped =
            |rank: usize| allocates || in_heap[rank].is_some() || (flavor == Flavor::Create && size_of(rank) == 0);
        let uses_frames = comm.size() > 1 && !(one_node && (0..comm.size()).all(is_mapped));
        let join = || {
            let processes = ranks.iter().map(|&rank| comm.peers().process(rank)).collect();
            let region = map.join(node, processes, index, offsets[ranks[0]])?;
            // The start of contiguous parts is not final yet. But such a window is on one node and gets no frames, so
            // this buffer is then never accessed.
            let memory = given.unwrap_or_else(|| Memory::Fixed(map.part(&region, index)));
            region.own().address.store(memory.address() as u64, Relaxed);
            if !one_node {
                // A local peer activates our default worker with its first frame, but another node cannot.
                node.doorbells.activate(node.local_rank(), 0);
            }
            if uses_frames {
                pool().start_progress_thread()?;
            }
            let state = Arc::new(WindowState::new(comm.channel.context().to_bits(), memory, region));
            let view = |&rank: &usize| in_heap[rank].map(|offset| node.memory.view(offset, size_of(rank))).transpose();
            let views: Vec<_> = ranks.iter().map(view).collect::<Result<_>>()?;
            with_service(|service, _| service.target.open(state.clone()));
            Ok((state, views))
        };
        let ((state, views), _) =
            agree(parent, join(), |_| 0).inspect_err(|_| close(comm.channel.context().to_bits()))?;
        // The last rank to drop its `SharedRegion` frees the memory.
        std::mem::forget(allocation);

        let local = |(at, &rank): (usize, &usize)| {
            let memory = match &state.memory {
                _ if allocates => Some(map.part(&state.region, at)),
                Memory::Fixed(own) if at == index => Some(own.clone()),
                _ => views[at].clone(),
            };
            LocalTarget::new(rank, requirements[rank].shape.unit, memory)
        };
        let alike = requirements.iter().all(|asked| asked.shape == shape);
        Ok(Window {
            locals: ranks.iter().enumerate().map(local).collect(),
            first_local: if pool().has_fast_paths() { ranks[0] } else { NO_RANK },
            fast_flushes: if pool().has_fast_paths() && !uses_frames { comm.size() } else { 0 },
            epochs: Epochs::new(ranks.len()),
            uses_frames,
            stored: false.into(),
            stores: Default::default(),
            state,
            shapes: if alike { [shape].into() } else { requirements.iter().map(|asked| asked.shape).collect() },
            comm,
            completions: Default::default(),
            overtaken: Default::default(),
            flavor,
            hints,
        })
    }

    /// Returns once no rank will access this one's memory again. What was allocated goes when the window is dropped.
    pub fn free(&self) -> Result<()> {
        self.epochs.require_closed()?;
        if with_service(|service, _| service.target.state(self.state.id).is_some()) {
            self.comm.team().barrier()?;
            close(self.state.id);
        }
        Ok(())
    }
}

fn close(window: u64) {
    with_service(|service, router| {
        drop(service.origin.claims.take(window));
        service.rdma.close(router, window);
        service.target.close(window);
    });
}

/// Gives each rank's requirements, and the offset of its memory in its node's heap, if it lies there.
fn exchange(comm: &Comm, mine: Requirements, in_heap: Option<u64>) -> Result<(Vec<Requirements>, Vec<Option<u64>>)> {
    let Requirements { shape, alignment, contiguous } = mine;
    let mine = [shape.size as u64, shape.unit as u64, alignment as u64, contiguous.into(), in_heap.unwrap_or(0)];
    let all = Vec::from_iter(to_words(&comm.team().allgather(&to_bytes(mine))?));
    let asked = |&[size, unit, alignment, contiguous, in_heap]: &[u64; 5]| {
        let shape = Shape { size: size as usize, unit: unit as usize };
        (
            Requirements { shape, alignment: alignment as usize, contiguous: contiguous != 0 },
            (in_heap != 0).then_some(in_heap),
        )
    };
    Ok(all.as_chunks().0.iter().map(asked).collect())
}
