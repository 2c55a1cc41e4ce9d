//! Making and freeing datatypes.

use parking_lot::Mutex;

use super::prelude::*;
use crate::datatype::{Constructor, Datatype, Distribution, Order, Section, Spread, TypeClass, Unit};

type NewType = Out<Arc<Datatype>>;

fn create(constructor: Constructor, olds: Vec<Arc<Datatype>>, newtype: NewType) -> Result<()> {
    newtype.set(Datatype::new(constructor, olds, crate::base::call::current().ends_with("_c"))?)
}

fn derive(constructor: Constructor, oldtype: &Arc<Datatype>, newtype: NewType) -> Result<()> {
    create(constructor, vec![oldtype.clone()], newtype)
}

pub(super) const ORDERS: [(i32, Order); 2] = [(abi::MPI_ORDER_C, Order::C), (abi::MPI_ORDER_FORTRAN, Order::Fortran)];

pub(super) const DISTRIBUTIONS: [(i32, Distribution); 3] = [
    (abi::MPI_DISTRIBUTE_BLOCK, Distribution::Block),
    (abi::MPI_DISTRIBUTE_CYCLIC, Distribution::Cyclic),
    (abi::MPI_DISTRIBUTE_NONE, Distribution::None),
];

const TYPE_CLASSES: [(i32, TypeClass); 3] = [
    (abi::MPI_TYPECLASS_INTEGER, TypeClass::Integer),
    (abi::MPI_TYPECLASS_REAL, TypeClass::Real),
    (abi::MPI_TYPECLASS_COMPLEX, TypeClass::Complex),
];

fn choose<T: Copy>(choices: &[(i32, T)], value: i32, name: &str, family: &str) -> Result<T> {
    let choice = choices.iter().find(|choice| choice.0 == value).map(|choice| choice.1);
    choice.ok_or_else(|| error!(Arg, "{name} is {value}, but must be one of the {family} constants"))
}

/// Creates a datatype of adjacent copies of another.
pub fn MPI_Type_contiguous(count: Count, oldtype: &Arc<Datatype>, newtype: Out<Arc<Datatype>>) -> Result<()> {
    derive(Constructor::Contiguous { count }, oldtype, newtype)
}

/// Creates a datatype of equally spaced blocks, with a stride in elements.
pub fn MPI_Type_vector(
    count: Count,
    blocklength: Count,
    stride: SignedCount,
    oldtype: &Arc<Datatype>,
    newtype: Out<Arc<Datatype>>,
) -> Result<()> {
    derive(Constructor::Vector { count, blocklength, stride, unit: Unit::Extents }, oldtype, newtype)
}

/// Creates a datatype of equally spaced blocks, with a stride in bytes.
pub fn MPI_Type_create_hvector(
    count: Count,
    blocklength: Count,
    stride: Extent,
    oldtype: &Arc<Datatype>,
    newtype: Out<Arc<Datatype>>,
) -> Result<()> {
    derive(Constructor::Vector { count, blocklength, stride, unit: Unit::Bytes }, oldtype, newtype)
}

/// Creates a datatype of blocks with their own lengths, and displacements in elements.
pub fn MPI_Type_indexed(
    count: Count,
    array_of_blocklengths: Array<Count>,
    array_of_displacements: Array<SignedCount>,
    oldtype: &Arc<Datatype>,
    newtype: Out<Arc<Datatype>>,
) -> Result<()> {
    let (blocklengths, displacements) = (array_of_blocklengths.read(count)?, array_of_displacements.read(count)?);
    derive(Constructor::Indexed { blocklengths, displacements, unit: Unit::Extents }, oldtype, newtype)
}

/// Creates a datatype of blocks with their own lengths, and displacements in bytes.
pub fn MPI_Type_create_hindexed(
    count: Count,
    array_of_blocklengths: Array<Count>,
    array_of_displacements: Array<Extent>,
    oldtype: &Arc<Datatype>,
    newtype: Out<Arc<Datatype>>,
) -> Result<()> {
    let (blocklengths, displacements) = (array_of_blocklengths.read(count)?, array_of_displacements.read(count)?);
    derive(Constructor::Indexed { blocklengths, displacements, unit: Unit::Bytes }, oldtype, newtype)
}

/// Creates a datatype of equally long blocks, with displacements in elements.
pub fn MPI_Type_create_indexed_block(
    count: Count,
    blocklength: Count,
    array_of_displacements: Array<SignedCount>,
    oldtype: &Arc<Datatype>,
    newtype: Out<Arc<Datatype>>,
) -> Result<()> {
    let displacements = array_of_displacements.read(count)?;
    derive(Constructor::IndexedBlock { blocklength, displacements, unit: Unit::Extents }, oldtype, newtype)
}

