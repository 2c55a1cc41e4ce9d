//! The standard's type constructors: their arguments as the program gave them, the checks on those, and the form that
//! each makes of the old types' forms.
#![deny(unsafe_code)]

use std::ops::RangeInclusive;

use super::Predefined;
use super::form::Form;
use crate::error;
use crate::error::{Class, Error, Result};

/// What strides and displacements count.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Unit {
    /// Extents of the old type.
    Extents,
    Bytes,
}

/// Which index of an array varies fastest: C's last, or Fortran's first.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Order {
    C,
    Fortran,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Distribution {
    Block,
    Cyclic,
    None,
}

/// One dimension of a subarray.
#[derive(Clone, Copy, Debug)]
pub struct Section {
    pub size: i64,
    pub subsize: i64,
    pub start: i64,
}

/// One dimension of a distributed array.
#[derive(Clone, Copy, Debug)]
pub struct Spread {
    pub gsize: i64,
    pub distribution: Distribution,
    /// None for the default.
    pub darg: Option<i64>,
    pub psize: i64,
}

/// The classes of Fortran's numeric types.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum TypeClass {
    Integer,
    Real,
    Complex,
}

/// How a datatype was made. A struct has an old type for each block, `Named` and `Fortran90` have none, and the others
/// have one. Arrays within a variant are equally long.
#[derive(Clone, Debug)]
pub enum Constructor {
    Named(Predefined),
    /// A kind of Fortran number, chosen by precision and range, and stored like `like`.
    Fortran90 {
        class: TypeClass,
        p: Option<i32>,
        r: Option<i32>,
        like: Predefined,
    },
    Dup,
    Contiguous {
        count: i64,
    },
    Vector {
        count: i64,
        blocklength: i64,
        stride: i64,
        unit: Unit,
    },
    Indexed {
        blocklengths: Vec<i64>,
        displacements: Vec<i64>,
        unit: Unit,
    },
    IndexedBlock {
        blocklength: i64,
        displacements: Vec<i64>,
        unit: Unit,
    },
    Struct {
        blocklengths: Vec<i64>,
        displacements: Vec<i64>,
    },
    Subarray {
        dimensions: Vec<Section>,
        order: Order,
    },
    Darray {
        size: i64,
        rank: i64,
        dimensions: Vec<Spread>,
        order: Order,
    },
    Resized {
        lb: i64,
        extent: i64,
    },
}

const NATURAL: RangeInclusive<i64> = 0..=i64::MAX;
const POSITIVE: RangeInclusive<i64> = 1..=i64::MAX;

fn within(class: Class, name: std::fmt::Arguments, value: i64, range: RangeInclusive<i64>) -> Result<()> {
    match (range.start(), range.end()) {
        _ if range.contains(&value) => Ok(()),
        (low, &i64::MAX) => Err(Error::new(class, format_args!("{name} is {value}, but must be at least {low}"))),
        (low, high) => Err(Error::new(class, format_args!("{name} is {value}, but must be from {low} to {high}"))),
    }
}

macro_rules! check {
    ($name:literal, $value:expr, $range:expr) => {
        within(Class::Arg, format_args!($name), $value, $range)
    };
}

impl Constructor {
    pub(super) fn check(&self) -> Result<()> {
        match *self {
            Constructor::Named(_) | Constructor::Fortran90 { .. } | Constructor::Dup | Constructor::Resized { .. } => {
                Ok(())
            }
            Constructor::Contiguous { count } => within(Class::Count, format_args!("count"), count, NATURAL),
            Constructor::Vector { count, blocklength, .. } => {
                within(Class::Count, format_args!("count"), count, NATURAL)?;
                check!("blocklength", blocklength, NATURAL)
            }
            Constructor::IndexedBlock { blocklength, .. } => check!("blocklength", blocklength, NATURAL),
            Constructor::Indexed { ref blocklengths, .. } | Constructor::Struct { ref blocklengths, .. } => {
                blocklengths
                    .iter()
                    .enumerate()
                    .try_for_each(|(i, &length)| check!("array_of_blocklengths[{i}]", length, NATURAL))
            }
            Constructor::Subarray { ref dimensions, .. } => {
                check!("ndims", dimensions.len() as i64, POSITIVE)?;
                dimensions.iter().enumerate().try_for_each(|(i, section)| section.check(i))
            }
            Constructor::Darray { size, rank, ref dimensions, .. } => {
                check!("size", size, POSITIVE)?;
                check!("rank", rank, 0..=size - 1)?;
                check!("ndims", dimensions.len() as i64, POSITIVE)?;
                dimensions.iter().enumerate().try_for_each(|(i, spread)| spread.check(i))?;
                match dimensions.iter().fold(1i64, |product, spread| product.saturating_mul(spread.psize)) {
                    grid if grid == size => Ok(()),
                    grid => Err(error!(Arg, "array_of_psizes makes a grid of {grid} processes, but size is {size}")),
                }
            }
        }
    }

