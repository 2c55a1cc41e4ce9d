//! A C string that is put together without an allocator.

use core::ffi::CStr;

pub const PATH_MAX: usize = 4096;

pub struct Text {
    bytes: [u8; PATH_MAX],
    len: usize,
}

impl Text {
    pub const fn new() -> Text {
        Text { bytes: [0; PATH_MAX], len: 0 }
    }

    /// Replaces the text by the parts, one after another. If they do not fit, it keeps their start and returns `None`.
    pub fn set(&mut self, parts: &[&[u8]]) -> Option<&CStr> {
        self.len = 0;
        for &byte in parts.iter().copied().flatten() {
            *self.bytes.get_mut(self.len)? = byte;
            self.len += 1;
        }
        *self.bytes.get_mut(self.len)? = 0;
        CStr::from_bytes_until_nul(&self.bytes).ok()
    }

    pub fn bytes(&self) -> &[u8] {
        &self.bytes[..self.len]
    }
}
