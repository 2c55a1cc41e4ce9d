//! The arrays of strings that a spawn takes. Only its root has to give them, so the other ranks' are not read.

use std::iter;
use std::ptr::null_mut;

use crate::{Pointer, Sentinel, handle, read, startup, text};

/// One of C's arrays of pointers, with what they point to. It ends with a null.
pub struct Pointers<T> {
    _targets: Vec<T>,
    pointers: Vec<Pointer>,
}

type Strings = Pointers<Vec<u8>>;

impl<T> Pointers<T> {
    /// `address` is that of something on the heap.
    fn new(targets: impl Iterator<Item = T>, address: impl Fn(&mut T) -> Pointer) -> Self {
        let mut targets = Vec::from_iter(targets);
        let pointers = targets.iter_mut().map(address).chain(iter::once(null_mut())).collect();
        Pointers { _targets: targets, pointers }
    }

    pub fn pass(&mut self) -> Pointer {
        self.pointers.as_mut_ptr().cast()
    }
}

pub unsafe fn is_root(root: Pointer, comm: Pointer) -> bool {
    // SAFETY: the caller's promise.
    unsafe { handle::rank_in(read(comm)) == Some(read(root)) }
}

/// `count` at the root, and elsewhere none.
pub unsafe fn at_root(root: Pointer, comm: Pointer, count: Pointer) -> usize {
    // SAFETY: the caller's promise.
    unsafe { if is_root(root, comm) { read::<i32>(count).max(0) as usize } else { 0 } }
}

/// Every `step`th element of an array of strings of `chars` characters, without end.
unsafe fn elements(array: Pointer, chars: usize, step: usize) -> impl Iterator<Item = Vec<u8>> {
    // SAFETY: the caller's promise, which covers how many are taken.
    (0..).map(move |index| unsafe { text::input(array.byte_add(index * step * chars), chars, false) })
}

fn strings(texts: impl Iterator<Item = Vec<u8>>) -> Strings {
    Pointers::new(texts, |text| text.as_mut_ptr().cast())
}

/// A blank string ends a list of arguments.
fn until_blank(texts: impl Iterator<Item = Vec<u8>>) -> Strings {
    strings(texts.take_while(|text| text != &[0]))
}

pub unsafe fn arguments(argv: Pointer, chars: usize, is_root: bool) -> Strings {
    match is_root && !startup::is(Sentinel::Argv, argv) {
        // SAFETY: the caller's promise.
        true => until_blank(unsafe { elements(argv, chars, 1) }),
        false => strings(iter::empty()),
    }
}

pub unsafe fn commands(array: Pointer, chars: usize, count: usize) -> Strings {
    // SAFETY: the caller's promise.
    strings(unsafe { elements(array, chars, 1) }.take(count))
}

/// The first index of the array is the command's, so a command's arguments lie `count` elements apart.
pub unsafe fn argument_lists(array: Pointer, chars: usize, count: usize) -> Pointers<Strings> {
    let list = |command| match startup::is(Sentinel::Argvs, array) {
        true => strings(iter::empty()),
        // SAFETY: the caller's promise.
        false => until_blank(unsafe { elements(array.byte_add(command * chars), chars, count) }),
    };
    Pointers::new((0..count).map(list), Strings::pass)
}
