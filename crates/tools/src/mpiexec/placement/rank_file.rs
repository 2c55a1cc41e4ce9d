//! Open MPI's rank files, which name each rank's cores in lines such as `rank 0=localhost slot=1:0-2`.

use std::collections::BTreeMap;

use super::machine::{Binding, Level, Machine, Object};
use super::number_list;
use crate::mpiexec::text_file;
use crate::{Failure, Result};

#[derive(PartialEq)]
pub struct RankFile {
    name: String,
    lines: BTreeMap<usize, Line>,
}

#[derive(PartialEq)]
struct Line {
    number: usize,
    host: String,
    slots: Vec<Slot>,
}

/// All numbers are logical indexes.
#[derive(PartialEq)]
enum Slot {
    /// `2`: a core of the machine, or a hardware thread where those count as CPUs.
    Cpu(usize),
    /// `1:*`
    Socket(usize),
    /// `1:2`
    CoreOfSocket { socket: usize, core: usize },
}

impl RankFile {
    pub fn read(name: &str) -> Result<RankFile> {
        RankFile::parse(name, &text_file::read(name.as_ref())?)
    }

    pub fn parse(name: &str, text: &str) -> Result<RankFile> {
        let mut file = RankFile { name: name.into(), lines: BTreeMap::new() };
        for (number, line) in text_file::lines(text) {
            let (rank, host, slots) = parse_line(line).map_err(|cause| file.failure(number, cause))?;
            if let Some(Line { number: first, .. }) = file.lines.insert(rank, Line { number, host, slots }) {
                return Err(file.failure(number, format!("rank {rank} is already in line {first}").into()));
            }
        }
        if file.lines.is_empty() { Err(format!("the rank file {name} names no rank").into()) } else { Ok(file) }
    }

    pub fn ranks(&self) -> usize {
        self.lines.len()
    }

    pub fn hosts(&self) -> impl Iterator<Item = &str> {
        self.lines.values().map(|line| line.host.as_str())
    }

    pub fn host(&self, rank: usize) -> Result<&str> {
        Ok(&self.line(rank)?.host)
    }

    pub fn bindings(&self, machine: &Machine, cpu: Level, size: usize) -> Result<Vec<Binding>> {
        (0..size).map(|rank| self.binding(machine, cpu, rank)).collect()
    }

    pub fn binding(&self, machine: &Machine, cpu: Level, rank: usize) -> Result<Binding> {
        let line = self.line(rank)?;
        let objects: Result<Vec<_>> = line.slots.iter().map(|slot| slot.object(machine, cpu)).collect();
        Ok(machine.binding(objects.map_err(|cause| self.failure(line.number, cause))?))
    }

    fn line(&self, rank: usize) -> Result<&Line> {
        Ok(self.lines.get(&rank).ok_or_else(|| format!("the rank file {} has no line for rank {rank}", self.name))?)
    }

    fn failure(&self, line: usize, cause: Failure) -> Failure {
        cause.within(format!("{}, line {line}", self.name))
    }
}

impl Slot {
    fn object<'a>(&self, machine: &'a Machine, cpu: Level) -> Result<&'a Object> {
        match *self {
            Slot::Cpu(index) => machine.numbered(cpu, index),
            Slot::Socket(index) => machine.numbered(Level::Socket, index),
            Slot::CoreOfSocket { socket, core } => {
                let cores: Vec<_> =
                    machine.overlapping(Level::Core, machine.numbered(Level::Socket, socket)?).collect();
                let last = cores.len() - 1;
                let missing = || format!("socket {socket} has no core {core}: its usable ones count from 0 to {last}");
                Ok(cores.get(core).ok_or_else(missing)?.1)
            }
        }
    }
}

/// A line without `slot=` leaves its rank unbound.
fn parse_line(line: &str) -> Result<(usize, String, Vec<Slot>)> {
    let malformed = || format!("{line:?} must have the form \"rank 0=localhost slot=1:0-2\"");
    let text = line.split('#').next().unwrap_or_default().to_ascii_lowercase();
    let (rank, rest) = text.strip_prefix("rank").and_then(|rest| rest.split_once('=')).ok_or_else(malformed)?;
    let rank = rank.trim().parse().map_err(|_| malformed())?;
    let (host, rest) = rest.trim().split_once(char::is_whitespace).unwrap_or((rest.trim(), ""));
    let slots = match rest.split_once('=') {
        Some((key, list)) if matches!(key.trim(), "slot" | "slots") => parse_slots(list)?,
        None if rest.is_empty() && !host.is_empty() && !host.contains('=') => Vec::new(),
        _ => return Err(malformed().into()),
    };
    Ok((rank, host.into(), slots))
}

/// A socket applies up to the next socket or semicolon: `0:1,3;5` is cores 1 and 3 of socket 0, and the machine's 5.
fn parse_slots(list: &str) -> Result<Vec<Slot>> {
    let numbers = |text: &str, letter| number_list::parse(text.trim().trim_start_matches(letter), ',');
    let mut slots = Vec::new();
    for part in list.split(';') {
        let mut socket = None;
        for item in part.split(',') {
            let cores = match item.split_once(':') {
                Some((sockets, cores)) => match numbers(sockets, 's')?[..] {
                    [only] => {
                        socket = Some(only);
                        cores
                    }
                    _ => return Err(format!("{item:?} must name one socket; write 0:1;1:1 for two").into()),
                },
                None => item,
            };
            match socket {
                Some(socket) if cores.trim() == "*" => slots.push(Slot::Socket(socket)),
                Some(socket) => {
                    slots.extend(numbers(cores, 'c')?.into_iter().map(|core| Slot::CoreOfSocket { socket, core }));
                }
                None => slots.extend(number_list::parse(cores, ',')?.into_iter().map(Slot::Cpu)),
            }
        }
    }
    Ok(slots)
}
