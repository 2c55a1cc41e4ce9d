//! `--bind-to`: ranks take the cores (or other units) that this process may use, in turn.

use std::{fs, io};

use rustix::thread::{CpuSet, sched_getaffinity};

use crate::Result;

#[derive(Clone, Copy)]
pub enum Binding {
    HardwareThread,
    Core,
    Socket,
}

impl Binding {
    /// What follows a colon, such as Open MPI's `:overload-allowed`, changes nothing here.
    pub fn parse(text: &str) -> Result<Option<Binding>> {
        match text.split(':').next().unwrap_or_default().trim().to_ascii_lowercase().as_str() {
            "none" => Ok(None),
            "hwthread" => Ok(Some(Binding::HardwareThread)),
            "core" => Ok(Some(Binding::Core)),
            "socket" | "package" => Ok(Some(Binding::Socket)),
            _ => Err(format!("--bind-to is {text:?}, but must be one of none, hwthread, core, socket").into()),
        }
    }

    /// The allowed CPUs of each unit. A CPU that the kernel does not describe is a unit by itself.
    pub fn units(self) -> io::Result<Vec<CpuSet>> {
        let siblings = match self {
            Binding::HardwareThread => None,
            Binding::Core => Some("thread_siblings_list"),
            Binding::Socket => Some("core_siblings_list"),
        };
        let allowed = sched_getaffinity(None)?;
        let mut units: Vec<(Option<Vec<u8>>, CpuSet)> = Vec::new();
        for cpu in (0..CpuSet::MAX_CPU).filter(|&cpu| allowed.is_set(cpu)) {
            let name =
                siblings.and_then(|file| fs::read(format!("/sys/devices/system/cpu/cpu{cpu}/topology/{file}")).ok());
            let at = units.iter().position(|(other, _)| name.is_some() && *other == name).unwrap_or(units.len());
            if at == units.len() {
                units.push((name, CpuSet::new()));
            }
            units[at].1.set(cpu);
        }
        Ok(units.into_iter().map(|(_, cpus)| cpus).collect())
    }
}
