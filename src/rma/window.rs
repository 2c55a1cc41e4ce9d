//! A window as one of its ranks sees it: what it knows of each target, and how it reaches it.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use parking_lot::Mutex;

use super::create::Shape;
use super::epoch::Epochs;
use super::hints::Hints;
use super::memory::{Attached, Memory};
use super::remote::Remote;
use super::site::Site;
use crate::base::error::Result;
use crate::comm::Comm;
use crate::datatype::Buffer;
use crate::error;
use crate::group::Group;
use crate::object::Meta;
use crate::request::Request;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Flavor {
    Create,
    Allocate,
    Shared,
    Dynamic,
}

/// A rank on this node. Its index among them is that of its seat.
pub(super) struct Neighbour {
    pub rank: usize,
    pub unit: usize,
    /// Its memory, if this process can address it.
    pub memory: Option<Buffer>,
}

pub struct Window {
    /// In the order of their ranks.
    pub(super) neighbours: Box<[Neighbour]>,
    pub(super) first_neighbour: usize,
    pub(super) epochs: Epochs,
    /// Whether some rank's memory is reached by frames.
    pub(super) served: bool,
    /// Whether this process may have stored to a target's memory since its last fence.
    pub(super) stored: AtomicBool,
    pub(super) site: Arc<Site>,
    /// Of each rank, or just one if all are alike.
    pub(super) shapes: Box<[Shape]>,
    /// The window's own, for fences and for the notices of posts and completions.
    pub(super) comm: Comm,
    /// The receives of the notices that end the exposure epoch.
    pub(super) completions: Mutex<Vec<Request>>,
    pub(super) flavor: Flavor,
    pub hints: Hints,
}

impl Window {
    pub fn meta(&self) -> &Meta {
        &self.site.meta
    }

    pub fn flavor(&self) -> Flavor {
        self.flavor
    }

    pub fn group(&self) -> &Arc<Group> {
        self.comm.group()
    }

    pub fn rank(&self) -> usize {
        self.comm.rank()
    }

    #[inline]
    pub(super) fn check_rank(&self, name: &str, rank: i32) -> Result<usize> {
        let size = self.comm.size();
        match usize::try_from(rank) {
            Ok(rank) if rank < size => Ok(rank),
            _ => Err(error!(Rank, "{name} is {rank}, but the window has ranks 0 to {}", size - 1)),
        }
    }

    #[inline]
    pub fn shape(&self, rank: usize) -> Shape {
        *self.shapes.get(rank).unwrap_or(&self.shapes[0])
    }

    /// The seat of `rank` and what we know of it, if it follows the node's first rank without a gap, as most do.
    #[inline(always)]
    pub(super) fn neighbour_in_line(&self, rank: usize) -> Option<(usize, &Neighbour)> {
        let place = rank.wrapping_sub(self.first_neighbour);
        Some((place, self.neighbours.get(place).filter(|neighbour| neighbour.rank == rank)?))
    }

    /// The seat of `rank`, if it is on this node.
    #[inline]
    pub(super) fn place_of(&self, rank: usize) -> Option<usize> {
        let in_line = self.neighbour_in_line(rank).map(|(place, _)| place);
        in_line.or_else(|| self.neighbours.binary_search_by_key(&rank, |neighbour| neighbour.rank).ok())
    }

    #[inline]
    pub(super) fn remote(&self, rank: usize) -> Remote {
        Remote { peer: self.comm.channel.peer(rank), window: self.site.id, dynamic: self.flavor == Flavor::Dynamic }
    }

    /// The memory of `rank`, if loads and stores of this process reach it.
    pub fn memory_of(&self, rank: usize) -> Option<&Buffer> {
        self.neighbours[self.place_of(rank)?].memory.as_ref()
    }

    /// [`memory_of`](Self::memory_of) and the displacement unit. No rank means the first one whose size is not zero.
    pub fn query(&self, rank: Option<i32>) -> Result<(Option<&Buffer>, usize)> {
        if self.flavor == Flavor::Dynamic {
            return Err(error!(RmaFlavor, "the window is dynamic, so its ranks have no one region to ask for"));
        }
        let rank = match rank {
            Some(rank) => self.check_rank("rank", rank)?,
            None => (0..self.comm.size()).find(|&rank| self.shape(rank).size > 0).unwrap_or(0),
        };
        Ok((self.memory_of(rank).filter(|memory| !memory.is_empty()), self.shape(rank).unit))
    }

    fn attached(&self) -> Result<&Mutex<Attached>> {
        match &self.site.memory {
            Memory::Attached(attached) => Ok(attached),
            Memory::Fixed(_) => Err(error!(RmaFlavor, "the window was not made by MPI_Win_create_dynamic")),
        }
    }

    pub fn attach(&self, region: &Buffer) -> Result<()> {
        self.attached()?.lock().attach(region)
    }

    pub fn detach(&self, address: usize) -> Result<()> {
        self.attached()?.lock().detach(address)
    }
}
