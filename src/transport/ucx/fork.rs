//! Whether registered memory needs protecting from `fork`.
//!
//! A page that a device has pinned must not become copy-on-write. `ibv_fork_init` sees to that by keeping registered pages
//! out of the child, which dies when it touches one. Linux 5.12 and later copy them at the fork instead, but UCX before 1.22
//! calls `ibv_fork_init` all the same.

use std::ffi::{c_int, c_void};
use std::{mem, ptr};

use ucx_sys::{UCS_OK, Ucp};

const IBV_FORK_UNNEEDED: c_int = 2;

/// Whether UCX has a verbs library, and that says that the kernel copies pinned pages.
pub fn kernel_copies_pinned_pages(call: &Ucp) -> bool {
    let (mut components, mut count) = (ptr::null_mut(), 0);
    // Asking for its components has UCX load its modules, and with them the verbs library that it was built for.
    // SAFETY: on success UCX lends us a list, which is given back.
    unsafe {
        if call.uct_query_components(&mut components, &mut count) == UCS_OK {
            call.uct_release_component_list(components);
        }
    }
    // The look-up goes through UCX's module, since glibc leaks a block when a mere dependency is opened.
    // SAFETY: nothing is loaded here, and the function has this type in every version that has it.
    unsafe {
        let verbs = libc::dlopen(c"libuct_ib.so.0".as_ptr(), libc::RTLD_LAZY | libc::RTLD_NOLOAD);
        let status = if verbs.is_null() { verbs } else { libc::dlsym(verbs, c"ibv_is_fork_initialized".as_ptr()) };
        let status = mem::transmute::<*mut c_void, Option<unsafe extern "C" fn() -> c_int>>(status);
        status.is_some_and(|status| status() == IBV_FORK_UNNEEDED)
    }
}
