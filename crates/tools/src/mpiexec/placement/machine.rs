//! The hardware threads that a job may use, and the cores, caches, NUMA nodes and sockets that hold them.
//!
//! Threads have logical indexes as in hwloc: they are sorted so that the threads of every object are consecutive. An
//! object is thus a range of indexes. One with no usable thread does not exist, and the others are counted from 0.

use std::fmt;
use std::ops::Range;

use super::number_list;
use crate::Result;

#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub enum Level {
    HardwareThread,
    Core,
    L1Cache,
    L2Cache,
    L3Cache,
    Numa,
    Socket,
    Machine,
}

impl Level {
    pub const ALL: [Level; 8] = {
        use Level::*;
        [HardwareThread, Core, L1Cache, L2Cache, L3Cache, Numa, Socket, Machine]
    };
}

impl fmt::Display for Level {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(match self {
            Level::HardwareThread => "hardware thread",
            Level::Core => "core",
            Level::L1Cache => "L1 cache",
            Level::L2Cache => "L2 cache",
            Level::L3Cache => "L3 cache",
            Level::Numa => "NUMA node",
            Level::Socket => "socket",
            Level::Machine => "machine",
        })
    }
}

/// The logical indexes of an object's hardware threads.
pub type Object = Range<usize>;

pub fn overlap(one: &Object, other: &Object) -> bool {
    one.start < other.end && other.start < one.end
}

/// The kernel's numbers of the CPUs that a rank is bound to, in ascending order. A rank with none is not bound.
#[derive(Clone)]
pub struct Binding(Vec<usize>);

impl Binding {
    pub const NONE: Binding = Binding(Vec::new());

    pub fn cpus(&self) -> Option<&[usize]> {
        (!self.0.is_empty()).then_some(&self.0)
    }
}

/// At each level, the lowest CPU number in the object that holds a hardware thread, or `None` if no object does.
type Ancestors = [Option<usize>; Level::ALL.len()];

pub struct Machine {
    /// The kernel's number of each hardware thread, by logical index.
    numbers: Vec<usize>,
    levels: [Vec<Object>; Level::ALL.len()],
}

impl Machine {
    /// `lowest(cpu, level)` is the lowest CPU, usable or not, that shares an object of that level with `cpu`.
    pub fn new(usable: impl IntoIterator<Item = usize>, lowest: impl Fn(usize, Level) -> Option<usize>) -> Machine {
        let ancestors = |cpu| {
            Level::ALL.map(|level| match level {
                Level::HardwareThread => Some(cpu),
                Level::Core => lowest(cpu, level).or(Some(cpu)),
                Level::L1Cache | Level::L2Cache | Level::L3Cache => lowest(cpu, level),
                Level::Numa | Level::Socket => lowest(cpu, level).or(Some(0)),
                Level::Machine => Some(0),
            })
        };
        let mut threads: Vec<(usize, Ancestors)> = usable.into_iter().map(|cpu| (cpu, ancestors(cpu))).collect();
        // An object's lowest CPU is at most that of any object inside it, so sorting gives the path from the root,
        // whichever way NUMA nodes, sockets and caches nest.
        threads.sort_by_cached_key(|&(_, mut path)| {
            path.sort();
            path
        });
        let objects = |level: Level| {
            let mut end = 0;
            let runs = threads.chunk_by(|one, other| one.1[level as usize] == other.1[level as usize]);
            let objects = runs.filter_map(|run| {
                end += run.len();
                run[0].1[level as usize].map(|_| end - run.len()..end)
            });
            objects.collect()
        };
        Machine { levels: Level::ALL.map(objects), numbers: threads.iter().map(|&(cpu, _)| cpu).collect() }
    }

    /// There is at least one.
    pub fn objects(&self, level: Level) -> Result<&[Object]> {
        match &self.levels[level as usize][..] {
            [] => Err(format!("the kernel describes no {level} on this machine").into()),
            objects => Ok(objects),
        }
    }

    /// The objects that share a hardware thread with `object`, each with its index in the level.
    pub fn overlapping(&self, level: Level, object: &Object) -> impl Iterator<Item = (usize, &Object)> + Clone {
        let objects = &self.levels[level as usize];
        let first = objects.partition_point(|other| other.end <= object.start);
        let end = objects.partition_point(|other| other.start < object.end);
        (first..end).zip(&objects[first..end])
    }

    /// The object that the user names by its logical index.
    pub fn numbered(&self, level: Level, index: usize) -> Result<&Object> {
        let objects = self.objects(level)?;
        let last = objects.len() - 1;
        let missing = || format!("there is no {level} {index}: those that this job may use count from 0 to {last}");
        Ok(objects.get(index).ok_or_else(missing)?)
    }

    /// The smallest object of any level that holds all of `threads`.
    pub fn common_ancestor(&self, threads: &[usize]) -> Object {
        let holders = self.levels.iter().flatten().filter(|object| threads.iter().all(|at| object.contains(at)));
        holders.min_by_key(|object| object.len()).cloned().unwrap_or(0..self.numbers.len())
    }

    pub fn binding<'a>(&self, objects: impl IntoIterator<Item = &'a Object>) -> Binding {
        let mut cpus: Vec<_> = objects.into_iter().flat_map(|object| &self.numbers[object.clone()]).copied().collect();
        cpus.sort_unstable();
        cpus.dedup();
        Binding(cpus)
    }

    /// The kernel's numbers of all usable CPUs, in ascending order.
    pub fn cpus(&self) -> Vec<usize> {
        self.binding(&self.levels[Level::Machine as usize]).0
    }

    /// The hardware thread that the user names by the kernel's number.
    pub fn thread_of_cpu(&self, cpu: usize) -> Result<&Object> {
        let index = self.numbers.iter().position(|&number| number == cpu).ok_or_else(|| {
            format!("CPU {cpu} is not among those that this job may use, {}", number_list::format(&self.cpus()))
        })?;
        self.numbered(Level::HardwareThread, index)
    }

    /// For example `bound to CPUs 2-3,10-11 (socket 0, NUMA node 0, cores 2-3)`.
    pub fn describe(&self, binding: &Binding) -> String {
        let list = |noun: &dyn fmt::Display, numbers: &[usize]| {
            format!("{noun}{} {}", if numbers.len() == 1 { "" } else { "s" }, number_list::format(numbers))
        };
        let Some(cpus) = binding.cpus() else {
            return format!("not bound, and may use {}", list(&"CPU", &self.cpus()));
        };
        let is_used = |object: &Object| self.numbers[object.clone()].iter().any(|cpu| cpus.binary_search(cpu).is_ok());
        let places = [Level::Socket, Level::Numa, Level::Core].map(|level| {
            let objects = &self.levels[level as usize];
            list(&level, &(0..objects.len()).filter(|&index| is_used(&objects[index])).collect::<Vec<_>>())
        });
        format!("bound to {} ({})", list(&"CPU", cpus), places.join(", "))
    }
}
