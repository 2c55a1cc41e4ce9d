//! Strings as parameters.

use std::ffi::{CStr, c_char};

use super::{FromC, InOut, null_pointer};
use crate::base::error::Result;

impl FromC<*const c_char> for &CStr {
    unsafe fn from_c(raw: *const c_char, name: &'static str) -> Result<Self> {
        // SAFETY: the caller's promise.
        if raw.is_null() { Err(null_pointer(name)) } else { Ok(unsafe { CStr::from_ptr(raw) }) }
    }
}

impl FromC<*const c_char> for String {
    unsafe fn from_c(raw: *const c_char, name: &'static str) -> Result<Self> {
        // SAFETY: the caller's promise.
        Ok(unsafe { <&CStr>::from_c(raw, name) }?.to_string_lossy().into_owned())
    }
}

/// Where a string goes. It may be null if nothing is written.
pub struct TextOut(*mut c_char, &'static str);

impl FromC<*mut c_char> for TextOut {
    unsafe fn from_c(raw: *mut c_char, name: &'static str) -> Result<Self> {
        Ok(TextOut(raw, name))
    }
}

impl TextOut {
    pub fn is_null(&self) -> bool {
        self.0.is_null()
    }

    /// Writes as much of `text` as fits `capacity` bytes with its terminator, and returns the length of that.
    pub fn set(&self, text: &str, capacity: usize) -> Result<usize> {
        self.set_bytes(text.as_bytes(), capacity)
    }

    /// The same, for text in any encoding.
    pub fn set_bytes(&self, text: &[u8], capacity: usize) -> Result<usize> {
        let Some(room) = capacity.checked_sub(1) else { return Ok(0) };
        if self.is_null() {
            return Err(null_pointer(self.1));
        }
        let len = text.len().min(room);
        // SAFETY: the caller of `from_c` vouched for the capacity that the standard gives the argument.
        unsafe {
            self.0.copy_from(text.as_ptr().cast(), len);
            self.0.add(len).write(0);
        }
        Ok(len)
    }

    /// For calls in which `buflen` brings the capacity and takes back the size of the whole text with its terminator.
    pub fn set_within(&self, buflen: &InOut<usize>, text: &str) -> Result<()> {
        self.set(text, buflen.get()?)?;
        buflen.set(text.len() + 1)
    }
}
