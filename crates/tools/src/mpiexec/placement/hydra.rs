//! Hydra's placement. Ranks take the domains of `-map-by` in turn, and each gets the next objects of `-bind-to` in its
//! domain. When those run out, it starts again, so ranks may share CPUs.

use super::machine::{Binding, Level, Machine, Object};
use crate::Result;

/// A number of consecutive objects, written `core:2`.
#[derive(Clone, Copy, PartialEq)]
pub struct Group {
    pub level: Level,
    pub count: usize,
}

#[derive(Clone, PartialEq)]
pub enum Policy {
    /// `rr`: one CPU each, in the order of the kernel's numbers.
    RoundRobin,
    /// `user:`: the kernel's CPU numbers for each rank. Further ranks are not bound.
    User(Vec<Vec<usize>>),
    Objects {
        map: Group,
        bind: Group,
    },
}

impl Policy {
    pub fn bindings(&self, machine: &Machine, size: usize) -> Result<Vec<Binding>> {
        let by_number = |cpus: &[usize]| -> Result<Binding> {
            Ok(machine.binding(cpus.iter().map(|&cpu| machine.thread_of_cpu(cpu)).collect::<Result<Vec<_>>>()?))
        };
        match self {
            Policy::RoundRobin => machine.cpus().chunks(1).cycle().take(size).map(by_number).collect(),
            Policy::User(lists) => {
                (0..size).map(|rank| lists.get(rank).map_or(Ok(Binding::NONE), |cpus| by_number(cpus))).collect()
            }
            &Policy::Objects { map, bind } => {
                let domains = domains(machine, map)?;
                let binding =
                    |rank: usize| bind_in(machine, &domains[rank % domains.len()], bind, rank / domains.len());
                (0..size).map(binding).collect()
            }
        }
    }
}

/// The hardware threads of each domain. Domains wrap around the machine until one ends at its last object: `core:2` of
/// three cores gives 0 and 1, 2 and 0, 1 and 2.
fn domains(machine: &Machine, Group { level, count }: Group) -> Result<Vec<Vec<usize>>> {
    let objects = machine.objects(level)?;
    let total = objects.len();
    if count > total {
        return Err(format!("the options ask for {count} {level}s a rank, but this job may use only {total}").into());
    }
    let later_starts = (1..).map(|turn| turn * count % total).take_while(|&start| start != 0);
    let domain = |start| objects.iter().cycle().skip(start).take(count).cloned().flatten().collect();
    Ok(std::iter::once(0).chain(later_starts).map(domain).collect())
}

/// The binding of a rank that comes to a domain after `turn` others.
fn bind_in(machine: &Machine, domain: &[usize], Group { level, count }: Group, turn: usize) -> Result<Binding> {
    let objects = machine.objects(level)?;
    let holder = |&thread: &usize| machine.overlapping(level, &(thread..thread + 1)).next().map(|(index, _)| index);
    let mut starts: Vec<usize> = domain.iter().filter_map(holder).collect();
    starts.dedup();
    let first = *starts.first().ok_or_else(|| format!("the kernel describes no {level} for some of the CPUs"))?;
    // A binding that is smaller than its domain wraps around in the object that holds the domain.
    let (start, bounds): (usize, Object) = if count < starts.len() {
        (starts[turn * count % starts.len()], machine.common_ancestor(domain))
    } else {
        (first, 0..usize::MAX)
    };
    let candidates = machine.overlapping(level, &bounds).cycle().skip_while(|&(index, _)| index != start);
    Ok(machine.binding(candidates.take(count.min(objects.len())).map(|(_, object)| object)))
}
