//! Notes a thread's state at the job's [instants](sampling). No timer is needed: whenever the state changes, the thread
//! compares the time with the next instant, and fills in those that have passed.

use volley_profile::record::Sample;
use volley_profile::sampling;

use super::clock::Clock;
use super::records::{Fixed, pack, unpack};

pub struct Sampler {
    fixed: &'static Fixed,
    clock: &'static Clock,
    capacity: usize,
    /// The next instant, in ticks.
    due: u64,
    /// The first of the samples that may yet learn whom they name.
    first_open: Option<usize>,
    /// As last measured.
    pub ticks_per_nanosecond: f64,
}

impl Sampler {
    pub fn new(fixed: &'static Fixed, clock: &'static Clock, ranks: usize) -> Sampler {
        let capacity = sampling::capacity(ranks as u32).min(fixed.samples.len());
        Sampler { fixed, clock, capacity, due: 0, first_open: None, ticks_per_nanosecond: 1.0 }
    }

    #[inline(always)]
    pub fn is_due(&self, now: u64) -> bool {
        now >= self.due
    }

    /// The thread has been in `state` until `now`.
    #[cold]
    pub fn fill(&mut self, now: u64, state: Sample) {
        let (fixed, time);
        (fixed, (time, self.ticks_per_nanosecond)) = (self.fixed, self.clock.time_and_ticks_per_nanosecond(now));
        let next = loop {
            let count = fixed.sample_count.get();
            let instant = sampling::instant(fixed.level.get() as u32, count);
            if instant > time {
                break instant;
            } else if count as usize == self.capacity {
                self.halve();
            } else {
                fixed.samples[count as usize].set(pack(state));
                fixed.sample_count.set(count + 1);
                self.first_open = self.first_open.or(state.2.is_none().then_some(count as usize));
            }
        };
        self.due = now + ((next - time) as f64 * self.ticks_per_nanosecond) as u64;
    }

    fn halve(&mut self) {
        let (fixed, level) = (self.fixed, self.fixed.level.get() as u32 + 1);
        for index in 0..self.capacity / 2 {
            fixed.samples[index].set(fixed.samples[sampling::descend(level, index as u64, level - 1) as usize].get());
        }
        fixed.sample_count.set(self.capacity as u64 / 2);
        fixed.level.set(level.into());
        self.first_open = self.first_open.map(|first| first / 2);
    }

    #[inline(always)]
    pub fn has_open(&self) -> bool {
        self.first_open.is_some()
    }

    /// Has those open samples that name nobody, and for which `is_meant` holds, name `rank`.
    #[cold]
    pub fn name(&mut self, rank: Option<u32>, is_meant: impl Fn(Sample) -> bool) {
        let count = self.fixed.sample_count.get() as usize;
        for word in &self.fixed.samples[self.first_open.unwrap_or(count)..count] {
            let sample = unpack(word.get());
            if sample.2.is_none() && is_meant(sample) {
                word.set(pack(Sample(sample.0, sample.1, rank)));
            }
        }
    }

    pub fn close(&mut self) {
        self.first_open = None;
    }
}
