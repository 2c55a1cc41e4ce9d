//! Lets UCX move a buffer that is not one run of bytes, piece by piece and with no staging of the whole.

use std::ffi::c_void;

use ucx_sys::{UCS_OK, ucp_generic_dt_ops_t, ucs_status_t};

use crate::datatype::Buffer;

/// A buffer as the `len` bytes of one transfer. What arrives beyond the buffer's end is dropped.
pub struct Transfer {
    pub buffer: Buffer,
    pub len: usize,
}

impl Transfer {
    /// The address at which UCX can reach the bytes by itself, if there is one.
    pub fn contiguous(&self) -> Option<*mut u8> {
        self.buffer.contiguous().filter(|_| self.len <= self.buffer.len())
    }
}

/// UCX is given the address of a transfer that outlives the operation, and that address is all the state.
pub const OPERATIONS: ucp_generic_dt_ops_t = ucp_generic_dt_ops_t {
    start_pack: Some(start_pack),
    start_unpack: Some(start_unpack),
    packed_size: Some(packed_size),
    pack: Some(pack),
    unpack: Some(unpack),
    finish: Some(finish),
};

extern "C" fn start_pack(_context: *mut c_void, state: *const c_void, _count: usize) -> *mut c_void {
    state.cast_mut()
}

extern "C" fn start_unpack(_context: *mut c_void, state: *mut c_void, _count: usize) -> *mut c_void {
    state
}

unsafe extern "C" fn packed_size(state: *mut c_void) -> usize {
    // SAFETY: the state is a live transfer.
    unsafe { (*state.cast::<Transfer>()).len }
}

/// The buffer of `state`, and how many of `len` bytes from `offset` on lie within it.
///
/// # Safety
/// `state` is the state of an operation in progress.
unsafe fn overlap<'a>(state: *mut c_void, offset: usize, len: usize) -> Option<(&'a Buffer, usize)> {
    // SAFETY: the caller vouches for the transfer.
    let buffer = unsafe { &(*state.cast::<Transfer>()).buffer };
    (offset < buffer.len()).then(|| (buffer, len.min(buffer.len() - offset)))
}

unsafe extern "C" fn pack(state: *mut c_void, offset: usize, to: *mut c_void, room: usize) -> usize {
    // SAFETY: the state is a live transfer, and UCX has `room` bytes at `to`.
    unsafe {
        let Some((buffer, len)) = overlap(state, offset, room) else { return 0 };
        buffer.pack(offset, to.cast(), len);
        len
    }
}

unsafe extern "C" fn unpack(state: *mut c_void, offset: usize, from: *const c_void, len: usize) -> ucs_status_t {
    // SAFETY: the state is a live transfer, and UCX has `len` bytes at `from`.
    unsafe {
        if let Some((buffer, len)) = overlap(state, offset, len) {
            buffer.unpack(offset, from.cast(), len);
        }
    }
    UCS_OK
}

extern "C" fn finish(_state: *mut c_void) {}
