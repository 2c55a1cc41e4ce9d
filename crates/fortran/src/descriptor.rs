//! The buffers of `mpi_f08`, which come as gfortran's descriptors of arrays of any type, rank and strides.

use std::mem::MaybeUninit;
use std::slice;

use crate::constants::MPI_SUCCESS;
use crate::section::{Axis, MAX_RANK, Section};
use crate::{Pointer, convert, finish, write};

/// As it has been since GCC 8. One `Dimension` for each of `rank` follows it.
#[repr(C)]
struct Descriptor {
    first: Pointer,
    offset: isize,
    element_size: usize,
    version: i32,
    rank: u8,
    element_type: u8,
    attribute: i16,
    /// The bytes that a stride of 1 covers. It exceeds `element_size` where a pointer leads to a part of each element
    /// of another array. A scalar's is not set.
    span: isize,
}

// Values of `element_type`. gfortran gives the second to `CLASS(*)` and to `TYPE(C_PTR)`.
const DERIVED: u8 = 5;
const VOID: u8 = 10;

/// The lowest address of a program that is not position-independent, and more than a derived type takes in practice.
const SPAN_LIMIT: isize = 4 << 20;

impl Descriptor {
    /// Most versions of gfortran leave the span unset when they allocate `a` in `a = pack(...)`. What the stack held
    /// there is nearly always zero or an address.
    #[inline]
    fn true_span(&self) -> isize {
        let element_size = self.true_element_size() as isize;
        if (element_size..SPAN_LIMIT).contains(&self.span) { self.span } else { element_size }
    }

    /// A `CLASS(*)` array has the size of a pointer in `element_size`.
    #[inline]
    fn true_element_size(&self) -> usize {
        if self.element_type == VOID && self.rank > 0 { self.span as usize } else { self.element_size }
    }
}

#[repr(C)]
struct Dimension {
    /// In spans.
    stride: isize,
    lower: isize,
    upper: isize,
}

impl Dimension {
    /// The last dimension of an assumed-size array has no upper bound, and counts as empty.
    fn len(&self) -> usize {
        (self.upper - self.lower + 1).max(0) as usize
    }
}

#[inline]
unsafe fn open<'a>(argument: Pointer) -> (&'a Descriptor, &'a [Dimension]) {
    let descriptor = argument.cast::<Descriptor>();
    // SAFETY: the caller's promise.
    unsafe { (&*descriptor, slice::from_raw_parts(descriptor.add(1).cast(), (*descriptor).rank.into())) }
}

/// The address of the first element.
#[inline]
pub unsafe fn first(argument: Pointer) -> Pointer {
    // SAFETY: the caller's promise.
    convert::buffer(unsafe { open(argument) }.0.first)
}

/// What C gets as the buffer. If the elements are not adjacent, that stands for a section, which is kept in `room`.
///
/// Adjacent ones are passed by address alone, since programs give one element to mean those that follow it too.
#[inline]
pub unsafe fn buffer(argument: Pointer, room: &mut MaybeUninit<Section>) -> Pointer {
    // SAFETY: the caller's promise.
    let (descriptor, dimensions) = unsafe { open(argument) };
    // An array that is not allocated has no bounds either.
    if dimensions.is_empty() || descriptor.first.is_null() {
        return convert::buffer(descriptor.first);
    }
    let element_size = descriptor.true_element_size();
    let span = descriptor.true_span();
    let adjacent = |before: usize, dimension: &Dimension| {
        (dimension.stride * span == before as isize || dimension.len() == 1).then(|| before * dimension.len())
    };
    if dimensions.iter().try_fold(element_size, adjacent).is_some() {
        return convert::buffer(descriptor.first);
    }
    let mut axes = [Axis { len: 1, step: 0 }; MAX_RANK];
    for (axis, dimension) in axes.iter_mut().zip(dimensions) {
        *axis = Axis { len: dimension.len(), step: dimension.stride * span };
    }
    let extended_size = if descriptor.element_type == DERIVED { span as usize } else { element_size };
    room.write(Section { first: descriptor.first.cast(), element_size, extended_size, axes }).address().cast()
}

#[unsafe(no_mangle)]
unsafe extern "C" fn pmpi_sizeof_f08ts_(x: Pointer, size: Pointer, ierror: Pointer) {
    // SAFETY: these are the types in its interface.
    unsafe {
        write(size, open(x).0.true_element_size() as i32);
        finish(ierror, MPI_SUCCESS);
    }
}
