//! The program's own data representations.

use std::ffi::{c_int, c_void};

use crate::abi::{
    MPI_Count, MPI_Datarep_conversion_function, MPI_Datarep_conversion_function_c, MPI_Datarep_extent_function,
    MPI_Datatype, MPI_Offset,
};
use crate::capi::operators::with_handle;
use crate::capi::prelude::*;
use crate::datatype::Predefined;
use crate::io::{ConversionCall, ConversionFn, ExtentFn, UserDatarep};

/// A conversion function whose count is a `C`.
type Callback<C> = unsafe extern "C" fn(*mut c_void, MPI_Datatype, C, *mut c_void, MPI_Offset, *mut c_void) -> c_int;

fn outcome(code: c_int, role: &str, datarep: &str) -> Result<()> {
    match code {
        abi::MPI_SUCCESS => Ok(()),
        _ => Err(error!(Conversion, "the {role} function of datarep {datarep:?} returned error code {code}")),
    }
}

fn conversion<C: From<i32> + 'static>(
    function: Callback<C>,
    role: &'static str,
    name: String,
    state: Opaque,
) -> ConversionFn {
    Box::new(move |ConversionCall { userbuf, datatype, position, count, filebuf }| {
        let (count, position) = (C::from(count as i32), position as MPI_Offset);
        // SAFETY: the program gave a function of this type, and both buffers hold these items.
        let call =
            |handle| unsafe { function(userbuf.cast(), handle, count, filebuf.cast(), position, state.as_ptr()) };
        outcome(with_handle(datatype, call)?, role, &name)
    })
}

fn extent(function: MPI_Datarep_extent_function, name: String, state: Opaque) -> ExtentFn {
    Box::new(move |item: Predefined| {
        let mut extent = 0;
        // SAFETY: the program gave a function of this type.
        let code = with_handle(item.datatype(), |handle| unsafe { function(handle, &mut extent, state.as_ptr()) })?;
        outcome(code, "extent", &name)?;
        let answer = format_args!("the extent function of datarep {name:?} gave {} an extent of", item.name());
        match extent {
            1.. => Ok(extent as usize),
            _ if extent == abi::MPI_UNDEFINED as isize => Err(error!(ValueTooLarge, "{answer} MPI_UNDEFINED")),
            _ => Err(error!(Conversion, "{answer} {extent}, but it must be positive")),
        }
    })
}

fn register<C: From<i32> + 'static>(
    name: String,
    [read, write]: [Option<Callback<C>>; 2],
    extent_fn: Option<MPI_Datarep_extent_function>,
    state: Opaque,
) -> Result<()> {
    let most = abi::MPI_MAX_DATAREP_STRING - 1;
    if name.trim().is_empty() || name.len() > most {
        return Err(error!(Arg, "datarep is {name:?}, but must have 1 to {most} characters"));
    }
    let extent_fn = extent_fn.ok_or_else(|| error!(Arg, "dtype_file_extent_fn is a null pointer"))?;
    let conversions = [(read, "read conversion"), (write, "write conversion")]
        .map(|(function, role)| Some(conversion(function?, role, name.clone(), state)));
    UserDatarep { conversions, extent: extent(extent_fn, name.clone(), state), name }.register()
}

/// Defines a data representation for the views of this process.
pub fn MPI_Register_datarep(
    datarep: String,
    read_conversion_fn: Option<MPI_Datarep_conversion_function>,
    write_conversion_fn: Option<MPI_Datarep_conversion_function>,
    dtype_file_extent_fn: Option<MPI_Datarep_extent_function>,
    extra_state: Opaque,
) -> Result<()> {
    register::<c_int>(datarep, [read_conversion_fn, write_conversion_fn], dtype_file_extent_fn, extra_state)
        .map_err(|error| FILE_DEFAULTS.blame(error))
}

/// Defines a data representation whose conversion functions take a large count.
pub fn MPI_Register_datarep_c(
    datarep: String,
    read_conversion_fn: Option<MPI_Datarep_conversion_function_c>,
    write_conversion_fn: Option<MPI_Datarep_conversion_function_c>,
    dtype_file_extent_fn: Option<MPI_Datarep_extent_function>,
    extra_state: Opaque,
) -> Result<()> {
    register::<MPI_Count>(datarep, [read_conversion_fn, write_conversion_fn], dtype_file_extent_fn, extra_state)
        .map_err(|error| FILE_DEFAULTS.blame(error))
}
