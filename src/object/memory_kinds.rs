//! The kinds of memory that buffers may lie in, as the standard's info key lists them.

use super::Info;
use crate::base::settings;

const KEY: &str = "mpi_memory_alloc_kinds";
const DEFAULT: [&str; 2] = ["mpi", "system"];
const MPI_RESTRICTORS: [&str; 3] = ["alloc_mem", "win_allocate", "win_allocate_shared"];

/// What a session, or the world model, reports: the default kinds, and each supported one that it was asked for, in
/// the program's own spelling.
#[derive(Clone, Default)]
pub struct MemoryKinds {
    requested: Option<String>,
}

fn is_supported(kind: &str) -> bool {
    let kind = kind.to_ascii_lowercase();
    match kind.strip_prefix("mpi:") {
        Some(restrictors) => restrictors.split(':').all(|restrictor| MPI_RESTRICTORS.contains(&restrictor)),
        None => DEFAULT.contains(&&*kind),
    }
}

impl MemoryKinds {
    /// What `info` asks for, or else what the job was started with.
    pub fn requested(info: Option<&Info>) -> MemoryKinds {
        let setting =
            || Some(settings::get().ok()?.memory_alloc_kinds.clone()).filter(|kinds| *kinds != DEFAULT.join(","));
        MemoryKinds { requested: info.and_then(|info| info.get(KEY)).or_else(setting) }
    }

    /// Adds the request itself to `info`, if there was one.
    pub fn add_request_to(&self, info: &Info) {
        self.requested.iter().for_each(|requested| info.set(KEY, requested));
    }

    /// Adds the supported kinds to `info`.
    pub fn add_to(&self, info: Info) -> Info {
        let mut kinds = DEFAULT.to_vec();
        for kind in self.requested.iter().flat_map(|list| list.split(',')).map(str::trim) {
            if is_supported(kind) && !kinds.contains(&kind) {
                kinds.push(kind);
            }
        }
        info.set(KEY, &kinds.join(","));
        info
    }
}
