//! What UCX prints. Warnings that Volley's own settings provoke are dropped, and while UCX is on trial its complaints are
//! kept for Volley's message. All else goes on to UCX's own handler.

use std::ffi::{CStr, c_char, c_int, c_uint, c_void};
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use parking_lot::Mutex;
use ucx_sys::*;

static FORKS_ARE_SAFE: AtomicBool = AtomicBool::new(false);
/// `Some` during [`withholding`].
static WITHHELD: Mutex<Option<Vec<String>>> = Mutex::new(None);

unsafe extern "C" {
    fn vsnprintf(text: *mut c_char, room: usize, format: *const c_char, arguments: va_list) -> c_int;
}

pub fn install(call: &Ucp) {
    // SAFETY: the handler stays valid, because this library is never unloaded.
    unsafe { call.ucs_log_push_handler(filter) };
}

/// Drops the warning that UCX gives at each fork when it has not called `ibv_fork_init`.
pub fn note_safe_forks() {
    FORKS_ARE_SAFE.store(true, Relaxed);
}

/// Also returns the warnings and errors that UCX would have printed during `work`.
pub fn withholding<T>(work: impl FnOnce() -> T) -> (T, Vec<String>) {
    *WITHHELD.lock() = Some(Vec::new());
    (work(), WITHHELD.lock().take().unwrap_or_default())
}

unsafe extern "C" fn filter(
    _file: *const c_char,
    _line: c_uint,
    function: *const c_char,
    level: ucs_log_level_t,
    _component: *const c_void,
    format: *const c_char,
    arguments: va_list,
) -> ucs_log_func_rc_t {
    if !matches!(level, UCS_LOG_LEVEL_ERROR | UCS_LOG_LEVEL_WARN) {
        return UCS_LOG_FUNC_RC_CONTINUE;
    }
    // SAFETY: UCX passes the name of the function that reports.
    match unsafe { CStr::from_ptr(function) }.to_bytes() {
        b"uct_ib_fork_warn" if FORKS_ARE_SAFE.load(Relaxed) => return UCS_LOG_FUNC_RC_STOP,
        // It lists those of Volley's settings that are for a transport which is not in use.
        b"ucp_warn_unused_uct_config" => return UCS_LOG_FUNC_RC_STOP,
        _ => {}
    }
    let mut withheld = WITHHELD.lock();
    let Some(withheld) = withheld.as_mut() else { return UCS_LOG_FUNC_RC_CONTINUE };
    let mut text = [0u8; 512];
    // SAFETY: the arguments are those of the format, and the text is cut to its room.
    unsafe { vsnprintf(text.as_mut_ptr().cast(), text.len(), format, arguments) };
    withheld.extend(CStr::from_bytes_until_nul(&text).map(|text| text.to_string_lossy().trim().replace('\n', " ")));
    UCS_LOG_FUNC_RC_STOP
}
