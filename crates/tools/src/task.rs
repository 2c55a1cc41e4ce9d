//! Whether this process is itself one of several tasks, as in `srun -n 4 volley run ./app`.

use std::os::unix::process::parent_id;
use std::{env, fs};

use crate::status;

/// The variables that count a launcher's tasks. Slurm's is last, since it also starts other launchers' daemons.
const COUNTS: [&str; 5] =
    ["PMI_SIZE", "OMPI_COMM_WORLD_SIZE", "PALS_LOCAL_SIZE", "FLUX_JOB_SIZE", "SLURM_STEP_NUM_TASKS"];
/// What a task has in place of a count from PRRTE, and from Hydra with `-pmi-port`.
const WITHOUT_COUNT: [&str; 2] = ["PMIX_RANK", "PMI_PORT"];

/// The variable that shows it, if so. What an MPI program or an interactive shell has started is no task.
pub fn evidence() -> Option<&'static str> {
    let count = COUNTS.into_iter().find_map(|name| Some((name, env::var(name).ok()?.trim().parse::<u64>().ok()?)));
    let name = match count {
        Some((name, count)) => (count > 1).then_some(name)?,
        None => WITHOUT_COUNT.into_iter().find(|name| env::var_os(name).is_some())?,
    };
    let is_interactive = name.starts_with("SLURM") && env::var_os("SLURM_PTY_PORT").is_some();
    (!is_interactive && !status::ancestry(parent_id()).any(has_mpi)).then_some(name)
}

fn has_mpi(pid: u32) -> bool {
    let maps = fs::read(format!("/proc/{pid}/maps")).unwrap_or_default();
    let files = maps.split(|&byte| byte == b'\n').filter_map(|line| line.rsplit(|&byte| byte == b'/').next());
    files.filter_map(crate::libraries::Library::of_file).next().is_some()
}
