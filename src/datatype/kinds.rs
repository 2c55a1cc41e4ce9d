//! Fortran's kinds of numbers, chosen by size or by decimal precision and range, as gfortran chooses them.

use super::{Float, Predefined};
use crate::base::error::Result;
use crate::error;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum TypeClass {
    Integer,
    Real,
    Complex,
}

const LONG_DOUBLE_DIGITS: i32 = if matches!(Float::LONG_DOUBLE, Float::Extended) { 18 } else { 0 };

impl TypeClass {
    /// The first kind with at least `p` digits and an exponent range of at least `r`.
    pub fn selected(self, p: Option<i32>, r: Option<i32>) -> Result<Predefined> {
        use Predefined::*;
        const REALS: [(i32, i32); 4] =
            [(6, 37), (15, 307), (LONG_DOUBLE_DIGITS, LONG_DOUBLE_DIGITS.signum() * 4931), (33, 4931)];
        let (limits, kinds): (&[_], &[_]) = match self {
            TypeClass::Integer => {
                (&[(0, 2), (0, 4), (0, 9), (0, 18), (0, 38)], &[Integer1, Integer2, Integer4, Integer8, Integer16])
            }
            TypeClass::Real => (&REALS, &[Real4, Real8, LongDouble, Real16]),
            TypeClass::Complex => (&REALS, &[Complex8, Complex16, CLongDoubleComplex, Complex32]),
        };
        let (digits, range) = limits[limits.len() - 1];
        match limits.iter().position(|limit| p <= Some(limit.0) && r <= Some(limit.1)) {
            Some(_) if p.or(r).is_none() => Err(error!(Arg, "the precision and the range are both MPI_UNDEFINED")),
            Some(index) => Ok(kinds[index]),
            None if p > Some(digits) => Err(error!(Arg, "p is {}, but must be at most {digits}", p.unwrap_or(0))),
            None => Err(error!(Arg, "r is {}, but must be at most {range}", r.unwrap_or(0))),
        }
    }

    pub fn of_size(self, size: usize) -> Result<Predefined> {
        use Predefined::*;
        let kinds: &[_] = match self {
            TypeClass::Integer => &[Integer1, Integer2, Integer4, Integer8, Integer16],
            TypeClass::Real => &[Real2, Real4, Real8, Real16],
            TypeClass::Complex => &[Complex4, Complex8, Complex16, Complex32],
        };
        kinds.iter().copied().find(|kind| kind.size() == size).ok_or_else(|| {
            let sizes: Vec<usize> = kinds.iter().map(|kind| kind.size()).collect();
            error!(Arg, "size is {size}, but must be one of {sizes:?} in this typeclass")
        })
    }
}
