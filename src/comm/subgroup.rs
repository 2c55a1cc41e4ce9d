//! Intracommunicators of a given group.

use std::sync::Arc;

use super::setup::SetupChannel;
use super::{Comm, plane};
use crate::base::error::Result;
use crate::error;
use crate::group::{Group, Likeness};
use crate::object::Meta;
use crate::worker::block_on;

impl Comm {
    /// Collective over this communicator. In an intracommunicator, processes may pass groups that are disjoint.
    pub fn create(&self, group: &Group) -> Result<Option<Comm>> {
        self.require_subgroup(group)?;
        let rank = group.rank_of(self.me());
        let color = rank.map(|_| if self.is_inter() { 0 } else { group.members().process(0).to_bits() });
        match self.split(color, rank.unwrap_or(0) as i32)? {
            Some(made) if made.group.compare(group) != Likeness::Identical => {
                Err(error!(Group, "group must be the same in all of its {} processes, but is not", group.size()))
            }
            made => Ok(made),
        }
    }

    /// Collective over `group` alone.
    pub fn create_group(&self, group: &Arc<Group>, tag: i32) -> Result<Option<Comm>> {
        self.require_intra()?;
        self.require_subgroup(group)?;
        Comm::among(group, &SetupChannel::of(self, plane::MEMBERS, tag)?, self.meta.inherit())
    }

    /// Collective over `group`, and needs no parent.
    pub fn from_group(group: &Arc<Group>, stringtag: &[u8]) -> Result<Option<Comm>> {
        Comm::among(group, &SetupChannel::named(stringtag, plane::MEMBERS)?, Meta::new())
    }

    fn among(group: &Arc<Group>, setup: &SetupChannel, meta: Meta) -> Result<Option<Comm>> {
        let Some(rank) = group.rank_of(setup.me()) else { return Ok(None) };
        Ok(Some(Comm::new(block_on(setup.new_context(group))?, rank, group.clone(), None, meta)))
    }

    fn require_subgroup(&self, group: &Group) -> Result<()> {
        match group.first_outside(&self.group) {
            Some(process) => Err(error!(Group, "group holds world {process}, which is not in {self}")),
            None => Ok(()),
        }
    }
}
