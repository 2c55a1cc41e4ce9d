//! The other names that the Fortran libraries of MPICH and of Intel MPI import: their extensions, and odds and ends.

use std::ffi::{CStr, c_char, c_void};

use crate::capi::ffi::exports::{PMPI_Remove_error_class, PMPI_Remove_error_code, PMPI_Remove_error_string};
use crate::capi::prelude::*;

#[unsafe(no_mangle)]
static MPIR_fortran_true: i32 = 1;
#[unsafe(no_mangle)]
static MPIR_fortran_false: i32 = 0;
#[unsafe(no_mangle)]
static MPII_F_TRUE: i32 = 1;
#[unsafe(no_mangle)]
static MPII_F_FALSE: i32 = 0;

/// Defines functions that pass their arguments on.
macro_rules! synonyms {
    ($($name:ident($($parameter:ident: $type:ty),*) -> $result:ty = $target:path;)*) => {$(
        #[unsafe(no_mangle)]
        unsafe extern "C" fn $name($($parameter: $type),*) -> $result {
            // SAFETY: both functions ask the same of their callers.
            unsafe { $target($($parameter),*) }
        }
    )*};
}

synonyms! {
    PMPIX_Delete_error_class(class: i32) -> i32 = PMPI_Remove_error_class;
    PMPIX_Delete_error_code(code: i32) -> i32 = PMPI_Remove_error_code;
    PMPIX_Delete_error_string(code: i32) -> i32 = PMPI_Remove_error_string;
    impi_malloc(size: usize) -> *mut c_void = libc::malloc;
    impi_realloc(block: *mut c_void, size: usize) -> *mut c_void = libc::realloc;
    impi_free(block: *mut c_void) -> () = libc::free;
}

/// Intel's library makes the codes for its own failures with this. The class alone is a code too.
#[unsafe(no_mangle)]
extern "C" fn MPIR_Err_create_code(_last: i32, _fatal: i32, _call: *const c_char, _line: i32, class: i32) -> i32 {
    class
}

/// And it raises them with this, on no communicator.
#[unsafe(no_mangle)]
unsafe extern "C" fn MPIR_Err_return_comm(_comm: *const c_void, call: *const c_char, code: i32) -> i32 {
    // SAFETY: the library names the call that failed.
    let call = unsafe { CStr::from_ptr(call) }.to_string_lossy();
    raise(&blame(Kind::Comm, 0), code, &call, &format!("the Fortran library failed with error code {code}"));
    code
}

// Buffers may not lie in the memory of any kind of GPU.
#[unsafe(no_mangle)]
extern "C" fn PMPIX_GPU_query_support(_gpu_type: i32, is_supported: &mut i32) -> i32 {
    *is_supported = 0;
    abi::MPI_SUCCESS
}

macro_rules! returning {
    ($result:expr => $($name:ident)*) => {$(
        #[unsafe(no_mangle)]
        extern "C" fn $name() -> i32 {
            $result(&stringify!($name)[1..])
        }
    )*};
}

returning!(|_| 0 => PMPIX_Query_cuda_support PMPIX_Query_hip_support PMPIX_Query_ze_support);

fn refuse(call: &str) -> i32 {
    report(error!(UnsupportedOperation, "Volley lacks this extension of another library"), call, Kind::Comm, 0)
}

returning! { refuse =>
    PMPIX_Allreduce_enqueue PMPIX_Allreduce_enqueue_c PMPIX_Irecv_enqueue PMPIX_Irecv_enqueue_c PMPIX_Isend_enqueue
    PMPIX_Isend_enqueue_c PMPIX_Recv_enqueue PMPIX_Recv_enqueue_c PMPIX_Send_enqueue PMPIX_Send_enqueue_c
    PMPIX_Wait_enqueue PMPIX_Waitall_enqueue

    PMPIX_Comm_get_stream PMPIX_Info_set_hex PMPIX_Request_is_complete PMPIX_Start_progress_thread
    PMPIX_Stop_progress_thread PMPIX_Stream_comm_create PMPIX_Stream_comm_create_multiplex PMPIX_Stream_create
    PMPIX_Stream_free PMPIX_Stream_irecv PMPIX_Stream_irecv_c PMPIX_Stream_isend PMPIX_Stream_isend_c
    PMPIX_Stream_progress PMPIX_Stream_recv PMPIX_Stream_recv_c PMPIX_Stream_send PMPIX_Stream_send_c

    PMPIX_Comm_test_threadcomm PMPIX_Threadcomm_finish PMPIX_Threadcomm_free PMPIX_Threadcomm_init
    PMPIX_Threadcomm_start

    PMPIX_Get_notify PMPIX_Get_notify_c PMPIX_Put_notify PMPIX_Put_notify_c PMPIX_Win_create_notify
    PMPIX_Win_free_notify PMPIX_Win_get_notify PMPIX_Win_get_notify_request PMPIX_Win_set_notify
}
