//! The names of the placement options, old and new, and of the MCA parameters that stand for them.

use crate::Result;

/// What an option sets.
#[derive(Clone, Copy)]
pub enum Setting {
    MapBy,
    RankBy,
    BindTo,
    CpusPerRank,
    CpuSet,
    RankFile,
    PerSocket,
    PerObject,
    HardwareThreadCpus,
    MemoryBinding,
}

impl Setting {
    /// The setting of an option, and the value that it stands for if it takes none.
    pub fn of_option(name: &str) -> Option<(Setting, Option<&'static str>)> {
        Some(match name {
            "map-by" => (Setting::MapBy, None),
            "rank-by" => (Setting::RankBy, None),
            "bind-to" | "binding" => (Setting::BindTo, None),
            "cpus-per-proc" | "cpus-per-rank" => (Setting::CpusPerRank, None),
            "cpu-set" | "cpu-list" => (Setting::CpuSet, None),
            "rankfile" | "rf" => (Setting::RankFile, None),
            "npersocket" => (Setting::PerSocket, None),
            "ppr" => (Setting::PerObject, None),
            "membind" => (Setting::MemoryBinding, None),
            "bind-to-core" => (Setting::BindTo, Some("core")),
            "bind-to-socket" => (Setting::BindTo, Some("socket")),
            "bycore" => (Setting::MapBy, Some("core")),
            "bynode" => (Setting::MapBy, Some("node")),
            "byslot" => (Setting::MapBy, Some("slot")),
            "oversubscribe" => (Setting::MapBy, Some(":oversubscribe")),
            "nooversubscribe" => (Setting::MapBy, Some(":nooversubscribe")),
            "use-hwthread-cpus" => (Setting::HardwareThreadCpus, Some("")),
            _ => return None,
        })
    }

    /// The setting of one of Open MPI's MCA parameters, or `None` if it has no effect on placement.
    pub fn of_parameter(name: &str) -> Result<Option<Setting>> {
        Ok(Some(match name {
            "rmaps_base_mapping_policy" | "rmaps_default_mapping_policy" => Setting::MapBy,
            "rmaps_base_ranking_policy" | "rmaps_default_ranking_policy" => Setting::RankBy,
            "hwloc_base_binding_policy" | "hwloc_default_binding_policy" => Setting::BindTo,
            "hwloc_base_cpu_list" | "hwloc_base_cpu_set" | "hwloc_default_cpu_list" => Setting::CpuSet,
            "rmaps_base_cpus_per_proc" | "rmaps_base_cpus_per_rank" => Setting::CpusPerRank,
            "rmaps_rank_file_path" | "orte_rankfile" => Setting::RankFile,
            "rmaps_base_oversubscribe" | "rmaps_base_inherit" | "rmaps_base_verbose" | "hwloc_base_verbose" => {
                return Ok(None);
            }
            _ if name.starts_with("rmaps") || name.starts_with("hwloc_") => {
                return Err(format!("the MCA parameter {name} is not supported; use --map-by and --bind-to").into());
            }
            _ => return Ok(None),
        }))
    }
}
