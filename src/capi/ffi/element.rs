//! Values that C holds in one integer of four or eight bytes: numbers, logicals and handles.

use std::ffi::c_void;

use crate::abi::{self, Word};
use crate::base::error::Class;
use crate::base::error::{Error, Result};
use crate::error;

pub type Count = usize;
pub type SignedCount = isize;
pub type Displacement = isize;
pub type Extent = isize;
pub type Aint = isize;
pub type Offset = i64;
pub type LargeCount = i64;
pub type Index = Option<usize>;

/// A pointer of the program's that the library only hands back.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Opaque(pub usize);

impl Opaque {
    pub fn as_ptr(self) -> *mut c_void {
        self.0 as *mut c_void
    }
}

/// An element that the program passes in.
pub trait Load: Sized {
    fn load(word: Word, name: &str) -> Result<Self>;
}

/// An element that the program gets back.
pub trait Store {
    fn store(self) -> Result<Word>;
}

macro_rules! unchecked {
    ($($element:ty: $word:ident => $load:expr, $value:ident => $store:expr;)*) => {$(
        impl Load for $element {
            #[inline]
            fn load($word: Word, _: &str) -> Result<Self> {
                Ok($load)
            }
        }

        impl Store for $element {
            #[inline]
            fn store(self) -> Result<Word> {
                let $value = self;
                Ok($store)
            }
        }
    )*};
}

unchecked! {
    i32: word => word as i32, value => value as Word;
    i64: word => word as i64, value => value as Word;
    isize: word => word, value => value;
    bool: word => word != 0, value => Word::from(value);
    Opaque: word => Opaque(word as usize), value => value.0 as Word;
    Index: word => usize::try_from(word).ok(), value => value.map_or(abi::MPI_UNDEFINED as Word, |index| index as Word);
}

impl Load for usize {
    #[inline]
    fn load(word: Word, name: &str) -> Result<Self> {
        #[cold]
        #[inline(never)]
        fn negative(word: Word, name: &str) -> Error {
            let class = if name.contains("count") { Class::Count } else { Class::Arg };
            Error::new(class, format_args!("{name} is {word}, but must not be negative"))
        }
        usize::try_from(word).map_err(|_| negative(word, name))
    }
}

impl Store for usize {
    #[inline]
    fn store(self) -> Result<Word> {
        Word::try_from(self).map_err(|_| error!(ValueTooLarge, "the result, {self}, does not fit an MPI_Count"))
    }
}
