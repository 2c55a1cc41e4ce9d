//! Whether the node has a core for each of its processes. That decides whether it pays to spin.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU32, AtomicU64};

use rustc_hash::FxHashMap;

use super::memory::Header;
use crate::sys::cores;
use crate::sys::segment::Shared;

/// A process's tightest [quota](cores::Quota).
#[repr(C)]
struct Quota {
    /// 0 if it has none.
    group: AtomicU64,
    cores: AtomicU32,
}

// SAFETY: only atomics.
unsafe impl Shared for Quota {}

pub struct Cores {
    /// A bit for each core that some process may use.
    allowed: &'static [AtomicU64],
    /// By local rank.
    quotas: &'static [Quota],
    pub(super) oversubscribed: bool,
    limited_by_quota: bool,
}

impl Cores {
    pub(super) fn new(header: &mut Header, processes: usize) -> Self {
        let (allowed, quotas) = (header.take(cores::MASK_WORDS), header.take(processes));
        Cores { allowed, quotas, oversubscribed: false, limited_by_quota: false }
    }

    pub(super) fn publish(&self, local_rank: usize) {
        for (shared, own) in self.allowed.iter().zip(cores::allowed()) {
            shared.fetch_or(own, Relaxed);
        }
        if let Some(quota) = cores::quota() {
            self.quotas[local_rank].group.store(quota.group, Relaxed);
            self.quotas[local_rank].cores.store(quota.cores, Relaxed);
        }
    }

    /// Comes once all have published.
    pub(super) fn conclude(&mut self) {
        let cores: u32 = self.allowed.iter().map(|word| word.load(Relaxed).count_ones()).sum();
        self.limited_by_quota = self.exceeds_a_quota_below(cores);
        self.oversubscribed = self.limited_by_quota || self.quotas.len() > cores as usize;
    }

    /// Whether some control group has more of the processes than its quota has cores, and fewer than `cores` of those.
    fn exceeds_a_quota_below(&self, cores: u32) -> bool {
        let mut members = FxHashMap::<u64, u32>::default();
        self.quotas.iter().any(|quota| {
            let (group, quota) = (quota.group.load(Relaxed), quota.cores.load(Relaxed));
            let members = members.entry(group).or_default();
            *members += 1;
            group != 0 && quota < cores.min(*members)
        })
    }

    /// Whether there are more processes than cores for them, so that a peer may well not be running.
    #[inline(always)]
    pub fn oversubscribed(&self) -> bool {
        self.oversubscribed
    }

    /// Whether the limit is a quota of time. A yield then finds the core free, and only uses the quota up.
    #[inline]
    pub fn limited_by_quota(&self) -> bool {
        self.limited_by_quota
    }
}
