//! The predefined datatypes, free of any ABI's handles: their names, their representations, and the group of the
//! standard that decides which operators apply.

use std::sync::{Arc, LazyLock};

use super::Datatype;

/// The formats of floating-point numbers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Float {
    Half,
    Brain,
    Single,
    Double,
    /// The x87's 80 bits, padded to 16 bytes.
    Extended,
    Quad,
}

impl Float {
    pub const LONG_DOUBLE: Float = if cfg!(target_arch = "x86_64") { Float::Extended } else { Float::Quad };

    pub const fn size(self) -> usize {
        match self {
            Float::Half | Float::Brain => 2,
            Float::Single => 4,
            Float::Double => 8,
            Float::Extended | Float::Quad => 16,
        }
    }
}

/// How a predefined type's values are stored. Numbers are sizes in bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Signed(usize),
    Unsigned(usize),
    Logical(usize),
    Real(Float),
    Complex(Float),
    Byte,
    /// No operator looks inside these.
    Opaque(usize),
    /// A value and an index, laid out as a C struct.
    Pair(Predefined, Predefined),
    /// `MPI_LB` and `MPI_UB`, which hold no data.
    Marker,
}

const C_CHAR: Kind = if std::ffi::c_char::MIN == 0 { Kind::Unsigned(1) } else { Kind::Signed(1) };

macro_rules! predefined {
    ($($variant:ident $name:literal $kind:expr,)*) => {
        /// A named datatype. Synonyms, such as `MPI_LONG_LONG` and `MPI_C_FLOAT_COMPLEX`, share their variant.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        #[repr(u8)]
        pub enum Predefined { $($variant,)* }

        impl Predefined {
            /// In the order of their discriminants.
            pub const ALL: &[Predefined] = &[$(Predefined::$variant,)*];

            /// The name of its constant, such as `MPI_INT`.
            pub const fn name(self) -> &'static str {
                match self { $(Predefined::$variant => $name,)* }
            }

            #[inline]
            pub const fn kind(self) -> Kind {
                use Kind::{Complex, Logical, Marker, Opaque, Pair, Real, Signed, Unsigned};
                const KINDS: &[Kind] = &[$($kind,)*];
                KINDS[self as usize]
            }
        }
    };
}

