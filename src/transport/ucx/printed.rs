//! UCX tells some things, such as the transports that it has found, only by printing them.

use std::{ptr, slice};

use libc::FILE;

/// What `print` writes to the stream that it is lent.
///
/// # Safety
/// `print` neither closes the stream nor keeps it.
pub unsafe fn printed(print: impl FnOnce(*mut FILE)) -> String {
    let (mut text, mut len) = (ptr::null_mut(), 0);
    // SAFETY: both variables outlive the stream. Once it is closed they describe a block that is ours to free.
    unsafe {
        let stream = libc::open_memstream(&raw mut text, &raw mut len);
        assert!(!stream.is_null(), "there is no memory for a stream");
        print(stream);
        assert!(libc::fclose(stream) == 0 && !text.is_null(), "there is no memory for a stream");
        let copy = String::from_utf8_lossy(slice::from_raw_parts(text.cast(), len)).into_owned();
        libc::free(text.cast());
        copy
    }
}
