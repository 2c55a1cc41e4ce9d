//! Strings, which Fortran pads with blanks and C ends with a zero.

use std::slice;

use crate::{Lent, Pointer, read, write};

/// No call of any ABI returns a longer string, however much room it is told of.
pub const LONGEST: usize = 8192;

type Room = [u8; LONGEST];

/// Blanks at the end never count. Those at the start do if the text may be `indented`.
pub unsafe fn input(text: Pointer, chars: usize, indented: bool) -> Vec<u8> {
    // SAFETY: the caller's promise.
    let text = if chars == 0 { &[] } else { unsafe { slice::from_raw_parts(text.cast::<u8>(), chars) } };
    let end = text.iter().rposition(|&byte| byte != b' ').map_or(0, |last| last + 1);
    let start = text[..end].iter().take_while(|&&byte| byte == b' ' && !indented).count();
    [&text[start..end], &[0]].concat()
}

/// The variable gets as much as fits it, and keeps its value if the call gives no string.
pub unsafe fn result(variable: Pointer, chars: usize) -> Lent<Room, impl FnMut(&Room)> {
    Lent([b' '; _], move |text: &Room| {
        if let Some(len) = text.iter().position(|&byte| byte == 0) {
            // SAFETY: the caller's promise, and neither write passes `chars`.
            unsafe {
                variable.write_bytes(b' ', chars);
                variable.copy_from(text.as_ptr().cast(), len.min(chars));
            }
        }
    })
}

/// An argument that brings the room for a string and takes back its length. C counts the terminator in both.
pub unsafe fn capacity(argument: Pointer) -> Lent<i32, impl FnMut(&i32)> {
    // SAFETY: the caller's promise.
    let room: i32 = unsafe { read(argument) };
    let lent = if room > 0 { room.saturating_add(1) } else { room };
    // SAFETY: as above.
    Lent(lent, move |&size: &i32| unsafe { write(argument, if size == lent { room } else { size - 1 }) })
}
