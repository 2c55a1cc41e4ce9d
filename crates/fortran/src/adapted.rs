//! Operators and error handlers in Open MPI's ABI, where C would give them pointers as handles.
//!
//! Each function here takes the place of the C function of its name. It registers an adapter, whose state is the
//! program's subroutine.

#![allow(non_snake_case)]

use std::mem::transmute;
use std::ptr::null_mut;

use crate::Pointer;
use crate::procedures::{PMPI_Comm_c2f, PMPI_File_c2f, PMPI_Session_c2f, PMPI_Type_c2f, PMPI_Win_c2f};

type Operator = unsafe extern "C" fn(Pointer, Pointer, i64, isize, Pointer);
type Handler = unsafe extern "C" fn(isize, i32, Pointer);

unsafe extern "C" {
    fn PMPIX_Op_create_x(adapter: Operator, destructor: Pointer, commute: i32, state: Pointer, op: Pointer) -> i32;
}

macro_rules! operators {
    ($($create:ident: $len:ty;)*) => {$(
        pub unsafe fn $create(subroutine: Pointer, commute: i32, op: Pointer) -> i32 {
            // The library passes no more elements at a time than an int can count.
            unsafe extern "C" fn adapter(input: Pointer, inout: Pointer, len: i64, datatype: isize, state: Pointer) {
                type Subroutine = unsafe extern "C" fn(Pointer, Pointer, &mut $len, &mut i32);
                let (mut len, mut datatype) = (len as $len, PMPI_Type_c2f(datatype));
                // SAFETY: the program gave a subroutine of this type.
                unsafe { transmute::<Pointer, Subroutine>(state)(input, inout, &mut len, &mut datatype) }
            }
            // SAFETY: the caller's promise, and the state is what the adapter takes it for.
            unsafe { PMPIX_Op_create_x(adapter, null_mut(), commute, subroutine, op) }
        }
    )*};
}

operators! {
    MPI_Op_create: i32;
    MPI_Op_create_c: i64;
}

macro_rules! handlers {
    ($($create:ident: $create_with_state:ident, $to_fortran:ident;)*) => {$(
        pub unsafe fn $create(subroutine: Pointer, errhandler: Pointer) -> i32 {
            unsafe extern "C" {
                fn $create_with_state(adapter: Handler, destructor: Pointer, state: Pointer, errhandler: Pointer) -> i32;
            }
            unsafe extern "C" fn adapter(handle: isize, mut code: i32, state: Pointer) {
                type Subroutine = unsafe extern "C" fn(&mut i32, &mut i32);
                // SAFETY: the program gave a subroutine of this type.
                unsafe { transmute::<Pointer, Subroutine>(state)(&mut $to_fortran(handle), &mut code) }
            }
            // SAFETY: the caller's promise, and the state is what the adapter takes it for.
            unsafe { $create_with_state(adapter, null_mut(), subroutine, errhandler) }
        }
    )*};
}

handlers! {
    MPI_Comm_create_errhandler: PMPIX_Comm_create_errhandler_x, PMPI_Comm_c2f;
    MPI_File_create_errhandler: PMPIX_File_create_errhandler_x, PMPI_File_c2f;
    MPI_Session_create_errhandler: PMPIX_Session_create_errhandler_x, PMPI_Session_c2f;
    MPI_Win_create_errhandler: PMPIX_Win_create_errhandler_x, PMPI_Win_c2f;
}

pub use MPI_Comm_create_errhandler as MPI_Errhandler_create;
