//! The hosts that the environment gives a job: those of a batch system, or of Hydra's default host file.

use std::env;

use super::{Dialect, Host, HostList, count, ranges};
use crate::Result;
use crate::mpiexec::text_file;

type Reader = fn(&str) -> Result<HostList>;

const SOURCES: [(&str, Reader); 7] = [
    ("HYDRA_HOST_FILE", hydra),
    ("I_MPI_HYDRA_HOST_FILE", hydra),
    ("SLURM_JOB_NODELIST", slurm),
    ("SLURM_NODELIST", slurm),
    ("PBS_NODEFILE", pbs),
    ("LSB_MCPU_HOSTS", lsf),
    ("PE_HOSTFILE", grid_engine),
];

pub fn allocation() -> Result<Option<HostList>> {
    // Where srun has started mpiexec as a task, it runs its job there. An interactive shell has the whole allocation.
    if variable("SLURM_STEP_NUM_TASKS").is_some() && variable("SLURM_PTY_PORT").is_none() {
        return Ok(None);
    }
    let source = SOURCES.iter().find_map(|&(name, read)| Some((name, read(&variable(name)?))));
    source.map(|(name, list)| list.and_then(HostList::settle).map_err(|cause| cause.within(name))).transpose()
}

/// The nodes of the Slurm job that this process is in.
pub fn slurm_nodes() -> Option<Vec<String>> {
    ranges::expand(&variable("SLURM_JOB_NODELIST").or_else(|| variable("SLURM_NODELIST"))?).ok()
}

fn variable(name: &str) -> Option<String> {
    env::var(name).ok().filter(|value| !value.trim().is_empty())
}

fn hydra(path: &str) -> Result<HostList> {
    HostList::read(path.as_ref(), Dialect::Hydra)
}

/// The slots are in a list such as `4(x2),3`.
fn slurm(nodes: &str) -> Result<HostList> {
    let nodes = ranges::expand(nodes)?;
    let mut slots = Vec::new();
    // Within a step, the tasks are those of the step, which may have fewer nodes.
    for list in ["SLURM_TASKS_PER_NODE", "SLURM_JOB_CPUS_PER_NODE"].into_iter().filter_map(variable) {
        if slots.len() != nodes.len() {
            slots.clear();
            for entry in list.split(',') {
                let (each, times) = entry.trim_end_matches(')').split_once("(x").unwrap_or((entry, "1"));
                slots.extend(std::iter::repeat_n(count(each)?, count(times)?.min(nodes.len())));
            }
        }
    }
    counted(nodes.iter().enumerate().map(|(index, node)| Host::new(node, slots.get(index).copied())))
}

/// A line for each slot.
fn pbs(path: &str) -> Result<HostList> {
    counted(text_file::lines(&text_file::read(path.as_ref())?).map(|(_, name)| Host::new(name, Some(1))))
}

/// Names and counts in turn.
fn lsf(list: &str) -> Result<HostList> {
    counted(Vec::from_iter(list.split_whitespace()).chunks(2).map(|pair| name_and_count(pair.iter().copied())))
}

/// A line for each host, which starts with its name and its count.
fn grid_engine(path: &str) -> Result<HostList> {
    let text = text_file::read(path.as_ref())?;
    counted(text_file::lines(&text).map(|(_, line)| name_and_count(line.split_whitespace())))
}

fn name_and_count<'a>(mut words: impl Iterator<Item = &'a str>) -> Result<Host> {
    Host::new(words.next().unwrap_or_default(), Some(count(words.next().unwrap_or_default())?))
}

fn counted(hosts: impl Iterator<Item = Result<Host>>) -> Result<HostList> {
    Ok(HostList { hosts: hosts.collect::<Result<_>>()?, dialect: Dialect::OpenMpi })
}
