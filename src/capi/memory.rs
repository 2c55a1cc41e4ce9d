//! Memory that the program asks the library for. It comes from the node's heap, so that peers can map it, and
//! where no peer would or the heap has no room, from the ordinary one.

use std::alloc::{self, Layout};
use std::collections::BTreeMap;

use parking_lot::Mutex;

use super::prelude::*;
use crate::engine;
use crate::node::Node;

/// A cache line, which copies like best.
const ALIGNMENT: usize = 64;

/// By address, so that freeing anything else is an error and no crash. A block in the heap of a node names that.
static BLOCKS: Mutex<BTreeMap<usize, (Layout, Option<&Node>)>> = Mutex::new(BTreeMap::new());

/// What the hint `mpi_minimum_memory_alignment` asks for, or 1.
pub fn alignment_hint(info: Option<&Arc<Info>>) -> Result<usize> {
    let Some(hint) = info.and_then(|info| info.get("mpi_minimum_memory_alignment")) else { return Ok(1) };
    let alignment = hint.trim().parse().ok().filter(|alignment: &usize| alignment.is_power_of_two());
    alignment.ok_or_else(|| error!(InfoValue, "mpi_minimum_memory_alignment is {hint:?}, but must be a power of two"))
}

/// Allocates memory.
pub fn MPI_Alloc_mem(size: Aint, info: Option<&Arc<Info>>, baseptr: Out<Opaque>) -> Result<()> {
    let size = usize::try_from(size).map_err(|_| error!(Arg, "size is {size}, but must not be negative"))?;
    let exhausted = || error!(NoMem, "size is {size}, which is more memory than there is");
    let layout = Layout::from_size_align(size.max(1), alignment_hint(info)?.max(ALIGNMENT)).map_err(|_| exhausted())?;
    let shared =
        engine::get()?.node_with_peers().and_then(|node| Some((node.heap.allocate(&node.memory, layout)?, node)));
    // SAFETY: the size is not zero.
    let block = shared.map_or_else(|| unsafe { alloc::alloc(layout) }.expose_provenance(), |(block, _)| block);
    if block == 0 {
        return Err(exhausted());
    }
    BLOCKS.lock().insert(block, (layout, shared.map(|(_, node)| node)));
    baseptr.set(Opaque(block))
}

/// Frees memory that `MPI_Alloc_mem` gave.
pub fn MPI_Free_mem(base: Address) -> Result<()> {
    let block = base.as_ptr();
    match BLOCKS.lock().remove(&(block as usize)) {
        // SAFETY: it was allocated with this layout, and has not been freed.
        Some((layout, None)) => unsafe { alloc::dealloc(block, layout) },
        // SAFETY: as above.
        Some((layout, Some(node))) => unsafe { node.heap.free(block.addr(), layout) },
        None if block.is_null() => {}
        None => {
            return Err(error!(Base, "base is {block:p}, which MPI_Alloc_mem did not give, or which has been freed"));
        }
    }
    Ok(())
}
