//! Pointers to the program's elements and arrays of them. Each remembers whether C's elements are ints or wider.

use std::marker::PhantomData;
use std::ops::Deref;

use super::{FromC, Load, Store, null_pointer};
use crate::abi::{self, Word};
use crate::base::error::Result;
use crate::error;

struct ElementPointer {
    address: *mut u8,
    wide: bool,
    name: &'static str,
}

impl ElementPointer {
    #[inline]
    fn new<C>(address: *const C, name: &'static str) -> Self {
        // `void *` results hold a pointer.
        let wide = !size_of::<C>().is_multiple_of(4) || size_of::<C>() == size_of::<Word>();
        ElementPointer { address: address.cast_mut().cast(), wide, name }
    }

    #[inline]
    fn present(&self) -> Result<()> {
        if self.address.is_null() { Err(null_pointer(self.name)) } else { Ok(()) }
    }

    /// The pointer is not null.
    #[inline]
    fn read(&self, index: usize) -> Word {
        // SAFETY: the caller of `from_c` vouched for as many elements as the standard has the call use.
        unsafe {
            match self.wide {
                true => self.address.cast::<Word>().add(index).read_unaligned(),
                false => self.address.cast::<i32>().add(index).read_unaligned() as Word,
            }
        }
    }

    #[inline]
    fn fits(&self, word: Word) -> bool {
        self.wide || i32::try_from(word).is_ok()
    }

    /// The pointer is not null.
    #[inline]
    fn write(&self, index: usize, word: Word) -> Result<()> {
        if !self.fits(word) {
            let name = self.name;
            return Err(error!(ValueTooLarge, "{name} would be {word}, which does not fit an int"));
        }
        // SAFETY: as for `read`.
        unsafe {
            match self.wide {
                true => self.address.cast::<Word>().add(index).write_unaligned(word),
                false => self.address.cast::<i32>().add(index).write_unaligned(word as i32),
            }
        }
        Ok(())
    }
}

/// Where a result goes.
pub struct Out<T>(ElementPointer, PhantomData<T>);

/// An argument that the call reads and may change.
pub type InOut<T> = Out<T>;

impl<C, T> FromC<*mut C> for Out<T> {
    #[inline]
    unsafe fn from_c(raw: *mut C, name: &'static str) -> Result<Self> {
        let pointer = ElementPointer::new(raw, name);
        pointer.present()?;
        Ok(Out(pointer, PhantomData))
    }
}

impl<C, T> FromC<*mut C> for Option<Out<T>> {
    #[inline]
    unsafe fn from_c(raw: *mut C, name: &'static str) -> Result<Self> {
        Ok((!raw.is_null()).then(|| Out(ElementPointer::new(raw, name), PhantomData)))
    }
}

impl<T> Out<T> {
    #[inline]
    pub fn get(&self) -> Result<T>
    where
        T: Load,
    {
        T::load(self.0.read(0), self.0.name)
    }

    /// Fails with `MPI_ERR_VALUE_TOO_LARGE` if C's type is too narrow.
    #[inline]
    pub fn set(&self, value: T) -> Result<()>
    where
        T: Store,
    {
        self.0.write(0, value.store()?)
    }

    /// Stores `MPI_UNDEFINED` if there is no value, or if C's type is too narrow.
    #[inline]
    pub fn set_or_undefined(&self, value: Option<T>) -> Result<()>
    where
        T: Store,
    {
        let word = value.and_then(|value| value.store().ok()).filter(|&word| self.0.fits(word));
        self.0.write(0, word.unwrap_or(abi::MPI_UNDEFINED as Word))
    }

    pub fn name(&self) -> &'static str {
        self.0.name
    }

    /// # Safety
    /// The program keeps the place until the result has been written, by any thread.
    pub unsafe fn for_later(self) -> LaterOut<T> {
        LaterOut(self)
    }

    /// The same place, for another element of the same C type.
    #[inline]
    pub fn cast<U>(&self) -> Out<U> {
        Out(ElementPointer { ..self.0 }, PhantomData)
    }
}

/// Where the result of a nonblocking call goes.
pub struct LaterOut<T>(Out<T>);

// SAFETY: its maker has promised that any thread may write the place.
unsafe impl<T> Send for LaterOut<T> {}

impl<T> LaterOut<T> {
    pub fn take(self) -> Out<T> {
        self.0
    }
}

/// An array that the call reads. Its length follows from the other arguments.
pub struct Array<T>(ElementPointer, PhantomData<T>);

