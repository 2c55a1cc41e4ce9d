//! Which launcher serves PMI-1, as its name for the job shows, and what Hydra was told about failures.

use std::fs;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    /// With the id of the `mpiexec` process, on the host where that runs.
    Volley(u32),
    Hydra(u32),
    Other,
}

impl Kind {
    pub fn of(job_name: &str) -> Kind {
        let pid = |start, end| job_name.strip_prefix(start)?.split(end).next()?.parse().ok();
        pid("volley-", '-').map(Kind::Volley).or(pid("kvs_", '_').map(Kind::Hydra)).unwrap_or(Kind::Other)
    }
}

/// Whether the process `mpiexec` of this host is a Hydra that lets the job go on when a rank dies. Hydra tells that
/// neither through PMI nor in the environment.
pub fn hydra_spares_survivors(mpiexec: u32) -> bool {
    let line = fs::read(format!("/proc/{mpiexec}/cmdline")).unwrap_or_default();
    line.split(|&byte| byte == 0).any(|word| matches!(word, b"-disable-auto-cleanup" | b"--disable-auto-cleanup"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn launchers_are_told_by_their_names_for_a_job() {
        let names = ["volley-12-3f00", "kvs_34_0_1804289383_node1", "kvs_56_0", "78.0", "kvs_x"];
        assert_eq!(names.map(Kind::of), [Kind::Volley(12), Kind::Hydra(34), Kind::Hydra(56), Kind::Other, Kind::Other]);
    }
}
