//! What Open MPI's header refers to by symbol, and what its Fortran and C++ libraries need in order to load.
//!
//! Those libraries reach into Open MPI's private structures. Volley has Fortran libraries of its own, and refuses a
//! program that has Open MPI's. The C++ one is linked into many programs that never use it, and works but for its
//! callbacks, which end the job with a message.

use super::*;
use crate::base::error::Result;
use crate::error;
use crate::launch::fatal;

macro_rules! attribute_callbacks {
    ($($duplicate:ident $copy_nothing:ident $delete_nothing:ident,)*) => {$(
        #[unsafe(no_mangle)]
        unsafe extern "C" fn $duplicate(_: Word, _: i32, _: Word, value: Word, copy: *mut Word, flag: *mut i32) -> i32 {
            // SAFETY: the caller's promise.
            unsafe { crate::abi::duplicate(value, copy, flag) }
        }

        #[unsafe(no_mangle)]
        extern "C" fn $copy_nothing(_: Word, _: i32, _: Word, _: Word, _: Word, flag: &mut i32) -> i32 {
            *flag = 0;
            MPI_SUCCESS
        }

        #[unsafe(no_mangle)]
        extern "C" fn $delete_nothing(_: Word, _: i32, _: Word, _: Word) -> i32 {
            MPI_SUCCESS
        }
    )*};
}

attribute_callbacks! {
    OMPI_C_MPI_DUP_FN OMPI_C_MPI_NULL_COPY_FN OMPI_C_MPI_NULL_DELETE_FN,
    OMPI_C_MPI_COMM_DUP_FN OMPI_C_MPI_COMM_NULL_COPY_FN OMPI_C_MPI_COMM_NULL_DELETE_FN,
    OMPI_C_MPI_TYPE_DUP_FN OMPI_C_MPI_TYPE_NULL_COPY_FN OMPI_C_MPI_TYPE_NULL_DELETE_FN,
    OMPI_C_MPI_WIN_DUP_FN OMPI_C_MPI_WIN_NULL_COPY_FN OMPI_C_MPI_WIN_NULL_DELETE_FN,
}

blocks! {
    mpi_fortran_bottom_: 4,
    mpi_fortran_in_place_: 4,
    mpi_fortran_buffer_automatic_: 4,
    mpi_fortran_status_ignore_: 24,
    mpi_fortran_statuses_ignore_: 24,
    mpi_fortran_errcodes_ignore_: 4,
    mpi_fortran_argv_null_: 1,
    mpi_fortran_argvs_null_: 1,
    mpi_fortran_unweighted_: 4,
    mpi_fortran_weights_empty_: 4,
}

// Buffers may not lie in the memory of any kind of GPU.
#[unsafe(no_mangle)]
extern "C" fn PMPIX_Query_cuda_support() -> i32 {
    0
}

#[unsafe(no_mangle)]
extern "C" fn PMPIX_Query_rocm_support() -> i32 {
    0
}

macro_rules! private_data {
    ($($name:ident)*) => {$(
        #[unsafe(no_mangle)]
        static mut $name: [u64; 128] = [0; 128];
    )*};
}

private_data! {
    ompi_mpi_errors_throw_exceptions ompi_errcode_intern_lastused ompi_errcodes_intern ompi_instance_count
    ompi_mpi_param_check ompi_mpi_state ompi_registered_datareps ompi_status_empty
}

macro_rules! private_functions {
    ($($name:ident)*) => {$(
        #[unsafe(no_mangle)]
        extern "C" fn $name() {
            fatal::fatal(format_args!("the program needs {}, which only Open MPI itself has", stringify!($name)))
        }
    )*};
}

private_functions! {
    mpi_conversion_fn_null_ ompi_attr_create_keyval ompi_attr_create_keyval_aint ompi_attr_create_keyval_fint
    ompi_attr_get_aint ompi_attr_get_fint ompi_attr_set_aint ompi_attr_set_fint ompi_datatype_match_size
    ompi_errhandler_create ompi_errhandler_invoke ompi_fortran_argv_blank_f2c ompi_fortran_argv_count_f2c
    ompi_fortran_multiple_argvs_f2c ompi_fortran_neighbor_count ompi_fortran_string_c2f ompi_fortran_string_f2c
    ompi_info_get ompi_info_get_nthkey ompi_info_get_valuelen ompi_mpi_errors_are_fatal_comm_handler
    ompi_op_set_cxx_callback PMPI_Session_set_info
}

/// Runs when MPI starts.
pub fn admit_program() -> Result<()> {
    crate::abi::fill_ignored_statuses();
    // SAFETY: with RTLD_NOLOAD this only asks whether the library is there, and a look-up runs no code.
    let is_foreign = unsafe {
        let fortran = libc::dlopen(c"libmpi_mpifh.so.40".as_ptr(), libc::RTLD_LAZY | libc::RTLD_NOLOAD);
        !fortran.is_null() && libc::dlsym(fortran, c"mpifort_add_blocks".as_ptr()).is_null()
    };
    if is_foreign {
        return Err(error!(
            UnsupportedOperation,
            "the program has loaded Open MPI's own libmpi_mpifh.so.40, which works only on Open MPI: start it with \
             volley run, or preload Volley's Fortran libraries too"
        ));
    }
    Ok(())
}