impl<C, T> FromC<*const C> for Array<T> {
    #[inline]
    unsafe fn from_c(raw: *const C, name: &'static str) -> Result<Self> {
        Ok(Array(ElementPointer::new(raw, name), PhantomData))
    }
}

impl<T> Array<T> {
    pub fn name(&self) -> &'static str {
        self.0.name
    }

    #[inline(always)]
    pub fn get(&self, index: usize) -> Result<T>
    where
        T: Load,
    {
        #[cold]
        #[inline(never)]
        fn with_index<T: Load>(word: Word, name: &str, index: usize) -> Result<T> {
            T::load(word, &format!("{name}[{index}]"))
        }
        self.0.present()?;
        let (word, name) = (self.0.read(index), self.0.name);
        T::load(word, name).or_else(|_| with_index(word, name, index))
    }

    /// The first `len` elements.
    pub fn read(&self, len: usize) -> Result<Vec<T>>
    where
        T: Load,
    {
        let mut elements = Vec::new();
        elements
            .try_reserve_exact(len)
            .map_err(|_| error!(NoMem, "no memory for {len} elements of {}", self.name()))?;
        for index in 0..len {
            elements.push(self.get(index)?);
        }
        Ok(elements)
    }

    /// The first `len` elements, in place.
    #[inline]
    pub fn slice(&self, len: usize) -> Result<&[T]>
    where
        T: Plain,
    {
        // SAFETY: see `place`.
        Ok(unsafe { &*self.place(len)? })
    }

    /// Valid, since `T` is laid out as C's element and the caller of `from_c` vouched for `len` of them.
    #[inline]
    fn place(&self, len: usize) -> Result<*mut [T]> {
        let first =
            if len == 0 { std::ptr::dangling_mut() } else { self.0.present().map(|()| self.0.address.cast())? };
        Ok(std::ptr::slice_from_raw_parts_mut(first, len))
    }
}

/// An element that is laid out as in C, in both forms of a function, and has no invalid values.
///
/// # Safety
/// That must be so.
pub unsafe trait Plain: Copy {}
// SAFETY: it is C's int.
unsafe impl Plain for i32 {}
// SAFETY: it is a C struct of integers.
unsafe impl Plain for abi::MPI_Status {}

/// An array that the call writes, and may read.
pub struct ArrayOut<T>(Array<T>);

/// Triples of a first rank, a last rank and a stride.
pub type Ranges = ArrayOut<i32>;

impl<C, T> FromC<*mut C> for ArrayOut<T> {
    #[inline]
    unsafe fn from_c(raw: *mut C, name: &'static str) -> Result<Self> {
        Ok(ArrayOut(Array(ElementPointer::new(raw, name), PhantomData)))
    }
}

impl<T> Deref for ArrayOut<T> {
    type Target = Array<T>;

    #[inline]
    fn deref(&self) -> &Array<T> {
        &self.0
    }
}

impl<T: Store> ArrayOut<T> {
    pub fn is_null(&self) -> bool {
        self.0.0.address.is_null()
    }

    #[inline]
    pub fn set(&self, index: usize, value: T) -> Result<()> {
        self.0.0.present()?;
        self.0.0.write(index, value.store()?)
    }

    /// Fills the array from its start.
    pub fn write(&self, values: impl IntoIterator<Item = T>) -> Result<()> {
        values.into_iter().enumerate().try_for_each(|(index, value)| self.set(index, value))
    }
}

impl<T: Plain> ArrayOut<T> {
    /// The first `len` elements, in place.
    #[inline]
    pub fn slice_mut(&mut self, len: usize) -> Result<&mut [T]> {
        // SAFETY: see `place`; the program gave this array for writing.
        Ok(unsafe { &mut *self.0.place(len)? })
    }
}

/// The weights of a graph's edges; `None` for `MPI_UNWEIGHTED`. `MPI_WEIGHTS_EMPTY` is a null array.
pub type Weights = Option<Array<i32>>;
pub type WeightsOut = Option<ArrayOut<i32>>;

impl FromC<*const i32> for Weights {
    unsafe fn from_c(raw: *const i32, name: &'static str) -> Result<Self> {
        let array = if raw as isize == abi::WEIGHTS_EMPTY { std::ptr::null() } else { raw };
        Ok((raw as isize != abi::UNWEIGHTED).then(|| Array(ElementPointer::new(array, name), PhantomData)))
    }
}

impl FromC<*mut i32> for WeightsOut {
    unsafe fn from_c(raw: *mut i32, name: &'static str) -> Result<Self> {
        // SAFETY: the caller's promise.
        Ok(unsafe { Weights::from_c(raw.cast_const(), name) }?.map(ArrayOut))
    }
}