/// Creates a datatype of equally long blocks, with displacements in bytes.
pub fn MPI_Type_create_hindexed_block(
    count: Count,
    blocklength: Count,
    array_of_displacements: Array<Extent>,
    oldtype: &Arc<Datatype>,
    newtype: Out<Arc<Datatype>>,
) -> Result<()> {
    let displacements = array_of_displacements.read(count)?;
    derive(Constructor::IndexedBlock { blocklength, displacements, unit: Unit::Bytes }, oldtype, newtype)
}

/// Creates a datatype of blocks with their own lengths, displacements and types.
pub fn MPI_Type_create_struct(
    count: Count,
    array_of_blocklengths: Array<Count>,
    array_of_displacements: Array<Extent>,
    array_of_types: Array<Arc<Datatype>>,
    newtype: Out<Arc<Datatype>>,
) -> Result<()> {
    let (blocklengths, displacements) = (array_of_blocklengths.read(count)?, array_of_displacements.read(count)?);
    create(Constructor::Struct { blocklengths, displacements }, array_of_types.read(count)?, newtype)
}

/// Creates a datatype for a section of an array.
pub fn MPI_Type_create_subarray(
    ndims: usize,
    array_of_sizes: Array<Count>,
    array_of_subsizes: Array<Count>,
    array_of_starts: Array<Count>,
    order: i32,
    oldtype: &Arc<Datatype>,
    newtype: Out<Arc<Datatype>>,
) -> Result<()> {
    let section = |i| {
        Ok(Section { size: array_of_sizes.get(i)?, subsize: array_of_subsizes.get(i)?, start: array_of_starts.get(i)? })
    };
    let dimensions = (0..ndims).map(section).collect::<Result<_>>()?;
    derive(Constructor::Subarray { dimensions, order: choose(&ORDERS, order, "order", "MPI_ORDER")? }, oldtype, newtype)
}

/// Creates a datatype for one process's share of a distributed array.
pub fn MPI_Type_create_darray(
    size: usize,
    rank: i32,
    ndims: usize,
    array_of_gsizes: Array<Count>,
    array_of_distribs: Array<i32>,
    array_of_dargs: Array<i32>,
    array_of_psizes: Array<usize>,
    order: i32,
    oldtype: &Arc<Datatype>,
    newtype: Out<Arc<Datatype>>,
) -> Result<()> {
    let spread = |i| {
        let distribution =
            choose(&DISTRIBUTIONS, array_of_distribs.get(i)?, &format!("array_of_distribs[{i}]"), "MPI_DISTRIBUTE")?;
        let darg = Some(array_of_dargs.get(i)?).filter(|&darg| darg != abi::MPI_DISTRIBUTE_DFLT_DARG);
        Ok(Spread { gsize: array_of_gsizes.get(i)?, distribution, darg, psize: array_of_psizes.get(i)? })
    };
    let rank = usize::try_from(rank)
        .ok()
        .filter(|&rank| rank < size)
        .ok_or_else(|| error!(Rank, "rank is {rank}, but must be at least 0 and below size, which is {size}"))?;
    let (dimensions, order) =
        ((0..ndims).map(spread).collect::<Result<_>>()?, choose(&ORDERS, order, "order", "MPI_ORDER")?);
    derive(Constructor::Darray { size, rank, dimensions, order }, oldtype, newtype)
}

/// Creates a datatype with another's data, and a new lower bound and extent.
pub fn MPI_Type_create_resized(
    oldtype: &Arc<Datatype>,
    lb: Extent,
    extent: Extent,
    newtype: Out<Arc<Datatype>>,
) -> Result<()> {
    derive(Constructor::Resized { lb, extent }, oldtype, newtype)
}

/// Duplicates a datatype with its attributes.
pub fn MPI_Type_dup(oldtype: &Arc<Datatype>, newtype: Out<Arc<Datatype>>) -> Result<()> {
    let duplicate = Datatype::new(Constructor::Dup, vec![oldtype.clone()], false)?;
    newtype.set(duplicate.clone())?;
    oldtype
        .meta
        .copy_attributes_to(&duplicate.meta)
        .or_else(|failure| newtype.cast::<Handle<Datatype>>().free().and(Err(failure)))
}

