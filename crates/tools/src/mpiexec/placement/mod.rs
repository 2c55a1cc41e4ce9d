//! Which CPUs each rank may run on, by the options of Hydra and Open MPI.
//!
//! `Directives` collects the options, and chooses the `Placement` of the launcher whose words they use. The ranks'
//! CPUs are then a pure function of that and a `Machine`, which holds only the CPUs that `mpiexec` itself may use.

mod choice;
mod cpu_list;
mod directives;
mod hydra;
mod machine;
mod number_list;
mod open_mpi;
mod rank_file;
mod setting;
mod sysfs;
#[cfg(test)]
mod tests;
mod words;

pub use directives::Directives;
pub use machine::{Binding, Machine};
pub use setting::Setting;
pub use sysfs::this_machine;
pub use words::keyword;

use crate::Result;
use machine::Level;
use rank_file::RankFile;

pub struct Placement {
    policy: Policy,
    /// What a rank takes one or more of: a core, or a hardware thread.
    cpu: Level,
    /// The number of ranks that a list of hosts or `-ppn` offers.
    slots: Option<usize>,
    pub may_oversubscribe: bool,
    pub spread: Spread,
}

/// How the ranks are shared out between several hosts.
#[derive(Clone, Copy, Default)]
pub struct Spread {
    /// The hosts take turns, so each gets about as many. Otherwise a host's slots are filled before the next's.
    pub balances: bool,
    pub avoids_this_host: bool,
    maps_by_node: bool,
    ranks_by_node: Option<bool>,
}

impl Spread {
    /// Whether consecutive ranks are on different hosts.
    pub fn alternates(&self) -> bool {
        self.ranks_by_node.unwrap_or(self.maps_by_node)
    }
}

enum Policy {
    Unbound,
    Hydra(hydra::Policy),
    OpenMpi(open_mpi::Policy),
    CpuList(cpu_list::Policy),
    RankFile { file: RankFile, binds: bool },
}

impl Placement {
    /// The size of the job that the options imply, for a program that has no `-n`.
    pub fn implied_ranks(&self, machine: &Machine) -> Result<Option<usize>> {
        Ok(match &self.policy {
            Policy::Unbound | Policy::Hydra(_) => None,
            Policy::OpenMpi(policy) => Some(policy.implied_ranks(machine, self.cpu, self.slots)?),
            Policy::CpuList(policy) => Some(self.slots.unwrap_or(policy.numbers.len())),
            Policy::RankFile { file, .. } => Some(file.ranks()),
        })
    }

    /// The ranks that fill a host like `machine`, which has a slot for each CPU unless `slots` says otherwise.
    pub fn ranks_on_host(&self, machine: &Machine, slots: Option<usize>) -> Result<usize> {
        match (&self.policy, slots) {
            (Policy::OpenMpi(policy), _) => policy.implied_ranks(machine, self.cpu, slots),
            (_, Some(slots)) => Ok(slots),
            (Policy::CpuList(policy), None) => Ok(policy.numbers.len()),
            (_, None) => Ok(machine.objects(self.cpu)?.len()),
        }
    }

    /// Whether the mapping is `ppr`.
    pub fn has_count_per_object(&self) -> bool {
        matches!(&self.policy, Policy::OpenMpi(policy) if policy.mapping.is_some_and(|map| map.per_object.is_some()))
    }

    pub fn rank_file(&self) -> Option<&RankFile> {
        if let Policy::RankFile { file, .. } = &self.policy { Some(file) } else { None }
    }

    /// The binding of `rank`, which is number `local_rank` of the ranks on its host. `programs` counts only those.
    pub fn binding(&self, machine: &Machine, programs: &[usize], rank: usize, local_rank: usize) -> Result<Binding> {
        match &self.policy {
            Policy::RankFile { file, binds: true } => file.binding(machine, self.cpu, rank),
            _ => Ok(self.bindings(machine, programs)?.swap_remove(local_rank)),
        }
    }

    /// The binding of each rank, where `programs` has the number of ranks of each program.
    pub fn bindings(&self, machine: &Machine, programs: &[usize]) -> Result<Vec<Binding>> {
        let size = programs.iter().sum();
        let slots = self.slots.map_or_else(|| machine.objects(self.cpu).map(|cpus| cpus.len()), Ok)?;
        if size > slots && !self.may_oversubscribe {
            return Err(format!("{size} ranks exceed the {slots} slots, and the options forbid oversubscribing").into());
        }
        match &self.policy {
            Policy::Unbound | Policy::RankFile { binds: false, .. } => Ok(vec![Binding::NONE; size]),
            Policy::Hydra(policy) => policy.bindings(machine, size),
            Policy::OpenMpi(policy) => policy.bindings(machine, self.cpu, programs),
            Policy::CpuList(policy) => policy.bindings(machine, self.cpu, size),
            Policy::RankFile { file, binds: true } => file.bindings(machine, self.cpu, size),
        }
    }

    /// Whether the options ask for anything, so that the machine must be read.
    pub fn is_requested(&self) -> bool {
        !matches!(self.policy, Policy::Unbound) || !self.may_oversubscribe
    }
}
