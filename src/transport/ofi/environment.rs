//! The settings that libfabric and its providers take only from the environment.

use std::env;
use std::ffi::CStr;

use crate::job::Job;
use crate::sys::loader;
use crate::transport::network::Scope;

/// RxM makes a completion queue of 256 entries for each expected peer, and a card's holds four million at most.
const LARGEST_UNIVERSE: usize = 8192;
/// Over verbs each connection reserves one peer's entries. Sends need what is left, and wait for ever if that is nothing.
const SPARE_PEERS: usize = 16;

/// Sets those that the user has not, and those on which the promises of `scope` rest. This comes before the loading.
pub fn prepare(job: Option<&Job>, scope: Scope) {
    let set = |name: &str, value: &str, is_forced: bool| {
        if is_forced || env::var_os(name).is_none() {
            // SAFETY: as in any `setenv`, no other thread may be reading the environment. There is no other way to tell.
            unsafe { env::set_var(name, value) };
        }
    };
    if let Some(job) = job {
        // A spawned job has inherited its parent's.
        let given = env::var("FI_UNIVERSE_SIZE").ok().and_then(|size| size.trim().parse().ok());
        let universe = (job.size() + SPARE_PEERS).min(LARGEST_UNIVERSE).max(given.unwrap_or(0));
        set("FI_UNIVERSE_SIZE", &universe.to_string(), true);
        // These keep the packets of different jobs apart. Both providers fold the words, so only one holds the job's name.
        let uuid = format!("{:08x}-766f-6c6c-6579-000000000000", job.me.job().0 as u32);
        set("FI_PSM3_UUID", &uuid, false);
        set("FI_OPX_UUID", &uuid.replace('-', ""), false);
    }
    // PSM3 would otherwise serve names on a TCP port, and use sockets where it finds no card.
    set("FI_PSM3_NAME_SERVER", "0", scope == Scope::RdmaOnly);
    set("PSM3_HAL", "verbs", scope == Scope::RdmaOnly);
    // EFA has a descriptor to sleep on only without its own shared memory.
    set("FI_EFA_ENABLE_SHM_TRANSFER", "0", false);
    // RxM looks for new connections only every so many microseconds, by default 10,000.
    set("FI_OFI_RXM_CM_PROGRESS_INTERVAL", "500", false);
    if env::var_os("FI_OFI_RXM_USE_SRX").is_none() {
        // This is its default over verbs. Over TCP it would fill 68 MB of buffers for each endpoint as it starts.
        set("FI_OFI_RXM_MSG_RX_SIZE", "128", false);
    }
    if !copies_pinned_pages_on_fork(rustix::system::uname().release()) {
        // These take registered pages away from a child, so that the parent keeps the ones that the card knows.
        ["RDMAV_FORK_SAFE", "CXI_FORK_SAFE", "CXI_FORK_SAFE_HP"].into_iter().for_each(|name| set(name, "1", false));
    }
    if loader::has_checking_allocator() {
        // A checker's allocator unmaps memory behind libfabric's hooks, which would leave stale registrations.
        set("FI_MR_CACHE_MONITOR", "disabled", false);
    }
}

/// Whether Linux of this release is 5.13 or later, which both does that and tells rdma-core so.
fn copies_pinned_pages_on_fork(release: &CStr) -> bool {
    let release = release.to_string_lossy();
    let mut numbers = release.split(|letter: char| !letter.is_ascii_digit()).map(|number| number.parse::<u32>().ok());
    (numbers.next().flatten(), numbers.next().flatten()) >= (Some(5), Some(13))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn old_and_unknown_kernels_need_help_with_fork() {
        let releases = [c"4.18.0-553.el8_10.x86_64", c"5.4.0", c"", c"5.13-rc1", c"6.1.0-18-amd64"];
        assert_eq!(releases.map(copies_pinned_pages_on_fork), [false, false, false, true, true]);
    }
}
