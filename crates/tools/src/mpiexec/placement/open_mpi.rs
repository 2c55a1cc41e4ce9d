//! Open MPI's placement, in three steps: map each process to an object, bind it there, and order the processes' ranks.
//!
//! A CPU is a core, or a hardware thread if the options say so. Each bound process takes one, or `PE` of them. A CPU
//! that is taken twice is overloaded, which is an error unless the options allow it.

use std::collections::VecDeque;

use super::machine::{Binding, Level, Machine, Object, overlap};
use crate::Result;

/// Open MPI 4.1 and 5 differ in their defaults, and in how they fill an object.
#[derive(Clone, Copy, PartialEq)]
pub enum Version {
    Four,
    Five,
}

#[derive(Clone, Copy, PartialEq)]
pub struct Mapping {
    /// `slot` and `node` are the machine.
    pub level: Level,
    /// The count of `ppr`. Without one, processes take the objects in turn.
    pub per_object: Option<usize>,
}

#[derive(Clone, Copy, PartialEq)]
pub struct Ranking {
    /// By default, the mapping's.
    pub level: Option<Level>,
    /// An object's processes get consecutive ranks. Otherwise the objects take turns.
    pub fill: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Bind {
    Default,
    Nothing,
    To(Level),
}

pub struct Policy {
    pub version: Version,
    pub mapping: Option<Mapping>,
    pub ranking: Option<Ranking>,
    pub bind: Bind,
    pub cpus_per_rank: Option<usize>,
    pub may_overload: bool,
}

struct Process<'a> {
    mapped_to: &'a Object,
    binding: Binding,
}

impl Policy {
    pub fn implied_ranks(&self, machine: &Machine, cpu: Level, slots: Option<usize>) -> Result<usize> {
        match (self.mapping, slots) {
            (Some(Mapping { level, per_object: Some(count) }), _) => Ok(count * machine.objects(level)?.len()),
            (_, Some(slots)) => Ok(slots),
            _ => Ok((machine.objects(cpu)?.len() / self.cpus_per_rank.unwrap_or(1)).max(1)),
        }
    }

    pub fn bindings(&self, machine: &Machine, cpu: Level, programs: &[usize]) -> Result<Vec<Binding>> {
        let size = programs.iter().sum();
        let Mapping { level, per_object } = self.mapping.unwrap_or(self.default_mapping(cpu, size));
        let objects = machine.objects(level)?;
        if let Some(count) = per_object.filter(|count| size > count * objects.len()) {
            let most = count * objects.len();
            return Err(format!("the job has {size} ranks, but {count} for each {level} make only {most}").into());
        }
        let Some(bind) = self.binding_level(cpu, size) else { return Ok(vec![Binding::NONE; size]) };
        // Mapping to hardware threads counts them as CPUs.
        let unit = if level == Level::HardwareThread { level } else { cpu };
        let mut binder = Binder::new(self, machine, unit, bind)?;

        let mut bindings = Vec::with_capacity(size);
        let mut turn = 0;
        for &ranks in programs {
            let mut processes = Vec::with_capacity(ranks);
            for _ in 0..ranks {
                let mapped_to = match per_object {
                    Some(count) => &objects[(bindings.len() + processes.len()) / count],
                    None => {
                        // An object that is full loses its turn.
                        let has_room = |turn: &usize| binder.has_room(&objects[turn % objects.len()]);
                        turn = (turn..turn + objects.len()).find(has_room).unwrap_or(turn) + 1;
                        &objects[(turn - 1) % objects.len()]
                    }
                };
                let Some(binding) = binder.bind(mapped_to)? else {
                    return self.overloaded(size, unit, level);
                };
                processes.push(Process { mapped_to, binding });
            }
            let default = Ranking { level: None, fill: self.version == Version::Five || per_object.is_some() };
            let ranking = self.ranking.unwrap_or(default);
            bindings.extend(in_rank_order(processes, machine.objects(ranking.level.unwrap_or(level))?, ranking.fill));
            if self.version == Version::Five {
                turn = 0;
            }
        }
        Ok(bindings)
    }

    fn default_mapping(&self, cpu: Level, size: usize) -> Mapping {
        let level = match (self.version, self.bind) {
            (Version::Four, _) if size > 2 || self.cpus_per_rank.is_some() => Level::Numa,
            _ if self.cpus_per_rank.is_some() => Level::Machine,
            (Version::Five, Bind::To(level)) => level,
            _ => cpu,
        };
        Mapping { level, per_object: None }
    }

    /// `None` leaves the ranks unbound.
    fn binding_level(&self, cpu: Level, size: usize) -> Option<Level> {
        Some(match (self.bind, self.mapping) {
            (Bind::Nothing, _) => return None,
            (Bind::To(level), _) => level,
            _ if self.cpus_per_rank.is_some() => cpu,
            (_, Some(Mapping { level, per_object }))
                if level != Level::Machine && (per_object.is_none() || self.version == Version::Five) =>
            {
                level
            }
            (_, None) if self.version == Version::Five => cpu,
            _ if size <= 2 => cpu,
            _ => Level::Numa,
        })
    }

