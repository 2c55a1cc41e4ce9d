//! Groups: ordered sets of processes, and the standard's operations on them.
//!
//! A group never changes, and no process appears in it twice. One whose processes form an arithmetic progression
//! takes constant space. Every operation takes time linear in the sizes of its arguments.

mod layout;
mod selection;
pub mod session;
#[cfg(test)]
mod tests;

use std::sync::{Arc, OnceLock};

use crate::base::collections::HashMap;
use crate::base::error::Result;
use crate::error;
use crate::job;
use crate::job::{Members, Process};
pub use layout::{Layout, Nodes};
pub use selection::Selection;
use session::Session;

pub struct Group {
    members: Members,
    /// `None` in the world model.
    session: Option<Arc<Session>>,
    /// The rank of each process, built on first use and only where the members are no progression.
    ranks: OnceLock<HashMap<Process, u32>>,
    layout: OnceLock<Layout>,
}

/// How alike two groups or communicators are, from most to least.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Likeness {
    Identical,
    /// Two communicators that differ only in their context.
    Congruent,
    /// The same processes in another order.
    Similar,
    Unequal,
}

impl Group {
    /// `members` holds no process twice.
    pub fn new(members: Members) -> Group {
        Group { members, session: None, ranks: OnceLock::new(), layout: OnceLock::new() }
    }

    /// A process set of `session`.
    pub fn of_session(members: Members, session: &Arc<Session>) -> Group {
        Group { session: Some(session.clone()), ..Group::new(members) }
    }

    pub fn empty() -> Group {
        Group::new(Members::range(Process::from_bits(0), 1, 0))
    }

    /// A group of other processes in the same session.
    pub fn derive(&self, processes: impl IntoIterator<Item = Process>) -> Group {
        Group { session: self.session.clone(), ..Group::new(processes.into_iter().collect()) }
    }

    pub fn session(&self) -> Option<&Arc<Session>> {
        self.session.as_ref()
    }

    #[inline]
    pub fn members(&self) -> &Members {
        &self.members
    }

    #[inline]
    pub fn size(&self) -> usize {
        self.members.len()
    }

    /// It is worked out once, for all the communicators that have this group.
    pub fn layout(&self) -> &Layout {
        self.layout.get_or_init(|| match job::get() {
            Ok(job) if self.members.spans_jobs() => Layout::of_several_jobs(job, &self.members),
            Ok(job) if job.nodes() > 1 => Layout::of(self.members.iter().map(|process| job.node_of(process))),
            _ => Layout::OneNode,
        })
    }

    /// Checks that the argument `name` is one of this group's ranks.
    pub fn check_rank(&self, name: impl std::fmt::Display, rank: impl Into<i64>) -> Result<usize> {
        let (rank, size) = (rank.into(), self.size());
        usize::try_from(rank).ok().filter(|&rank| rank < size).ok_or_else(|| match size {
            0 => error!(Rank, "{name} is {rank}, but the group is empty"),
            _ => error!(Rank, "{name} is {rank}, but the group has ranks 0 to {}", size - 1),
        })
    }

    pub fn rank_of(&self, process: Process) -> Option<usize> {
        if self.members.as_range().is_some() {
            return self.members.position(process);
        }
        self.ranks.get_or_init(|| self.members.iter().zip(0..).collect()).get(&process).map(|&rank| rank as usize)
    }

    /// [`rank_of`](Self::rank_of) for a single question, which builds no index.
    pub fn search_for(&self, process: Process) -> Option<usize> {
        if self.ranks.get().is_some() { self.rank_of(process) } else { self.members.position(process) }
    }

    pub fn contains(&self, process: Process) -> bool {
        self.rank_of(process).is_some()
    }

    /// The first of this group's processes that `other` lacks.
    pub fn first_outside(&self, other: &Group) -> Option<Process> {
        self.members.iter().find(|&process| !other.contains(process))
    }

    pub fn compare(&self, other: &Group) -> Likeness {
        if self.size() != other.size() {
            Likeness::Unequal
        } else if self.members.iter().eq(other.members.iter()) {
            Likeness::Identical
        } else if self.first_outside(other).is_none() {
            Likeness::Similar
        } else {
            Likeness::Unequal
        }
    }

    pub fn union(&self, other: &Group) -> Group {
        let added = other.members.iter().filter(|&process| !self.contains(process));
        // The empty group belongs to no session.
        if self.size() == 0 { other } else { self }.derive(self.members.iter().chain(added))
    }

    pub fn intersection(&self, other: &Group) -> Group {
        self.derive(self.members.iter().filter(|&process| other.contains(process)))
    }

    pub fn difference(&self, other: &Group) -> Group {
        self.derive(self.members.iter().filter(|&process| !other.contains(process)))
    }

    /// The processes of `ranks`, which are valid and distinct, in that order.
    pub fn subgroup(&self, ranks: impl IntoIterator<Item = usize>) -> Group {
        self.derive(ranks.into_iter().map(|rank| self.members.process(rank)))
    }

    /// The selected processes, in the order of their selection.
    pub fn include(&self, selection: Selection) -> Result<Group> {
        selection.mark(self, true)?;
        Ok(self.subgroup(selection.ranks()))
    }

    /// The processes that are not selected, in this group's order.
    pub fn exclude(&self, selection: Selection) -> Result<Group> {
        let selected = selection.mark(self, false)?;
        Ok(self.subgroup((0..self.size()).filter(|&rank| !selected[rank])))
    }
}
