//! How Volley's Fortran library passes an array whose elements are not adjacent, in place of a buffer's address.
//!
//! The address of a [`Section`] is inverted, which makes it one that no program has. Both libraries include this file.

pub const MAX_RANK: usize = 15;

#[repr(C)]
#[derive(Clone, Copy)]
pub struct Axis {
    pub len: usize,
    /// In bytes.
    pub step: isize,
}

#[repr(C)]
pub struct Section {
    pub first: *mut u8,
    pub element_size: usize,
    /// The size of an element if the array is polymorphic, and `element_size` only that of its declared type. gfortran
    /// describes such an array just as it does a pointer to components of a derived type.
    pub extended_size: usize,
    /// The first varies fastest. Those beyond the array's rank have one element.
    pub axes: [Axis; MAX_RANK],
}

impl Section {
    /// What stands for it, for the length of one call.
    pub fn address(&self) -> *mut u8 {
        (&raw const *self).cast::<u8>().cast_mut().map_addr(|address| !address)
    }

    /// The section that an address stands for, if any. The sentinels lie just around zero.
    pub fn behind(address: *mut u8) -> Option<*const Section> {
        ((address as isize) < -4096).then(|| address.map_addr(|address| !address).cast_const().cast())
    }
}
