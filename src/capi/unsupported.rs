//! The functions that Volley does not have yet: dynamic processes, and the program's own data representations.
//!
//! They are written out so that they have prototypes, and so that their errors reach the right handler.

use super::prelude::*;
use crate::abi::*;

fn no_representations() -> Result<()> {
    Err(error!(UnsupportedOperation, "Volley has only the data representations native, internal and external32"))
}

/// Not implemented.
pub fn MPI_Publish_name(_service_name: &CStr, _info: MPI_Info, _port_name: &CStr) -> Result<()> {
    no_representations()
}

/// Not implemented.
pub fn MPI_Unpublish_name(_service_name: &CStr, _info: MPI_Info, _port_name: &CStr) -> Result<()> {
    no_representations()
}

/// Not implemented.
pub fn MPI_Lookup_name(_service_name: &CStr, _info: MPI_Info, _port_name: TextOut) -> Result<()> {
    no_representations()
}

/// Not implemented.
pub fn MPI_Register_datarep(
    _datarep: &CStr,
    _read_conversion_fn: Option<MPI_Datarep_conversion_function>,
    _write_conversion_fn: Option<MPI_Datarep_conversion_function>,
    _dtype_file_extent_fn: Option<MPI_Datarep_extent_function>,
    _extra_state: Opaque,
) -> Result<()> {
    no_representations()
}

/// Not implemented.
pub fn MPI_Register_datarep_c(
    _datarep: &CStr,
    _read_conversion_fn: Option<MPI_Datarep_conversion_function_c>,
    _write_conversion_fn: Option<MPI_Datarep_conversion_function_c>,
    _dtype_file_extent_fn: Option<MPI_Datarep_extent_function>,
    _extra_state: Opaque,
) -> Result<()> {
    no_representations()
}
