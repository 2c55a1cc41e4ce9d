//! The processor's own counter, which is read in a third of the time that the kernel's clock takes.
//!
//! Its unit is unknown, and has to be found by comparing it with that clock. The processes of a node share it.

use super::clock;

#[derive(Clone, Copy)]
pub struct Counter {
    is_processors: bool,
}

impl Counter {
    /// The kernel's clock stands in where the kernel itself does not trust the counter.
    pub fn find() -> Counter {
        let source = std::fs::read_to_string("/sys/devices/system/clocksource/clocksource0/current_clocksource");
        Counter { is_processors: source.is_ok_and(|source| ["tsc", "arch_sys_counter"].contains(&source.trim_end())) }
    }

    #[inline(always)]
    pub fn read(self) -> u64 {
        if !self.is_processors {
            std::hint::cold_path();
            return clock::monotonic().as_nanos() as u64;
        }
        // SAFETY: the instruction only reads the counter, as the kernel's own clock does in this process.
        unsafe {
            cfg_select! {
                target_arch = "x86_64" => std::arch::x86_64::_rdtsc(),
                target_arch = "aarch64" => {
                    let ticks;
                    std::arch::asm!("mrs {}, cntvct_el0", out(reg) ticks, options(nomem, nostack, preserves_flags));
                    ticks
                }
            }
        }
    }
}
