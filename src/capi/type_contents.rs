//! Decoding a datatype: the constructor that made it, and that constructor's arguments.

use super::prelude::*;
use super::type_constructors::{DISTRIBUTIONS, ORDERS};
use crate::datatype::{Constructor, Datatype, TypeClass, Unit};

/// A constructor's arguments, sorted into the standard's three arrays.
struct TypeContents {
    combiner: i32,
    large: bool,
    integers: Vec<i32>,
    addresses: Vec<Aint>,
    large_counts: Vec<LargeCount>,
}

fn constant<T: PartialEq>(choices: &[(i32, T)], choice: T) -> i32 {
    choices.iter().find(|known| known.1 == choice).map_or(abi::MPI_UNDEFINED, |known| known.0)
}

impl TypeContents {
    fn of(datatype: &Datatype) -> TypeContents {
        let large = datatype.is_large_count();
        let mut contents =
            TypeContents { combiner: 0, large, integers: vec![], addresses: vec![], large_counts: vec![] };
        contents.combiner = contents.record(datatype.constructor());
        contents
    }

    /// Arguments that a large-count constructor takes as `MPI_Count`, and the others as `int` or, in bytes, `MPI_Aint`.
    fn distances(&mut self, values: impl IntoIterator<Item = isize>, unit: Unit) {
        match unit {
            _ if self.large => self.large_counts.extend(values.into_iter().map(|value| value as LargeCount)),
            Unit::Extents => self.integers.extend(values.into_iter().map(|value| value as i32)),
            Unit::Bytes => self.addresses.extend(values),
        }
    }

    fn counts(&mut self, values: impl IntoIterator<Item = usize>) {
        self.distances(values.into_iter().map(|value| value as isize), Unit::Extents);
    }

    fn blocks(&mut self, blocklengths: &[usize], displacements: &[isize], unit: Unit) {
        self.counts([displacements.len()].into_iter().chain(blocklengths.iter().copied()));
        self.distances(displacements.iter().copied(), unit);
    }

    /// Returns the combiner.
    fn record(&mut self, constructor: &Constructor) -> i32 {
        let by = |unit, extents, bytes| if unit == Unit::Extents { extents } else { bytes };
        match *constructor {
            Constructor::Named(_) => abi::MPI_COMBINER_NAMED,
            Constructor::Fortran90 { class, p, r, .. } => {
                let (combiner, wishes): (_, &[_]) = match class {
                    TypeClass::Integer => (abi::MPI_COMBINER_F90_INTEGER, &[r]),
                    TypeClass::Real => (abi::MPI_COMBINER_F90_REAL, &[p, r]),
                    TypeClass::Complex => (abi::MPI_COMBINER_F90_COMPLEX, &[p, r]),
                };
                self.integers.extend(wishes.iter().map(|wish| wish.unwrap_or(abi::MPI_UNDEFINED)));
                combiner
            }
            Constructor::Dup => abi::MPI_COMBINER_DUP,
            Constructor::Contiguous { count } => {
                self.counts([count]);
                abi::MPI_COMBINER_CONTIGUOUS
            }
            Constructor::Vector { count, blocklength, stride, unit } => {
                self.counts([count, blocklength]);
                self.distances([stride], unit);
                by(unit, abi::MPI_COMBINER_VECTOR, abi::MPI_COMBINER_HVECTOR)
            }
            Constructor::Indexed { ref blocklengths, ref displacements, unit } => {
                self.blocks(blocklengths, displacements, unit);
                by(unit, abi::MPI_COMBINER_INDEXED, abi::MPI_COMBINER_HINDEXED)
            }
            Constructor::IndexedBlock { blocklength, ref displacements, unit } => {
                self.blocks(&[blocklength], displacements, unit);
                by(unit, abi::MPI_COMBINER_INDEXED_BLOCK, abi::MPI_COMBINER_HINDEXED_BLOCK)
            }
            Constructor::Struct { ref blocklengths, ref displacements } => {
                self.blocks(blocklengths, displacements, Unit::Bytes);
                abi::MPI_COMBINER_STRUCT
            }
            Constructor::Subarray { ref dimensions, order } => {
                self.integers.push(dimensions.len() as i32);
                self.counts(dimensions.iter().map(|section| section.size));
                self.counts(dimensions.iter().map(|section| section.subsize));
                self.counts(dimensions.iter().map(|section| section.start));
                self.integers.push(constant(&ORDERS, order));
                abi::MPI_COMBINER_SUBARRAY
            }
            Constructor::Darray { size, rank, ref dimensions, order } => {
                self.integers.extend([size, rank, dimensions.len()].map(|value| value as i32));
                self.counts(dimensions.iter().map(|spread| spread.gsize));
                self.integers.extend(dimensions.iter().map(|spread| constant(&DISTRIBUTIONS, spread.distribution)));
                self.integers
                    .extend(dimensions.iter().map(|spread| spread.darg.unwrap_or(abi::MPI_DISTRIBUTE_DFLT_DARG)));
                self.integers.extend(dimensions.iter().map(|spread| spread.psize as i32));
                self.integers.push(constant(&ORDERS, order));
                abi::MPI_COMBINER_DARRAY
            }
            Constructor::Resized { lb, extent } => {
                self.distances([lb, extent], Unit::Bytes);
                abi::MPI_COMBINER_RESIZED
            }
        }
    }

