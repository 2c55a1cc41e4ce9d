//! The questions that MPI-5 lets a program ask about the ABI, and what a Fortran layer on top of it registers.

use std::sync::OnceLock;

use parking_lot::Mutex;

use super::prelude::*;
use crate::datatype::Predefined;

const FORTRAN_SIZES: [(&str, Predefined); 4] = [
    ("mpi_logical_size", Predefined::Logical),
    ("mpi_integer_size", Predefined::Integer),
    ("mpi_real_size", Predefined::Real),
    ("mpi_double_precision_size", Predefined::DoublePrecision),
];

static FORTRAN_INFO: OnceLock<Info> = OnceLock::new();
/// The bytes of true and of false, for each size of logical.
static BOOLEANS: Mutex<Vec<[Vec<u8>; 2]>> = Mutex::new(Vec::new());

fn checked(logical_size: i32) -> Result<usize> {
    match logical_size {
        1 | 2 | 4 | 8 | 16 => Ok(logical_size as usize),
        _ => Err(error!(Arg, "logical_size is {logical_size}, but must be 1, 2, 4, 8 or 16")),
    }
}

/// Gets the version of the standard ABI, or -1 and -1 from a library with another ABI.
pub fn MPI_Abi_get_version(abi_major: Out<i32>, abi_minor: Out<i32>) -> Result<()> {
    let (major, minor) = abi::STANDARD_VERSION.unwrap_or((-1, -1));
    abi_major.set(major)?;
    abi_minor.set(minor)
}

/// Gets the sizes of the ABI's integer types.
pub fn MPI_Abi_get_info(info: Out<Arc<Info>>) -> Result<()> {
    let sizes = [
        ("mpi_aint_size", size_of::<abi::MPI_Aint>()),
        ("mpi_count_size", size_of::<abi::MPI_Count>()),
        ("mpi_offset_size", size_of::<abi::MPI_Offset>()),
    ];
    info.set(Arc::new(sizes.iter().map(|(key, size)| (key, size.to_string())).collect()))
}

/// Registers the properties of the Fortran compiler, once. The sizes of its default types must be Volley's.
pub fn MPI_Abi_set_fortran_info(info: &Arc<Info>) -> Result<()> {
    let (registered, mut outcome) = (Info::clone(info), Ok(()));
    for (key, datatype) in FORTRAN_SIZES {
        let size = datatype.size();
        if let Some(given) = info.get(key).filter(|given| given.trim().parse() != Ok(size)) {
            outcome = outcome.and(Err(error!(Abi, "{key} is {given:?}, but {} has {size} bytes", datatype.name())));
        }
        // After a failure the standard has the program ask which properties are in force.
        registered.set(key, &size.to_string());
    }
    FORTRAN_INFO.set(registered).map_err(|_| error!(Abi, "Fortran's properties have been registered before"))?;
    outcome
}

/// Gets the registered properties of the Fortran compiler.
pub fn MPI_Abi_get_fortran_info(info: Out<Option<Arc<Info>>>) -> Result<()> {
    info.set(FORTRAN_INFO.get().cloned().map(Arc::new))
}

/// Registers Fortran's true and false, once for each size.
pub fn MPI_Abi_set_fortran_booleans(logical_size: i32, logical_true: Address, logical_false: Address) -> Result<()> {
    let (size, mut booleans) = (checked(logical_size)?, BOOLEANS.lock());
    if booleans.iter().any(|[yes, _]| yes.len() == size) {
        return Err(error!(Abi, "logicals of {size} bytes have been registered before"));
    }
    let (yes, no) = (logical_true.bytes(size)?.to_vec(), logical_false.bytes(size)?.to_vec());
    if no.iter().any(|&byte| byte != 0) || yes == no {
        return Err(error!(Abi, "logical_false must be 0 and logical_true must not, as the logical reductions assume"));
    }
    booleans.push([yes, no]);
    Ok(())
}

/// Gets Fortran's registered true and false.
pub fn MPI_Abi_get_fortran_booleans(
    logical_size: i32,
    logical_true: Address,
    logical_false: Address,
    is_set: Out<bool>,
) -> Result<()> {
    let (size, booleans) = (checked(logical_size)?, BOOLEANS.lock());
    let (logical_true, logical_false) = (logical_true.bytes(size)?, logical_false.bytes(size)?);
    let Some([yes, no]) = booleans.iter().find(|[yes, _]| yes.len() == size) else { return is_set.set(false) };
    logical_true.write(0, yes);
    logical_false.write(0, no);
    is_set.set(true)
}