/// Makes a datatype ready for communication.
pub fn MPI_Type_commit(datatype: InOut<Handle<Datatype>>) -> Result<()> {
    datatype.object().map(|datatype| datatype.commit())
}

/// Frees the handle of a datatype. Operations and types that use it are not affected.
pub fn MPI_Type_free(datatype: InOut<Handle<Datatype>>) -> Result<()> {
    if let Constructor::Fortran90 { .. } = datatype.object()?.constructor() {
        return Err(error!(Type, "datatype is a kind of Fortran number, which is predefined and cannot be freed"));
    }
    datatype.free().map(drop)
}

/// The same arguments always give the same handle.
fn fortran_kind(class: TypeClass, p: i32, r: i32, newtype: NewType) -> Result<()> {
    type Kinds = std::collections::BTreeMap<(TypeClass, Option<i32>, Option<i32>), Arc<Datatype>>;
    static KINDS: Mutex<Kinds> = Mutex::new(Kinds::new());
    let [p, r] = [p, r].map(|wish| (wish != abi::MPI_UNDEFINED).then_some(wish));
    let made = Datatype::new(Constructor::Fortran90 { class, p, r, like: class.selected(p, r)? }, Vec::new(), false)?;
    let kind = KINDS.lock().entry((class, p, r)).or_insert(made).clone();
    newtype.set(kind)
}

/// Gives the datatype of Fortran's `INTEGER(SELECTED_INT_KIND(r))`.
pub fn MPI_Type_create_f90_integer(r: i32, newtype: Out<Arc<Datatype>>) -> Result<()> {
    fortran_kind(TypeClass::Integer, abi::MPI_UNDEFINED, r, newtype)
}

/// Gives the datatype of Fortran's `REAL(SELECTED_REAL_KIND(p, r))`.
pub fn MPI_Type_create_f90_real(p: i32, r: i32, newtype: Out<Arc<Datatype>>) -> Result<()> {
    fortran_kind(TypeClass::Real, p, r, newtype)
}

/// Gives the datatype of Fortran's `COMPLEX(SELECTED_REAL_KIND(p, r))`.
pub fn MPI_Type_create_f90_complex(p: i32, r: i32, newtype: Out<Arc<Datatype>>) -> Result<()> {
    fortran_kind(TypeClass::Complex, p, r, newtype)
}

/// Gives the named datatype of a Fortran number of some size.
pub fn MPI_Type_match_size(typeclass: i32, size: usize, datatype: Out<Arc<Datatype>>) -> Result<()> {
    datatype.set(choose(&TYPE_CLASSES, typeclass, "typeclass", "MPI_TYPECLASS")?.of_size(size)?.datatype().clone())
}

/// Gives the named pair of a value and an index for `MPI_MINLOC` and `MPI_MAXLOC`, or `MPI_DATATYPE_NULL`.
pub fn MPI_Type_get_value_index(
    value_type: &Arc<Datatype>,
    index_type: &Arc<Datatype>,
    pair_type: Out<Option<Arc<Datatype>>>,
) -> Result<()> {
    let pair = value_type.as_named().zip(index_type.as_named()).and_then(|(value, index)| value.paired_with(index));
    pair_type.set(pair.map(|pair| pair.datatype().clone()))
}

/// The former name of `MPI_Type_create_hvector`.
pub fn MPI_Type_hvector(
    count: Count,
    blocklength: Count,
    stride: Aint,
    oldtype: &Arc<Datatype>,
    newtype: Out<Arc<Datatype>>,
) -> Result<()> {
    MPI_Type_create_hvector(count, blocklength, stride, oldtype, newtype)
}

/// The former name of `MPI_Type_create_hindexed`.
pub fn MPI_Type_hindexed(
    count: Count,
    array_of_blocklengths: Array<Count>,
    array_of_displacements: Array<Aint>,
    oldtype: &Arc<Datatype>,
    newtype: Out<Arc<Datatype>>,
) -> Result<()> {
    MPI_Type_create_hindexed(count, array_of_blocklengths, array_of_displacements, oldtype, newtype)
}

/// The former name of `MPI_Type_create_struct`.
pub fn MPI_Type_struct(
    count: Count,
    array_of_blocklengths: Array<Count>,
    array_of_displacements: Array<Aint>,
    array_of_types: Array<Arc<Datatype>>,
    newtype: Out<Arc<Datatype>>,
) -> Result<()> {
    MPI_Type_create_struct(count, array_of_blocklengths, array_of_displacements, array_of_types, newtype)
}
