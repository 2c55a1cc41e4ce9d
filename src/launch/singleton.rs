//! A process that was started with no launcher is a job of one, unless it is evidently one of several tasks.

use std::time::Duration;

use parking_lot::Mutex;

use super::node_map::NodeMap;
use super::rank::Rank;
use super::spawn::{Independents, Spawner};
use super::{Protocol, never_put};
use crate::base::collections::HashMap;
use crate::base::error::Result;
use crate::error;

const USE_ANOTHER: &str =
    "start it with Volley's mpiexec, Hydra, Open MPI's mpirun, srun --mpi=pmi2 or srun --mpi=pmix";

/// Variables that count the tasks of one launch, and the fix for each. `SLURM_NTASKS` is not one: a batch script has it.
const TASK_COUNTS: [(&str, &str); 5] = [
    ("SLURM_STEP_NUM_TASKS", "start it with srun --mpi=pmi2 or srun --mpi=pmix (srun --mpi=list shows what there is)"),
    ("PMI_SIZE", USE_ANOTHER),
    ("OMPI_COMM_WORLD_SIZE", USE_ANOTHER),
    ("PALS_LOCAL_SIZE", USE_ANOTHER),
    ("FLUX_JOB_SIZE", USE_ANOTHER),
];

pub struct Singleton {
    values: Mutex<HashMap<String, Vec<u8>>>,
    spawned: Independents,
}

impl Singleton {
    pub fn new(variable: &dyn Fn(&str) -> Option<String>) -> Result<Singleton> {
        for (name, fix) in TASK_COUNTS {
            if let Some(tasks @ 2..) = variable(name).and_then(|count| count.trim().parse::<u64>().ok()) {
                return Err(error!(
                    Other,
                    "this process is one of {tasks} tasks ({name}), but the launcher gave it no PMI to find the \
                     others: {fix}. To run it alone, unset {name}"
                ));
            }
        }
        Ok(Singleton { values: Mutex::default(), spawned: Independents::default() })
    }
}

impl Protocol for Singleton {
    fn me(&self) -> Rank {
        Rank(0)
    }

    fn size(&self) -> usize {
        1
    }

    fn job_name(&self) -> Vec<u8> {
        [rustix::system::uname().nodename().to_bytes(), &std::process::id().to_ne_bytes()].concat()
    }

    fn appnum(&self) -> Option<i32> {
        None
    }

    /// As many processes as there are CPUs for, so that a pool of workers fills the machine.
    fn universe_size(&self) -> Option<i32> {
        Some(std::thread::available_parallelism().map_or(1, |cpus| cpus.get() as i32))
    }

    fn nodes(&self) -> Result<Option<NodeMap>> {
        Ok(Some(NodeMap::new(vec![0])))
    }

    fn put(&self, key: &str, value: &[u8]) -> Result<()> {
        self.values.lock().insert(key.to_string(), value.to_vec());
        Ok(())
    }

    fn fence(&self, _: &mut dyn FnMut() -> Duration) -> Result<()> {
        Ok(())
    }

    fn get(&self, from: Rank, key: &str) -> Result<Vec<u8>> {
        self.values.lock().get(key).cloned().ok_or_else(|| never_put(from, key))
    }

    fn finalize(&self) -> Result<()> {
        self.spawned.await_end();
        Ok(())
    }

    fn abort(&self, _: u8) {}

    fn spawner(&self) -> Result<Spawner> {
        Ok(Spawner::Agent { cpus_of: std::process::id() })
    }

    fn independents(&self) -> Option<&Independents> {
        Some(&self.spawned)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn with(name: &str, value: &str) -> Result<Singleton> {
        Singleton::new(&|wanted| (wanted == name).then(|| value.to_string()))
    }

    #[test]
    fn one_of_several_tasks_is_refused() {
        assert!(with("SLURM_STEP_NUM_TASKS", "4").is_err_and(|error| error.message().contains("srun --mpi=pmi2")));
        assert!(with("PMI_SIZE", "2").is_err());
    }

    #[test]
    fn a_batch_script_or_a_single_task_runs_alone() {
        assert!(with("SLURM_NTASKS", "4").is_ok());
        assert!(with("SLURM_STEP_NUM_TASKS", "1").is_ok());
    }
}