    /// A binding that the user did not ask for is dropped.
    fn overloaded(&self, size: usize, cpu: Level, level: Level) -> Result<Vec<Binding>> {
        if self.bind == Bind::Default && self.cpus_per_rank.is_none() {
            return Ok(vec![Binding::NONE; size]);
        }
        let each = self.cpus_per_rank.unwrap_or(1);
        Err(format!(
            "too few {cpu}s for {size} ranks that are mapped by {level} and take {each} each. Start fewer ranks, or \
             let them share with --bind-to {}:overload-allowed",
            if cpu == Level::Core { "core" } else { "hwthread" }
        )
        .into())
    }
}

/// Hands out CPUs.
struct Binder<'a> {
    policy: &'a Policy,
    machine: &'a Machine,
    cpu: Level,
    /// How many processes have taken each CPU.
    cpu_loads: Vec<usize>,
    bind: Level,
    /// How many processes are bound to each object of the level `bind`.
    object_loads: Vec<usize>,
}

impl<'a> Binder<'a> {
    fn new(policy: &'a Policy, machine: &'a Machine, cpu: Level, bind: Level) -> Result<Binder<'a>> {
        let (cpu_loads, object_loads) = (vec![0; machine.objects(cpu)?.len()], vec![0; machine.objects(bind)?.len()]);
        Ok(Binder { policy, machine, cpu, cpu_loads, bind, object_loads })
    }

    fn has_room(&self, object: &Object) -> bool {
        let free = self.machine.overlapping(self.cpu, object).filter(|&(index, _)| self.cpu_loads[index] == 0);
        free.count() >= self.policy.cpus_per_rank.unwrap_or(1)
    }

    /// Returns `None` if the process would overload a CPU and may not.
    fn bind(&mut self, mapped_to: &'a Object) -> Result<Option<Binding>> {
        let machine = self.machine;
        let Some(count) = self.policy.cpus_per_rank else {
            let (index, object) = self.choose_object(mapped_to)?;
            self.object_loads[index] += 1;
            let smaller = if object.len() < mapped_to.len() { object } else { mapped_to };
            return Ok(self.take(smaller, 1).map(|_| machine.binding([object])));
        };
        let available = machine.overlapping(self.cpu, mapped_to).count();
        if available < count {
            let cpu = self.cpu;
            return Err(format!(
                "a rank takes {count} {cpu}s, but is mapped to an object that has {available}. Map to a larger \
                 one, as in --map-by socket:PE={count} or slot:PE={count}"
            )
            .into());
        }
        // Version 5 keeps a process within one socket.
        let mut sockets = machine.overlapping(Level::Socket, mapped_to).map(|(_, socket)| socket);
        let socket = sockets.find(|socket| socket.len() < mapped_to.len() && self.has_room(socket));
        let source = socket.filter(|_| self.policy.version == Version::Five).unwrap_or(mapped_to);
        Ok(self.take(source, count).map(|cpus| machine.binding(cpus)))
    }

    /// Version 4.1 spreads processes over the objects that they may be bound to. Version 5 fills one after another.
    fn choose_object(&self, mapped_to: &Object) -> Result<(usize, &'a Object)> {
        let least_load = |object| self.machine.overlapping(self.cpu, object).map(|(cpu, _)| self.cpu_loads[cpu]).min();
        let objects = self.machine.objects(self.bind)?;
        let chosen = self.machine.overlapping(self.bind, mapped_to).min_by_key(|&(index, object)| {
            (least_load(object), if self.policy.version == Version::Four { self.object_loads[index] } else { 0 })
        });
        let (index, _) = chosen.ok_or_else(|| format!("the kernel describes no {} for some of the CPUs", self.bind))?;
        Ok((index, &objects[index]))
    }

    /// Takes the least loaded CPUs of an object.
    fn take(&mut self, object: &'a Object, count: usize) -> Option<Vec<&'a Object>> {
        let mut cpus: Vec<_> = self.machine.overlapping(self.cpu, object).collect();
        cpus.sort_by_key(|&(index, _)| self.cpu_loads[index]);
        let taken = cpus.into_iter().take(count).map(|(index, cpu)| {
            self.cpu_loads[index] += 1;
            (self.cpu_loads[index] == 1 || self.policy.may_overload).then_some(cpu)
        });
        taken.collect()
    }
}

/// Goes round the objects, and gives the next rank to a process that is mapped there, or with `fill` to all of them.
fn in_rank_order(processes: Vec<Process>, objects: &[Object], fill: bool) -> Vec<Binding> {
    let mapped_at = |object| (0..processes.len()).filter(|&at| overlap(processes[at].mapped_to, object)).collect();
    let mut queues: Vec<VecDeque<usize>> = objects.iter().map(mapped_at).collect();
    let mut unranked: Vec<_> = processes.into_iter().map(|process| Some(process.binding)).collect();
    let mut ranked = Vec::with_capacity(unranked.len());
    while !queues.is_empty() {
        for queue in &mut queues {
            let waiting = std::iter::from_fn(|| queue.pop_front()).filter_map(|at| unranked[at].take());
            ranked.extend(waiting.take(if fill { usize::MAX } else { 1 }));
        }
        queues.retain(|queue| !queue.is_empty());
    }
    // A process that is under none of the objects, since the kernel describes no such cache there, comes last.
    ranked.extend(unranked.into_iter().flatten());
    ranked
}