    /// For the functions that have no array of large counts.
    fn without_large_counts(self) -> Result<TypeContents> {
        match self.large {
            true => {
                Err(error!(Type, "datatype was made by a large-count constructor, so only the _c form can decode it"))
            }
            false => Ok(self),
        }
    }

    fn envelope(
        &self,
        datatype: &Datatype,
        [integers, addresses, datatypes]: [Out<usize>; 3],
        combiner: Out<i32>,
    ) -> Result<()> {
        integers.set(self.integers.len())?;
        addresses.set(self.addresses.len())?;
        datatypes.set(datatype.olds().len())?;
        combiner.set(self.combiner)
    }

    /// Fills the arrays, if `room` (for integers, addresses, large counts and datatypes) is enough.
    fn deliver(
        self,
        datatype: &Datatype,
        room: [usize; 4],
        integers: ArrayOut<i32>,
        addresses: ArrayOut<Aint>,
        datatypes: ArrayOut<Arc<Datatype>>,
    ) -> Result<Vec<LargeCount>> {
        if datatype.as_named().is_some() {
            return Err(error!(Type, "datatype is {datatype}, but a named type has no contents"));
        }
        let needs = [self.integers.len(), self.addresses.len(), self.large_counts.len(), datatype.olds().len()];
        let names = ["max_integers", "max_addresses", "max_large_counts", "max_datatypes"];
        if let Some(i) = (0..needs.len()).find(|&i| room[i] < needs[i]) {
            return Err(error!(Arg, "{} is {}, but must be at least {}", names[i], room[i], needs[i]));
        }
        integers.write(self.integers)?;
        addresses.write(self.addresses)?;
        datatypes.write(datatype.olds().iter().cloned())?;
        Ok(self.large_counts)
    }
}

/// Tells which constructor made a datatype, and how many arguments it had.
pub fn MPI_Type_get_envelope(
    datatype: &Arc<Datatype>,
    num_integers: Out<usize>,
    num_addresses: Out<usize>,
    num_datatypes: Out<usize>,
    combiner: Out<i32>,
) -> Result<()> {
    TypeContents::of(datatype).without_large_counts()?.envelope(
        datatype,
        [num_integers, num_addresses, num_datatypes],
        combiner,
    )
}

/// Tells which constructor made a datatype, and how many arguments it had, large counts included.
pub fn MPI_Type_get_envelope_c(
    datatype: &Arc<Datatype>,
    num_integers: Out<Count>,
    num_addresses: Out<Count>,
    num_large_counts: Out<Count>,
    num_datatypes: Out<Count>,
    combiner: Out<i32>,
) -> Result<()> {
    let contents = TypeContents::of(datatype);
    num_large_counts.set(contents.large_counts.len())?;
    contents.envelope(datatype, [num_integers, num_addresses, num_datatypes], combiner)
}

/// Gets the arguments with which a datatype was made. The derived types among them must be freed.
pub fn MPI_Type_get_contents(
    datatype: &Arc<Datatype>,
    max_integers: usize,
    max_addresses: usize,
    max_datatypes: usize,
    array_of_integers: ArrayOut<i32>,
    array_of_addresses: ArrayOut<Aint>,
    array_of_datatypes: ArrayOut<Arc<Datatype>>,
) -> Result<()> {
    let (contents, room) =
        (TypeContents::of(datatype).without_large_counts()?, [max_integers, max_addresses, 0, max_datatypes]);
    contents.deliver(datatype, room, array_of_integers, array_of_addresses, array_of_datatypes).map(drop)
}

/// Gets the arguments with which a datatype was made, large counts included.
pub fn MPI_Type_get_contents_c(
    datatype: &Arc<Datatype>,
    max_integers: Count,
    max_addresses: Count,
    max_large_counts: Count,
    max_datatypes: Count,
    array_of_integers: ArrayOut<i32>,
    array_of_addresses: ArrayOut<Aint>,
    array_of_large_counts: ArrayOut<LargeCount>,
    array_of_datatypes: ArrayOut<Arc<Datatype>>,
) -> Result<()> {
    let (contents, room) = (TypeContents::of(datatype), [max_integers, max_addresses, max_large_counts, max_datatypes]);
    array_of_large_counts.write(contents.deliver(
        datatype,
        room,
        array_of_integers,
        array_of_addresses,
        array_of_datatypes,
    )?)
}