    /// The form that checked arguments make of the old types' forms, before any padding. None if it overflows.
    pub(super) fn form(&self, olds: &[&Form]) -> Option<Form> {
        let bytes = |amount: i64, unit: Unit| match unit {
            Unit::Extents => olds[0].extent()?.checked_mul(amount as isize),
            Unit::Bytes => Some(amount as isize),
        };
        match *self {
            Constructor::Named(named) | Constructor::Fortran90 { like: named, .. } => Form::of(named),
            Constructor::Dup => Some(olds[0].clone()),
            Constructor::Contiguous { count } => olds[0].array(count),
            Constructor::Vector { count, blocklength, stride, unit } => {
                olds[0].array(blocklength)?.repeat(count, bytes(stride, unit)?)
            }
            Constructor::Indexed { ref blocklengths, ref displacements, unit } => {
                // Neighbours of one length share their plan, which lets even distances between them become a stride.
                let mut displacements = displacements.iter();
                let blocks = blocklengths
                    .chunk_by(i64::eq)
                    .flat_map(|same| std::iter::repeat_n(olds[0].array(same[0]), same.len()));
                Form::concatenate(blocks.map(|block| block?.shift(bytes(*displacements.next()?, unit)?)))
            }
            Constructor::IndexedBlock { blocklength, ref displacements, unit } => {
                let block = olds[0].array(blocklength)?;
                Form::concatenate(displacements.iter().map(|&at| block.clone().shift(bytes(at, unit)?)))
            }
            Constructor::Struct { ref blocklengths, ref displacements } => {
                let blocks = olds.iter().zip(blocklengths).zip(displacements);
                Form::concatenate(blocks.map(|((old, &length), &at)| old.array(length)?.shift(at as isize)))
            }
            Constructor::Subarray { ref dimensions, order } => {
                order.nest(dimensions, olds[0], |inner, section| section.form(inner))
            }
            Constructor::Darray { size, rank, ref dimensions, order } => {
                // The grid of processes is in row-major order, whatever the order of the array.
                let mut slab = size;
                let placed = dimensions.iter().map(|spread| {
                    slab /= spread.psize;
                    (spread, rank / slab % spread.psize)
                });
                order.nest(&placed.collect::<Vec<_>>(), olds[0], |inner, (spread, place)| spread.form(*place, inner))
            }
            Constructor::Resized { lb, extent } => olds[0].clone().resize(lb as isize, extent as isize),
        }
    }
}

impl Order {
    /// Wraps `element` in each dimension, from the one that varies fastest.
    fn nest<D>(self, dimensions: &[D], element: &Form, wrap: impl Fn(Form, &D) -> Option<Form>) -> Option<Form> {
        match self {
            Order::C => dimensions.iter().try_rfold(element.clone(), wrap),
            Order::Fortran => dimensions.iter().try_fold(element.clone(), wrap),
        }
    }
}

impl Section {
    fn check(&self, i: usize) -> Result<()> {
        check!("array_of_sizes[{i}]", self.size, NATURAL)?;
        check!("array_of_subsizes[{i}]", self.subsize, 0..=self.size)?;
        check!("array_of_starts[{i}]", self.start, 0..=self.size - self.subsize)
    }

    fn form(&self, inner: Form) -> Option<Form> {
        let extent = inner.extent()?;
        let whole = extent.checked_mul(self.size as isize)?;
        inner.array(self.subsize)?.shift(extent * self.start as isize)?.resize(0, whole)
    }
}

impl Spread {
    /// The shortest block with which one block for each process covers the dimension.
    fn share(&self) -> i64 {
        (self.gsize as u64).div_ceil(self.psize as u64).max(1) as i64
    }

    fn check(&self, i: usize) -> Result<()> {
        check!("array_of_gsizes[{i}]", self.gsize, NATURAL)?;
        check!("array_of_psizes[{i}]", self.psize, POSITIVE)?;
        match (self.distribution, self.darg) {
            (Distribution::Block, Some(darg)) => check!("array_of_dargs[{i}]", darg, self.share()..=i64::MAX),
            (Distribution::Cyclic, Some(darg)) => check!("array_of_dargs[{i}]", darg, POSITIVE),
            _ => Ok(()),
        }
    }

    /// The share of the process at `place`. Every distribution is a cyclic one with some block length.
    fn form(&self, place: i64, inner: Form) -> Option<Form> {
        let block = match self.distribution {
            Distribution::Block => self.darg.unwrap_or(self.share()),
            Distribution::Cyclic => self.darg.unwrap_or(1),
            Distribution::None => self.gsize.max(1),
        };
        let extent = inner.extent()?;
        let whole = extent.checked_mul(self.gsize as isize)?;
        let bytes = |elements: i64| extent * elements.min(self.gsize) as isize;
        let (first, cycle) = (place.saturating_mul(block).min(self.gsize), block.saturating_mul(self.psize));
        let (cycles, rest) = ((self.gsize - first) / cycle, (self.gsize - first) % cycle);
        let (full, partial) = if rest >= block { (cycles + 1, 0) } else { (cycles, rest) };
        let blocks = inner.array(block.min(self.gsize))?.repeat(full, bytes(cycle));
        let tail = inner.array(partial)?.shift(bytes(cycles * cycle));
        Form::concatenate([blocks, tail])?.shift(bytes(first))?.resize(0, whole)
    }
}
