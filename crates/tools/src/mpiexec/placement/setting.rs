//! The names of the placement options, old and new.

/// What an option sets.
#[derive(Clone, Copy)]
pub enum Setting {
    MapBy,
    RankBy,
    BindTo,
    CpusPerRank,
    CpuSet,
    RankFile,
    PerNode,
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
            "npernode" | "N" => (Setting::PerNode, None),
            "pernode" => (Setting::PerNode, Some("1")),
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
}
