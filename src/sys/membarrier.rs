//! A fence that one thread runs on behalf of all running threads of all registered processes.

use rustix::thread::{MembarrierCommand, membarrier};

/// Lets others' fences reach this process. Returns whether the kernel allows that.
pub fn register() -> bool {
    membarrier(MembarrierCommand::RegisterGlobalExpedited).is_ok()
}

/// Returns whether the fence was made: a sandbox may forbid the call at any time.
pub fn fence_everyone() -> bool {
    membarrier(MembarrierCommand::GlobalExpedited).is_ok()
}