predefined! {
    Char "MPI_CHAR" C_CHAR,
    SignedChar "MPI_SIGNED_CHAR" Signed(1),
    UnsignedChar "MPI_UNSIGNED_CHAR" Unsigned(1),
    Short "MPI_SHORT" Signed(2),
    UnsignedShort "MPI_UNSIGNED_SHORT" Unsigned(2),
    Int "MPI_INT" Signed(4),
    Unsigned "MPI_UNSIGNED" Unsigned(4),
    Long "MPI_LONG" Signed(8),
    UnsignedLong "MPI_UNSIGNED_LONG" Unsigned(8),
    LongLong "MPI_LONG_LONG_INT" Signed(8),
    UnsignedLongLong "MPI_UNSIGNED_LONG_LONG" Unsigned(8),
    Float "MPI_FLOAT" Real(Float::Single),
    Double "MPI_DOUBLE" Real(Float::Double),
    LongDouble "MPI_LONG_DOUBLE" Real(Float::LONG_DOUBLE),
    Wchar "MPI_WCHAR" Opaque(4),
    Byte "MPI_BYTE" Kind::Byte,
    Packed "MPI_PACKED" Opaque(1),
    Int8 "MPI_INT8_T" Signed(1),
    Int16 "MPI_INT16_T" Signed(2),
    Int32 "MPI_INT32_T" Signed(4),
    Int64 "MPI_INT64_T" Signed(8),
    Uint8 "MPI_UINT8_T" Unsigned(1),
    Uint16 "MPI_UINT16_T" Unsigned(2),
    Uint32 "MPI_UINT32_T" Unsigned(4),
    Uint64 "MPI_UINT64_T" Unsigned(8),
    Aint "MPI_AINT" Signed(8),
    Offset "MPI_OFFSET" Signed(8),
    Count "MPI_COUNT" Signed(8),
    CBool "MPI_C_BOOL" Logical(1),
    CFloatComplex "MPI_C_COMPLEX" Complex(Float::Single),
    CDoubleComplex "MPI_C_DOUBLE_COMPLEX" Complex(Float::Double),
    CLongDoubleComplex "MPI_C_LONG_DOUBLE_COMPLEX" Complex(Float::LONG_DOUBLE),
    CFloat16 "MPIX_C_FLOAT16" Real(Float::Half),
    Bfloat16 "MPIX_BFLOAT16" Real(Float::Brain),
    CxxBool "MPI_CXX_BOOL" Logical(1),
    CxxFloatComplex "MPI_CXX_FLOAT_COMPLEX" Complex(Float::Single),
    CxxDoubleComplex "MPI_CXX_DOUBLE_COMPLEX" Complex(Float::Double),
    CxxLongDoubleComplex "MPI_CXX_LONG_DOUBLE_COMPLEX" Complex(Float::LONG_DOUBLE),
    Character "MPI_CHARACTER" Signed(1),
    Integer "MPI_INTEGER" Signed(4),
    Real "MPI_REAL" Real(Float::Single),
    DoublePrecision "MPI_DOUBLE_PRECISION" Real(Float::Double),
    Complex "MPI_COMPLEX" Complex(Float::Single),
    DoubleComplex "MPI_DOUBLE_COMPLEX" Complex(Float::Double),
    Logical "MPI_LOGICAL" Logical(4),
    Integer1 "MPI_INTEGER1" Signed(1),
    Integer2 "MPI_INTEGER2" Signed(2),
    Integer4 "MPI_INTEGER4" Signed(4),
    Integer8 "MPI_INTEGER8" Signed(8),
    Integer16 "MPI_INTEGER16" Signed(16),
    Real2 "MPI_REAL2" Real(Float::Half),
    Real4 "MPI_REAL4" Real(Float::Single),
    Real8 "MPI_REAL8" Real(Float::Double),
    Real16 "MPI_REAL16" Real(Float::Quad),
    Complex4 "MPI_COMPLEX4" Complex(Float::Half),
    Complex8 "MPI_COMPLEX8" Complex(Float::Single),
    Complex16 "MPI_COMPLEX16" Complex(Float::Double),
    Complex32 "MPI_COMPLEX32" Complex(Float::Quad),
    Logical1 "MPI_LOGICAL1" Logical(1),
    Logical2 "MPI_LOGICAL2" Logical(2),
    Logical4 "MPI_LOGICAL4" Logical(4),
    Logical8 "MPI_LOGICAL8" Logical(8),
    Logical16 "MPI_LOGICAL16" Logical(16),
    FloatInt "MPI_FLOAT_INT" Pair(Predefined::Float, Predefined::Int),
    DoubleInt "MPI_DOUBLE_INT" Pair(Predefined::Double, Predefined::Int),
    LongInt "MPI_LONG_INT" Pair(Predefined::Long, Predefined::Int),
    ShortInt "MPI_SHORT_INT" Pair(Predefined::Short, Predefined::Int),
    LongDoubleInt "MPI_LONG_DOUBLE_INT" Pair(Predefined::LongDouble, Predefined::Int),
    TwoInt "MPI_2INT" Pair(Predefined::Int, Predefined::Int),
    TwoInteger "MPI_2INTEGER" Pair(Predefined::Integer, Predefined::Integer),
    TwoReal "MPI_2REAL" Pair(Predefined::Real, Predefined::Real),
    TwoDoublePrecision "MPI_2DOUBLE_PRECISION" Pair(Predefined::DoublePrecision, Predefined::DoublePrecision),
    TwoComplex "MPI_2COMPLEX" Pair(Predefined::Complex, Predefined::Complex),
    TwoDoubleComplex "MPI_2DOUBLE_COMPLEX" Pair(Predefined::DoubleComplex, Predefined::DoubleComplex),
    Lb "MPI_LB" Marker,
    Ub "MPI_UB" Marker,
}

impl Predefined {
    /// The one object that stands for it.
    #[inline]
    pub fn datatype(self) -> &'static Arc<Datatype> {
        static ALL: LazyLock<[Arc<Datatype>; Predefined::ALL.len()]> =
            LazyLock::new(|| std::array::from_fn(|index| Datatype::named(Predefined::ALL[index])));
        &ALL[self as usize]
    }

    /// The bytes of data in one value, without a pair's padding.
    #[inline(always)]
    pub const fn size(self) -> usize {
        const SIZES: [u8; 256] = {
            let (mut sizes, mut index) = ([0; 256], 0);
            while index < Predefined::ALL.len() {
                sizes[index] = Predefined::ALL[index].measure() as u8;
                index += 1;
            }
            sizes
        };
        SIZES[self as usize] as usize
    }

    const fn measure(self) -> usize {
        match self.kind() {
            Kind::Signed(size) | Kind::Unsigned(size) | Kind::Logical(size) | Kind::Opaque(size) => size,
            Kind::Real(float) => float.size(),
            Kind::Complex(float) => 2 * float.size(),
            Kind::Byte => 1,
            Kind::Pair(value, index) => value.measure() + index.measure(),
            Kind::Marker => 0,
        }
    }

    pub fn alignment(self) -> usize {
        match self.kind() {
            Kind::Complex(float) => float.size(),
            Kind::Pair(value, index) => value.alignment().max(index.alignment()),
            _ => self.size().max(1),
        }
    }

    /// The named pair of this value and this index, if there is one.
    pub fn paired_with(self, index: Predefined) -> Option<Predefined> {
        Self::ALL.iter().copied().find(|pair| pair.kind() == Kind::Pair(self, index))
    }
}
