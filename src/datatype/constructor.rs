//! The standard's type constructors: their arguments as the program gave them, the checks on those, and the form that
//! each makes of the old types' forms.

use std::ops::RangeInclusive;

use super::form::Form;
use super::{Predefined, TypeClass};
use crate::base::error::Result;
use crate::error;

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
    pub size: usize,
    pub subsize: usize,
    pub start: usize,
}

/// One dimension of a distributed array.
#[derive(Clone, Copy, Debug)]
pub struct Spread {
    pub gsize: usize,
    pub distribution: Distribution,
    /// None for the default.
    pub darg: Option<i32>,
    pub psize: usize,
}

/// How a datatype was made. A struct has an old type for each block, `Named` and `Fortran90` have none, and the others
/// have one. Arrays within a variant are equally long, counts fit an `isize`, and a `rank` is below its `size`.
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
        count: usize,
    },
    Vector {
        count: usize,
        blocklength: usize,
        stride: isize,
        unit: Unit,
    },
    Indexed {
        blocklengths: Vec<usize>,
        displacements: Vec<isize>,
        unit: Unit,
    },
    IndexedBlock {
        blocklength: usize,
        displacements: Vec<isize>,
        unit: Unit,
    },
    Struct {
        blocklengths: Vec<usize>,
        displacements: Vec<isize>,
    },
    Subarray {
        dimensions: Vec<Section>,
        order: Order,
    },
    Darray {
        size: usize,
        rank: usize,
        dimensions: Vec<Spread>,
        order: Order,
    },
    Resized {
        lb: isize,
        extent: isize,
    },
}

fn within(name: std::fmt::Arguments, value: usize, range: RangeInclusive<usize>) -> Result<()> {
    match (range.start(), range.end()) {
        _ if range.contains(&value) => Ok(()),
        (low, &usize::MAX) => Err(error!(Arg, "{name} is {value}, but must be at least {low}")),
        (low, high) => Err(error!(Arg, "{name} is {value}, but must be from {low} to {high}")),
    }
}

macro_rules! check {
    ($name:literal, $value:expr, $range:expr) => {
        within(format_args!($name), $value, $range)
    };
}

const POSITIVE: RangeInclusive<usize> = 1..=usize::MAX;

impl Constructor {
    pub(super) fn check(&self) -> Result<()> {
        match *self {
            Constructor::Subarray { ref dimensions, .. } => {
                check!("ndims", dimensions.len(), POSITIVE)?;
                dimensions.iter().enumerate().try_for_each(|(i, section)| section.check(i))
            }
            Constructor::Darray { size, ref dimensions, .. } => {
                check!("ndims", dimensions.len(), POSITIVE)?;
                dimensions.iter().enumerate().try_for_each(|(i, spread)| spread.check(i))?;
                match dimensions.iter().fold(1usize, |product, spread| product.saturating_mul(spread.psize)) {
                    grid if grid == size => Ok(()),
                    grid => Err(error!(Arg, "array_of_psizes makes a grid of {grid} processes, but size is {size}")),
                }
            }
            _ => Ok(()),
        }
    }

    /// The form that checked arguments make of the old types' forms, before any padding. None if it overflows.
    pub(super) fn form(&self, olds: &[&Form]) -> Option<Form> {
        let bytes = |amount: isize, unit: Unit| match unit {
            Unit::Extents => olds[0].extent()?.checked_mul(amount),
            Unit::Bytes => Some(amount),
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
                    .chunk_by(usize::eq)
                    .flat_map(|same| std::iter::repeat_n(olds[0].array(same[0]), same.len()));
                Form::concatenate(blocks.map(|block| block?.shift(bytes(*displacements.next()?, unit)?)))
            }
            Constructor::IndexedBlock { blocklength, ref displacements, unit } => {
                let block = olds[0].array(blocklength)?;
                Form::concatenate(displacements.iter().map(|&at| block.clone().shift(bytes(at, unit)?)))
            }
            Constructor::Struct { ref blocklengths, ref displacements } => {
                let blocks = olds.iter().zip(blocklengths).zip(displacements);
                Form::concatenate(blocks.map(|((old, &length), &at)| old.array(length)?.shift(at)))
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
            Constructor::Resized { lb, extent } => olds[0].clone().resize(lb, extent),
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
    fn share(&self) -> usize {
        self.gsize.div_ceil(self.psize).max(1)
    }

    fn check(&self, i: usize) -> Result<()> {
        check!("array_of_psizes[{i}]", self.psize, POSITIVE)?;
        let least = if self.distribution == Distribution::Block { self.share() } else { 1 };
        match self.darg {
            Some(darg) if self.distribution != Distribution::None && (darg as isize) < least as isize => {
                Err(error!(Arg, "array_of_dargs[{i}] is {darg}, but must be at least {least}"))
            }
            _ => Ok(()),
        }
    }

    /// The share of the process at `place`. Every distribution is a cyclic one with some block length.
    fn form(&self, place: usize, inner: Form) -> Option<Form> {
        let block = match self.distribution {
            Distribution::Block => self.darg.map_or(self.share(), |darg| darg as usize),
            Distribution::Cyclic => self.darg.map_or(1, |darg| darg as usize),
            Distribution::None => self.gsize.max(1),
        };
        let extent = inner.extent()?;
        let whole = extent.checked_mul(self.gsize as isize)?;
        let bytes = |elements: usize| extent * elements.min(self.gsize) as isize;
        let (first, cycle) = (place.saturating_mul(block).min(self.gsize), block.saturating_mul(self.psize));
        let (cycles, rest) = ((self.gsize - first) / cycle, (self.gsize - first) % cycle);
        let (full, partial) = if rest >= block { (cycles + 1, 0) } else { (cycles, rest) };
        let blocks = inner.array(block.min(self.gsize))?.repeat(full, bytes(cycle));
        let tail = inner.array(partial)?.shift(bytes(cycles * cycle));
        Form::concatenate([blocks, tail])?.shift(bytes(first))?.resize(0, whole)
    }
}
