//! Chooses how a receiver moves large messages, by timing both ways now and then.
//!
//! Neither wins everywhere. A single copy pays for system calls and for pinning pages, and gains where the data is
//! already in the right cache. A stream keeps two cores busy on twice the bytes. Which is faster depends on the kernel,
//! on how far apart the cores are and on what the program does with its buffers, by a factor of two either way.

use std::time::Instant;

use crate::sys::clock;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Method {
    /// The sender writes frames while the receiver reads them.
    Stream,
    /// Each side has the kernel copy a part.
    SingleCopy,
}

/// Each method gets this many bursts in a trial. The median counts, so the first may warm the caches.
const SAMPLES: usize = 5;
/// A trial starts every so many bursts, which keeps its cost near a percent.
const PERIOD: usize = 500;
/// A shared copy leaves half of a message in the sender's cache, and the program pays for that when it reads it. So up
/// to the size that a cache holds, its time counts this many times.
const HANDICAP: f32 = 1.4;
const CACHED: usize = 256 << 10;
/// Sizes are told apart by powers of two, up to this one.
const CLASSES: usize = 25;

/// What is known about one class of sizes.
#[derive(Clone, Copy, Default)]
struct Class {
    bursts: usize,
    /// Nanoseconds a byte, for each method.
    costs: [[f32; SAMPLES]; 2],
    best: Option<Method>,
}

impl Class {
    fn method(&self) -> Method {
        match (self.bursts / SAMPLES, self.best) {
            (2.., Some(best)) => best,
            (1, _) => Method::SingleCopy,
            _ => Method::Stream,
        }
    }

    fn is_on_trial(&self) -> bool {
        self.bursts < 2 * SAMPLES
    }

    fn count(&mut self, cost: Option<f32>) {
        if let Some(cost) = cost {
            self.costs[self.bursts / SAMPLES][self.bursts % SAMPLES] = cost;
        }
        self.bursts = (self.bursts + 1) % PERIOD;
        if self.bursts == 2 * SAMPLES {
            let [stream, single_copy] =
                self.costs.map(|mut costs| *costs.select_nth_unstable_by(SAMPLES / 2, f32::total_cmp).1);
            self.best = Some(if single_copy < stream { Method::SingleCopy } else { Method::Stream });
        }
    }
}

/// Transfers that overlap in time. They cannot be timed apart, so all use the method chosen for the first.
struct Burst {
    class: usize,
    method: Method,
    /// Only during a trial.
    began: Option<Instant>,
    unfinished: usize,
    bytes: usize,
}

#[derive(Default)]
pub struct Chooser {
    classes: Vec<Class>,
    burst: Option<Burst>,
}

impl Chooser {
    /// The method for a transfer of `len` bytes, more than none, that starts now.
    pub fn begin(&mut self, len: usize) -> Method {
        self.classes.resize(CLASSES, Class::default());
        let burst = self.burst.get_or_insert_with(|| {
            let class = (len.ilog2() as usize).min(CLASSES - 1);
            let known = &self.classes[class];
            Burst {
                class,
                method: known.method(),
                began: known.is_on_trial().then(clock::now),
                unfinished: 0,
                bytes: 0,
            }
        });
        burst.unfinished += 1;
        burst.bytes += len;
        burst.method
    }

    /// One of the transfers has finished.
    pub fn end(&mut self) {
        self.burst.iter_mut().for_each(|burst| burst.unfinished -= 1);
        if let Some(Burst { class, method, began, bytes, .. }) = self.burst.take_if(|burst| burst.unfinished == 0) {
            let weight = if method == Method::SingleCopy && bytes <= CACHED { HANDICAP } else { 1.0 };
            self.classes[class]
                .count(began.map(|began| weight * (clock::now() - began).as_nanos() as f32 / bytes as f32));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// How often a single copy is used in one period, where it costs `cost` and a stream costs 1.
    fn single_copies(class: &mut Class, cost: f32) -> usize {
        let burst = |_: &usize| {
            let single_copy = class.method() == Method::SingleCopy;
            class.count(class.is_on_trial().then_some(if single_copy { cost } else { 1.0 }));
            single_copy
        };
        (0..PERIOD).filter(burst).count()
    }

    #[test]
    fn the_faster_method_is_used_until_the_other_becomes_faster() {
        let mut class = Class::default();
        assert_eq!(single_copies(&mut class, 0.5), PERIOD - SAMPLES);
        assert_eq!(single_copies(&mut class, 2.0), SAMPLES);
    }
}
