//! Open MPI's `--cpu-set` and `--map-by pe-list`: all ranks share the listed CPUs, or get one each in their order.

use super::machine::{Binding, Level, Machine};
use crate::Result;

pub struct Policy {
    /// Logical indexes.
    pub numbers: Vec<usize>,
    pub ordered: bool,
    pub may_overload: bool,
}

impl Policy {
    pub fn bindings(&self, machine: &Machine, cpu: Level, size: usize) -> Result<Vec<Binding>> {
        let cpus = self.numbers.iter().map(|&index| machine.numbered(cpu, index)).collect::<Result<Vec<_>>>()?;
        if !self.ordered {
            return Ok(vec![machine.binding(cpus); size]);
        }
        if size > cpus.len() && !self.may_overload {
            return Err(format!("{size} ranks need a {cpu} each, but the ordered list has {}", cpus.len()).into());
        }
        Ok(cpus.into_iter().cycle().take(size).map(|cpu| machine.binding([cpu])).collect())
    }
}
