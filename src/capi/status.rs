//! The fields of a status, and its forms in C and Fortran.

use super::prelude::*;
use crate::abi::{MPI_F08_status, MPI_Fint};

fn read_fortran(f_status: &Array<MPI_Fint>) -> Result<MPI_Status> {
    let integers = f_status.slice(abi::MPI_F_STATUS_SIZE)?;
    Ok(MPI_Status::from_integers(std::array::from_fn(|index| integers[index])))
}

/// Gets the source of a status.
pub fn MPI_Status_get_source(status: &MPI_Status, source: Out<i32>) -> Result<()> {
    source.set(status.MPI_SOURCE)
}

/// Gets the tag of a status.
pub fn MPI_Status_get_tag(status: &MPI_Status, tag: Out<i32>) -> Result<()> {
    tag.set(status.MPI_TAG)
}

/// Gets the error code of a status.
pub fn MPI_Status_get_error(status: &MPI_Status, error: Out<i32>) -> Result<()> {
    error.set(status.MPI_ERROR)
}

/// Tells whether the operation of a status was cancelled.
pub fn MPI_Test_cancelled(status: &MPI_Status, flag: Out<bool>) -> Result<()> {
    flag.set(status.cancelled())
}

/// Sets the source of a status.
pub fn MPI_Status_set_source(status: &mut MPI_Status, source: i32) -> Result<()> {
    status.MPI_SOURCE = source;
    Ok(())
}

/// Sets the tag of a status.
pub fn MPI_Status_set_tag(status: &mut MPI_Status, tag: i32) -> Result<()> {
    status.MPI_TAG = tag;
    Ok(())
}

/// Sets the error code of a status.
pub fn MPI_Status_set_error(status: &mut MPI_Status, error: i32) -> Result<()> {
    status.MPI_ERROR = error;
    Ok(())
}

/// Sets what `MPI_Test_cancelled` tells of a status.
pub fn MPI_Status_set_cancelled(status: &mut MPI_Status, flag: bool) -> Result<()> {
    status.set_cancelled(flag);
    Ok(())
}

/// Converts a status from C to Fortran's array.
pub fn MPI_Status_c2f(c_status: &MPI_Status, f_status: ArrayOut<MPI_Fint>) -> Result<()> {
    f_status.write(c_status.to_integers())
}

/// Converts a status from Fortran's array to C.
pub fn MPI_Status_f2c(f_status: Array<MPI_Fint>, c_status: &mut MPI_Status) -> Result<()> {
    *c_status = read_fortran(&f_status)?;
    Ok(())
}

/// Converts a status from C to `mpi_f08`.
pub fn MPI_Status_c2f08(c_status: &MPI_Status, mut f08_status: ArrayOut<MPI_F08_status>) -> Result<()> {
    f08_status.slice_mut(1)?[0] = *c_status;
    Ok(())
}

/// Converts a status from `mpi_f08` to C.
pub fn MPI_Status_f082c(f08_status: Array<MPI_F08_status>, c_status: &mut MPI_Status) -> Result<()> {
    *c_status = f08_status.slice(1)?[0];
    Ok(())
}

/// Converts a status from Fortran's array to `mpi_f08`.
pub fn MPI_Status_f2f08(f_status: Array<MPI_Fint>, f08_status: ArrayOut<MPI_F08_status>) -> Result<()> {
    MPI_Status_c2f08(&read_fortran(&f_status)?, f08_status)
}

/// Converts a status from `mpi_f08` to Fortran's array.
pub fn MPI_Status_f082f(f08_status: Array<MPI_F08_status>, f_status: ArrayOut<MPI_Fint>) -> Result<()> {
    MPI_Status_c2f(&f08_status.slice(1)?[0], f_status)
}
