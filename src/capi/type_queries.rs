//! The sizes and bounds of datatypes, addresses, and the counts in a status.

use super::prelude::*;
use crate::datatype::Datatype;

/// Gets the bytes of data in a datatype, or `MPI_UNDEFINED` if they overflow the result.
pub fn MPI_Type_size(datatype: &Arc<Datatype>, size: Out<Count>) -> Result<()> {
    size.set_or_undefined(Some(datatype.size()))
}

/// The former name of `MPI_Type_size_c`.
pub fn MPI_Type_size_x(datatype: &Arc<Datatype>, size: Out<LargeCount>) -> Result<()> {
    MPI_Type_size(datatype, size.cast())
}

/// Gets the lower bound and the extent of a datatype.
pub fn MPI_Type_get_extent(datatype: &Arc<Datatype>, lb: Out<Extent>, extent: Out<Extent>) -> Result<()> {
    lb.set(datatype.lb())?;
    extent.set(datatype.extent())
}

/// The former name of `MPI_Type_get_extent_c`.
pub fn MPI_Type_get_extent_x(datatype: &Arc<Datatype>, lb: Out<LargeCount>, extent: Out<LargeCount>) -> Result<()> {
    MPI_Type_get_extent(datatype, lb.cast(), extent.cast())
}

/// Gets the bounds of a datatype's data, whatever its markers and resizing say.
pub fn MPI_Type_get_true_extent(
    datatype: &Arc<Datatype>,
    true_lb: Out<Extent>,
    true_extent: Out<Extent>,
) -> Result<()> {
    true_lb.set(datatype.true_lb())?;
    true_extent.set(datatype.true_extent())
}

/// The former name of `MPI_Type_get_true_extent_c`.
pub fn MPI_Type_get_true_extent_x(
    datatype: &Arc<Datatype>,
    true_lb: Out<LargeCount>,
    true_extent: Out<LargeCount>,
) -> Result<()> {
    MPI_Type_get_true_extent(datatype, true_lb.cast(), true_extent.cast())
}

/// Gets the extent of a datatype. `MPI_Type_get_extent` replaces it.
pub fn MPI_Type_extent(datatype: &Arc<Datatype>, extent: Out<Aint>) -> Result<()> {
    extent.set(datatype.extent())
}

/// Gets the lower bound of a datatype. `MPI_Type_get_extent` replaces it.
pub fn MPI_Type_lb(datatype: &Arc<Datatype>, displacement: Out<Aint>) -> Result<()> {
    displacement.set(datatype.lb())
}

/// Gets the upper bound of a datatype. `MPI_Type_get_extent` replaces it.
pub fn MPI_Type_ub(datatype: &Arc<Datatype>, displacement: Out<Aint>) -> Result<()> {
    displacement.set(datatype.lb() + datatype.extent())
}

/// Gets the address of a location, relative to `MPI_BOTTOM`.
pub fn MPI_Get_address(location: ConstAddress, address: Out<Aint>) -> Result<()> {
    address.set(location.as_ptr() as Aint)
}

/// The former name of `MPI_Get_address`.
pub fn MPI_Address(location: Address, address: Out<Aint>) -> Result<()> {
    MPI_Get_address(location, address)
}

/// Adds a displacement to an address.
pub fn MPI_Aint_add(base: Aint, disp: Aint) -> Aint {
    base.wrapping_add(disp)
}

/// Subtracts one address from another.
pub fn MPI_Aint_diff(addr1: Aint, addr2: Aint) -> Aint {
    addr1.wrapping_sub(addr2)
}

/// Gets the number of whole elements that an operation transferred, or `MPI_UNDEFINED`.
pub fn MPI_Get_count(status: &MPI_Status, datatype: &Arc<Datatype>, count: Out<Count>) -> Result<()> {
    let (bytes, size) = (status.bytes(), datatype.size());
    count.set_or_undefined(bytes.is_multiple_of(size).then(|| bytes / size.max(1)))
}

/// Gets the number of basic elements that an operation transferred, or `MPI_UNDEFINED`.
pub fn MPI_Get_elements(status: &MPI_Status, datatype: &Arc<Datatype>, count: Out<Count>) -> Result<()> {
    count.set_or_undefined(datatype.elements_in(status.bytes()))
}

/// The former name of `MPI_Get_elements_c`.
pub fn MPI_Get_elements_x(status: &MPI_Status, datatype: &Arc<Datatype>, count: Out<LargeCount>) -> Result<()> {
    MPI_Get_elements(status, datatype, count.cast())
}

/// Sets the number of basic elements in a status.
pub fn MPI_Status_set_elements(status: &mut MPI_Status, datatype: &Arc<Datatype>, count: Count) -> Result<()> {
    let bytes = datatype.bytes_of_elements(count);
    status.set_bytes(
        bytes.ok_or_else(|| error!(Count, "count is {count}, but so many elements overflow 63 bits of bytes"))?,
    );
    Ok(())
}

/// The former name of `MPI_Status_set_elements_c`.
pub fn MPI_Status_set_elements_x(status: &mut MPI_Status, datatype: &Arc<Datatype>, count: LargeCount) -> Result<()> {
    MPI_Status_set_elements(status, datatype, Count::load(count as isize, "count")?)
}
