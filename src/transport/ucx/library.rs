//! Loading UCX, and the one UCP context of the process. Both stay until the process ends.

use std::ffi::CStr;
use std::{env, ptr};

use ucx_sys::*;

use super::scatter;
use crate::base::error::Result;
use crate::error;
use crate::sys::{last_thread, loader, signals, threads};
use crate::transport::network::Scope;
use crate::transport::network::directory::host;

/// Settings by which a user asks for UCX's signal handlers.
const SIGNAL_SETTINGS: [&str; 3] = ["UCX_HANDLE_ERRORS", "UCX_ERROR_SIGNALS", "UCX_DEBUG_SIGNO"];

const UCP_DATATYPE_CLASS_MASK: ucp_datatype_t = 7;

pub struct Library {
    pub(super) call: Ucp,
    pub(super) context: ucp_context_h,
    /// The datatype whose one element is a [`scatter::Transfer`].
    pub(super) scattered: ucp_datatype_t,
    /// UCX's record of that datatype, whose handle is this address with low bits set. Leak checkers look for the address.
    _record: ucp_datatype_t,
}

// SAFETY: the context is made for use by several threads.
unsafe impl Send for Library {}
// SAFETY: as above.
unsafe impl Sync for Library {}

impl Library {
    /// The names of the threads that UCX starts as it loads, or with its first worker.
    pub(super) const THREADS: &[&str] = &["async", "fuse"];

    /// Loads the UCP library `name`. It reads the user's `UCX_*` settings itself.
    pub fn load(name: &str, scope: Scope) -> Result<&'static Library> {
        // A checker's allocator unmaps memory behind UCX's hooks, so UCX would keep stale registrations.
        // ThreadSanitizer also crashes in them.
        if loader::has_checking_allocator() {
            // SAFETY: both are strings. As in any `setenv`, no other thread may be reading the environment: UCX has no
            // other way to be told before its constructors run.
            unsafe { libc::setenv(c"UCX_MEM_EVENTS".as_ptr(), c"no".as_ptr(), 0) };
        }
        loader::note_needed(&["/libucp.", "/libuct.", "/libucs."]);
        // UCX's TCP keeps reading /proc/net, which goes with the main thread.
        last_thread::keep_main_thread();
        threads::adopting_named(Library::THREADS, || Library::start(name, scope))
    }

    fn start(name: &str, scope: Scope) -> Result<&'static Library> {
        // SAFETY: the bindings are those of UCP, whose constructors have no preconditions.
        let load = || unsafe { Ucp::new(name) };
        let wanted = SIGNAL_SETTINGS.iter().any(|setting| env::var_os(setting).is_some());
        let call = if wanted { load() } else { signals::keeping_handlers(load) }.map_err(|cause| {
            let advice = "install UCX 1.13 or later, or set VOLLEY_UCX_LIBRARY to the path of its libucp.so.0";
            error!(Other, "this job needs UCX, which cannot be loaded on host {}: {cause}; {advice}", host())
        })?;
        let library = Box::leak(Box::new(Library { call, context: ptr::null_mut(), scattered: 0, _record: 0 }));

        let parameters = ucp_params_t {
            field_mask: (UCP_PARAM_FIELD_FEATURES | UCP_PARAM_FIELD_MT_WORKERS_SHARED).into(),
            // Only with tags does UCX insist that the lane of active messages can wake a sleeper.
            features: (UCP_FEATURE_AM | UCP_FEATURE_RMA | UCP_FEATURE_WAKEUP | UCP_FEATURE_TAG).into(),
            mt_workers_shared: 1,
            ..Default::default()
        };
        let mut config = ptr::null_mut();
        // SAFETY: without a prefix or a file UCX reads its usual settings.
        let status = unsafe { library.call.ucp_config_read(ptr::null(), ptr::null(), &mut config) };
        library.check(status, "read its settings")?;
        // SAFETY: the configuration is ours until it is released, and the parameters are as their mask says.
        let status = signals::while_blocked(|| unsafe {
            let Library { call, context, .. } = library;
            // We do not use UCX's shared memory, of which a process that is killed would leave files in /dev/shm.
            call.ucp_config_modify(config, c"SHM_DEVICES".as_ptr(), c"".as_ptr());
            if scope == Scope::RdmaOnly {
                call.ucp_config_modify(config, c"TLS".as_ptr(), c"ib".as_ptr());
            }
            let status = call.ucp_init_version(UCP_API_MAJOR, UCP_API_MINOR, &parameters, config, context);
            call.ucp_config_release(config);
            status
        });
        library.check(status, "start (check UCX_NET_DEVICES and UCX_TLS)")?;
        // SAFETY: the operations need no context, and UCX copies them.
        let status = unsafe {
            library.call.ucp_dt_create_generic(&scatter::OPERATIONS, ptr::null_mut(), &mut library.scattered)
        };
        library.check(status, "create a datatype")?;
        library._record = library.scattered & !UCP_DATATYPE_CLASS_MASK;
        Ok(library)
    }

    /// UCX's words for `status`.
    pub(super) fn explain(&self, status: ucs_status_t) -> String {
        // SAFETY: every status has a string that ends in a zero.
        unsafe { CStr::from_ptr(self.call.ucs_status_string(status)) }.to_string_lossy().into_owned()
    }

    pub(super) fn check(&self, status: ucs_status_t, doing: &str) -> Result<()> {
        match status {
            UCS_OK => Ok(()),
            UCS_ERR_NO_MEMORY => Err(error!(NoMem, "UCX has no memory to {doing} on host {}", host())),
            _ => Err(error!(Other, "UCX cannot {doing} on host {}: {}", host(), self.explain(status))),
        }
    }
}
