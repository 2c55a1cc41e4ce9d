//! The arithmetic of single values, written so that the bits of a result depend on nothing but the two operands.
//!
//! A processor that adds two NaNs keeps the first, and a compiler may swap operands in one loop and not in another. So
//! a NaN on the left is passed on explicitly. Formats that Rust lacks are computed in software.

use std::cmp::Ordering;

use rustc_apfloat::Float;
use rustc_apfloat::ieee::{BFloat, Half, Quad, X87DoubleExtended};

pub trait Arithmetic: Copy {
    fn sum(self, other: Self) -> Self;
    fn product(self, other: Self) -> Self;
}

/// A NaN is both the greatest and the least value, and -0 is less than +0.
pub trait Ordered: Copy + PartialOrd {
    fn greatest(self, other: Self) -> Self;
    fn least(self, other: Self) -> Self;
}

pub trait Real: Arithmetic + Ordered {
    fn difference(self, other: Self) -> Self;
}

/// Zero is false and all else is true. Results are 0 or 1.
pub trait Truth: Copy + From<bool> {
    fn holds(self) -> bool;
}

macro_rules! integers {
    ($($integer:ty)*) => {$(
        impl Arithmetic for $integer {
            #[inline(always)]
            fn sum(self, other: Self) -> Self { self.wrapping_add(other) }
            #[inline(always)]
            fn product(self, other: Self) -> Self { self.wrapping_mul(other) }
        }

        impl Ordered for $integer {
            #[inline(always)]
            fn greatest(self, other: Self) -> Self { self.max(other) }
            #[inline(always)]
            fn least(self, other: Self) -> Self { self.min(other) }
        }

        impl Truth for $integer {
            #[inline(always)]
            fn holds(self) -> bool { self != 0 }
        }
    )*};
}

integers!(i8 i16 i32 i64 i128 u8 u16 u32 u64 u128);

/// Each needs `is_nan`, `to_bits`, `from_bits`, comparison and the arithmetic operators.
macro_rules! reals {
    ($($real:ty)*) => {$(
        impl Arithmetic for $real {
            #[inline(always)]
            fn sum(self, other: Self) -> Self { if self.is_nan() { self } else { self + other } }
            #[inline(always)]
            fn product(self, other: Self) -> Self { if self.is_nan() { self } else { self * other } }
        }

        impl Real for $real {
            #[inline(always)]
            fn difference(self, other: Self) -> Self { if self.is_nan() { self } else { self - other } }
        }

        impl Ordered for $real {
            #[inline(always)]
            fn greatest(self, other: Self) -> Self {
                let winner = if (self > other) | self.is_nan() { self } else { other };
                if self == other { Self::from_bits(self.to_bits() & other.to_bits()) } else { winner }
            }
            #[inline(always)]
            fn least(self, other: Self) -> Self {
                let winner = if (self < other) | self.is_nan() { self } else { other };
                if self == other { Self::from_bits(self.to_bits() | other.to_bits()) } else { winner }
            }
        }
    )*};
}

macro_rules! software {
    ($($name:ident($bits:ty) = $format:ty;)*) => {$(
        #[derive(Clone, Copy)]
        #[repr(transparent)]
        pub struct $name($bits);

        impl $name {
            /// Without the padding.
            fn to_bits(self) -> $bits { self.0 & (<$bits>::MAX >> (<$bits>::BITS as usize - <$format>::BITS)) }
            fn from_bits(bits: $bits) -> Self { Self(bits) }
            fn value(self) -> $format { <$format>::from_bits(self.to_bits().into()) }
            fn is_nan(self) -> bool { self.value().is_nan() }
        }

        impl PartialEq for $name {
            fn eq(&self, other: &Self) -> bool { self.value() == other.value() }
        }

        impl PartialOrd for $name {
            fn partial_cmp(&self, other: &Self) -> Option<Ordering> { self.value().partial_cmp(&other.value()) }
        }

        software!(@operators $name, $bits: Add add, Sub sub, Mul mul);
    )*};
    (@operators $name:ident, $bits:ty: $($operator:ident $method:ident),*) => {$(
        impl std::ops::$operator for $name {
            type Output = Self;
            fn $method(self, other: Self) -> Self { Self(self.value().$method(other.value()).value.to_bits() as $bits) }
        }
    )*};
}

software! {
    F16(u16) = Half;
    B16(u16) = BFloat;
    F80(u128) = X87DoubleExtended;
    F128(u128) = Quad;
}

reals!(f32 f64 F16 B16 F80 F128);

#[derive(Clone, Copy)]
#[repr(C)]
pub struct Complex<T>(T, T);

impl<T: Real> Arithmetic for Complex<T> {
    #[inline(always)]
    fn sum(self, other: Self) -> Self {
        Complex(self.0.sum(other.0), self.1.sum(other.1))
    }

    #[inline(always)]
    fn product(self, other: Self) -> Self {
        let (Complex(a, b), Complex(c, d)) = (self, other);
        Complex(a.product(c).difference(b.product(d)), a.product(d).sum(b.product(c)))
    }
}

/// A value and its index, as they are packed.
#[derive(Clone, Copy)]
#[repr(C, packed)]
pub struct Located<V: Copy, I: Copy>(V, I);

impl<V: Copy + PartialOrd, I: Copy + PartialOrd> Located<V, I> {
    /// The one whose value compares as `wanted` with the other's. Of equal values, the one with the lower index.
    #[inline(always)]
    pub fn select(self, other: Self, wanted: Ordering) -> Self {
        let (Located(value, index), Located(other_value, other_index)) = (self, other);
        let order = value.partial_cmp(&other_value);
        if order == Some(wanted) || order == Some(Ordering::Equal) && index < other_index { self } else { other }
    }
}
