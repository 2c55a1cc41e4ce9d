//! Fences that one thread runs on behalf of others, which then need none of their own.

use std::time::Duration;

use rustix::thread::{MembarrierCommand, membarrier};

/// Far longer than any processor holds back a store.
const STORES_DRAIN: Duration = Duration::from_millis(1);

/// Lets both kinds of fence reach this process. Returns whether the kernel allows that.
pub fn register() -> bool {
    let commands = [MembarrierCommand::RegisterGlobalExpedited, MembarrierCommand::RegisterPrivateExpedited];
    commands.into_iter().all(|command| membarrier(command).is_ok())
}

/// Fences all running threads of all registered processes. Returns false if a sandbox forbids the call.
pub fn try_fence_processes() -> bool {
    membarrier(MembarrierCommand::GlobalExpedited).is_ok()
}

/// [`try_fence_processes`], or if that is forbidden a pause that has the same effect.
pub fn fence_processes() {
    fence_or_pause(MembarrierCommand::GlobalExpedited);
}

/// As [`fence_processes`], for the threads of this process only.
pub fn fence_threads() {
    fence_or_pause(MembarrierCommand::PrivateExpedited);
}

fn fence_or_pause(command: MembarrierCommand) {
    if membarrier(command).is_err() {
        std::thread::sleep(STORES_DRAIN);
    }
}
