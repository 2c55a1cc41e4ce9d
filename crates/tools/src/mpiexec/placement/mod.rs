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

use crate::Result;
use machine::Level;
use rank_file::RankFile;

pub struct Placement {
    policy: Policy,
    /// What a rank takes one or more of: a core, or a hardware thread.
    cpu: Level,
    /// The number of ranks that a list of hosts or `-ppn` offers.
    slots: Option<usize>,
    may_oversubscribe: bool,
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
