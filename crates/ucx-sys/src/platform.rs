//! The types that bindgen would describe for one processor or one C library only.

use std::ffi::{c_char, c_uint, c_void};

use crate::types::{ucs_log_func_rc_t, ucs_log_level_t};

pub use libc::FILE;

/// A `va_list` as an argument. The 64-bit ABIs of Linux all pass one as an address.
pub type va_list = *mut c_void;

pub type ucs_log_func_t = unsafe extern "C" fn(
    file: *const c_char,
    line: c_uint,
    function: *const c_char,
    level: ucs_log_level_t,
    component: *const c_void,
    format: *const c_char,
    arguments: va_list,
) -> ucs_log_func_rc_t;
