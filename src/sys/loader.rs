//! What follows from the other libraries that the process has loaded.

use std::ffi::{CStr, CString, c_int, c_void};

/// The libraries that the engine uses until it has finished, and that are useless once their destructors have run.
const NEEDED: [&str; 4] = ["/libucp.", "/libuct.", "/libucs.", "/libpmix."];

/// Whether this library's destructors will run before those of UCX and PMIx.
///
/// The loader runs destructors in the order of loading, but a library's only after those of all that depend on it. So
/// ours come first unless this library, or a plugin that depends on it, was loaded later than one of those.
pub fn destructs_us_first() -> bool {
    let is_needed = |path: &CString| NEEDED.iter().any(|name| path.to_string_lossy().contains(name));
    !loaded().iter().skip_while(|path| !is_needed(path)).any(|path| depends_on_mpi(path))
}

pub fn has_ucx() -> bool {
    has("/libuct.")
}

/// Has UCX, when it is loaded, install no memory hooks if a sanitizer or valgrind has replaced `malloc`. Their
/// allocators unmap memory behind the hooks, so UCX would keep stale registrations. ThreadSanitizer also crashes in them.
pub fn keep_ucx_hooks_from_checkers() {
    // SAFETY: a look-up runs no code.
    let is_sanitized =
        !unsafe { libc::dlsym(libc::RTLD_DEFAULT, c"__sanitizer_get_allocated_size".as_ptr()) }.is_null();
    if is_sanitized || has("/vgpreload_memcheck") {
        // SAFETY: both are strings. As in any `setenv`, no other thread may be reading the environment: UCX has no
        // other way to be told before its constructors run.
        unsafe { libc::setenv(c"UCX_MEM_EVENTS".as_ptr(), c"no".as_ptr(), 0) };
    }
}

fn has(library: &str) -> bool {
    loaded().iter().any(|path| path.to_string_lossy().contains(library))
}

/// The paths of the loaded libraries, in the order of loading.
fn loaded() -> Vec<CString> {
    unsafe extern "C" fn note(library: *mut libc::dl_phdr_info, _: usize, paths: *mut c_void) -> c_int {
        // SAFETY: the loader describes a library, whose name is a string, and passes on the vector below.
        unsafe { (*paths.cast::<Vec<CString>>()).push(CStr::from_ptr((*library).dlpi_name).into()) };
        0
    }
    let mut paths = Vec::<CString>::new();
    // SAFETY: the argument is the vector that the callback expects.
    unsafe { libc::dl_iterate_phdr(Some(note), (&raw mut paths).cast()) };
    paths
}

fn depends_on_mpi(path: &CStr) -> bool {
    // SAFETY: nothing is loaded, so no code runs. A look-up through a handle searches the library's dependencies too.
    unsafe {
        let library = libc::dlopen(path.as_ptr(), libc::RTLD_LAZY | libc::RTLD_NOLOAD);
        !library.is_null() && !libc::dlsym(library, c"PMPI_Init".as_ptr()).is_null()
    }
}
