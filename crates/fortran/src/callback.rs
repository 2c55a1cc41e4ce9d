//! Callbacks written in Fortran, and the predefined ones.
//!
//! An attribute and its key's extra state are a `V`: an address-sized integer, or a default one under MPI-1's names.

use crate::constants::MPI_SUCCESS;
use crate::linkage::{CopyProxy, DeleteProxy};
use crate::{Pointer, finish, read, write};

unsafe extern "C" {
    safe fn MPII_Keyval_set_proxy(keyval: i32, copy: CopyProxy, delete: DeleteProxy);
    safe fn MPII_Grequest_set_lang_f77(request: i32);
}

pub trait Integer: Default {
    fn narrow(wide: isize) -> Self;
    fn widen(self) -> isize;
}

impl Integer for i32 {
    fn narrow(wide: isize) -> Self {
        wide as i32
    }

    fn widen(self) -> isize {
        self as isize
    }
}

impl Integer for isize {
    fn narrow(wide: isize) -> Self {
        wide
    }

    fn widen(self) -> isize {
        self
    }
}

pub fn declare_keyval<V: Integer>(keyval: i32) {
    MPII_Keyval_set_proxy(keyval, copy::<V>, delete::<V>);
}

pub fn declare_request(request: i32) {
    MPII_Grequest_set_lang_f77(request);
}

unsafe extern "C" fn copy<V: Integer>(
    callback: *const (),
    mut handle: i32,
    mut keyval: i32,
    state: isize,
    _: i32,
    value: isize,
    copied: &mut isize,
    flag: &mut i32,
) -> i32 {
    type Callback<V> = unsafe extern "C" fn(*mut i32, *mut i32, *mut V, *mut V, *mut V, *mut i32, *mut i32);
    let (mut state, mut value, mut result, mut code) = (V::narrow(state), V::narrow(value), V::default(), MPI_SUCCESS);
    // SAFETY: the program gave a subroutine of this type.
    unsafe {
        let callback = std::mem::transmute::<*const (), Callback<V>>(callback);
        callback(&mut handle, &mut keyval, &mut state, &mut value, &mut result, flag, &mut code);
    }
    *copied = result.widen();
    code
}

unsafe extern "C" fn delete<V: Integer>(
    callback: *const (),
    mut handle: i32,
    mut keyval: i32,
    _: i32,
    value: isize,
    state: isize,
) -> i32 {
    type Callback<V> = unsafe extern "C" fn(*mut i32, *mut i32, *mut V, *mut V, *mut i32);
    let (mut state, mut value, mut code) = (V::narrow(state), V::narrow(value), MPI_SUCCESS);
    // SAFETY: the program gave a subroutine of this type.
    unsafe {
        let callback = std::mem::transmute::<*const (), Callback<V>>(callback);
        callback(&mut handle, &mut keyval, &mut value, &mut state, &mut code);
    }
    code
}

macro_rules! predefined {
    ($($integer:ty: $dup:ident, $null_copy:ident, $null_delete:ident;)*) => {$(
        #[unsafe(no_mangle)]
        unsafe extern "C" fn $dup(
            _: Pointer, _: Pointer, _: Pointer, value: Pointer, copied: Pointer, flag: Pointer, ierror: Pointer,
        ) {
            // SAFETY: these are the arguments of a copy callback.
            unsafe {
                write(copied, read::<$integer>(value));
                write(flag, 1_i32);
                finish(ierror, MPI_SUCCESS);
            }
        }

        #[unsafe(no_mangle)]
        unsafe extern "C" fn $null_copy(
            _: Pointer, _: Pointer, _: Pointer, _: Pointer, _: Pointer, flag: Pointer, ierror: Pointer,
        ) {
            // SAFETY: as above.
            unsafe {
                write(flag, 0_i32);
                finish(ierror, MPI_SUCCESS);
            }
        }

        #[unsafe(no_mangle)]
        unsafe extern "C" fn $null_delete(_: Pointer, _: Pointer, _: Pointer, _: Pointer, ierror: Pointer) {
            // SAFETY: these are the arguments of a delete callback.
            unsafe { finish(ierror, MPI_SUCCESS) }
        }
    )*};
}

predefined! {
    i32: mpi_dup_fn_, mpi_null_copy_fn_, mpi_null_delete_fn_;
    isize: mpi_comm_dup_fn_, mpi_comm_null_copy_fn_, mpi_comm_null_delete_fn_;
    isize: mpi_type_dup_fn_, mpi_type_null_copy_fn_, mpi_type_null_delete_fn_;
    isize: mpi_win_dup_fn_, mpi_win_null_copy_fn_, mpi_win_null_delete_fn_;
}
