//! Lists of hosts. This launcher starts ranks only here, so a list may name only this machine.

use std::net::IpAddr;

use rustix::system::uname;

use crate::Result;

/// The number of ranks that the entries offer, each `HOST`, `HOST:COUNT` or `HOST slots=COUNT`.
pub fn local_slots<'a>(entries: impl Iterator<Item = &'a str>) -> Result<usize> {
    let mut total = 0;
    for entry in entries {
        let mut words = entry.split('#').next().unwrap_or_default().split_whitespace();
        let Some(first) = words.next() else { continue };
        let (host, count) = match first.split_once(':').filter(|_| first.parse::<IpAddr>().is_err()) {
            Some((host, count)) => (host, Some(count)),
            None => (first, words.find_map(|word| word.strip_prefix("slots="))),
        };
        require_local(host)?;
        let count = count.map_or(Ok(1), str::parse::<u32>);
        total += count.map_err(|_| format!("the number of slots in {entry:?} must be a whole number"))? as usize;
    }
    if total == 0 { Err("the list of hosts has no slots".to_string().into()) } else { Ok(total) }
}

pub fn require_local(host: &str) -> Result<()> {
    if is_local(host) {
        return Ok(());
    }
    Err(format!(
        "{host} is another host, and this launcher runs jobs on one machine. Start the same program with Hydra (the \
         mpiexec of MPICH or Intel MPI), Open MPI's mpirun, srun --mpi=pmi2 or srun --mpi=pmix"
    )
    .into())
}

fn is_local(host: &str) -> bool {
    let (host, here) = (host.to_ascii_lowercase(), uname().nodename().to_string_lossy().to_ascii_lowercase());
    let abbreviates = |short: &str, long: &str| long.split('.').next() == Some(short);
    match host.parse::<IpAddr>() {
        Ok(address) => address.is_loopback(),
        Err(_) => {
            host == here || abbreviates("localhost", &host) || abbreviates(&here, &host) || abbreviates(&host, &here)
        }
    }
}
