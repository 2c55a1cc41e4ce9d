//! The loops of the predefined operators over packed values, and the table of which operator applies to which type.
//!
//! One loop is compiled for each width of vector, and the widest that the processor has is chosen at run time.

use std::cmp::Ordering;
use std::mem::MaybeUninit;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::compiler_fence;

use super::Builtin;
use super::number::{Arithmetic, B16, Complex, F16, F80, F128, Located, Ordered, Truth};
use crate::datatype::{Buffer, Float, Kind, Predefined};

/// Sets `bytes` bytes at `out` to `a op b`, value by value. Nothing needs to be aligned, and `out` may be `a` or `b`.
type Loop = unsafe fn(a: *const u8, b: *const u8, out: *mut u8, bytes: usize);

/// The loop of one operator for one type, on this processor.
#[derive(Clone, Copy)]
pub struct Kernel(Loop);

impl Kernel {
    /// It uses no wider vectors than `vectors`, nor than the processor has.
    pub(super) fn new(op: Builtin, element: Predefined, vectors: Vectors) -> Option<Kernel> {
        select(op, element, vectors.min(Vectors::widest())).map(Kernel)
    }

    /// `out = a op b`, for buffers of one length whose elements have `unit` bytes. `out` may be `a` or `b`.
    #[inline(always)]
    pub(super) fn combine(self, unit: usize, [a, b, out]: [&Buffer; 3]) {
        assert!(a.len() == out.len() && b.len() == out.len(), "operands are equally long");
        match (a.contiguous(), b.contiguous(), out.contiguous()) {
            // SAFETY: each buffer holds `out.len()` bytes.
            (Some(a), Some(b), Some(to)) => unsafe { self.0(a, b, to, out.len()) },
            _ => in_stages(self.0, unit, [a, b, out]),
        }
    }
}

/// The bytes of a scattered buffer that are packed, reduced and unpacked at a time.
const STAGE: usize = 4096;

fn in_stages(kernel: Loop, unit: usize, [a, b, out]: [&Buffer; 3]) {
    let mut stages = [MaybeUninit::<[u8; STAGE]>::uninit(); 2];
    let [left, right] = stages.each_mut().map(|stage| stage.as_mut_ptr().cast::<u8>());
    let step = STAGE - STAGE % unit;
    for offset in (0..out.len()).step_by(step) {
        let len = step.min(out.len() - offset);
        // SAFETY: each buffer holds `offset + len` bytes, and each stage `len`. The kernel suits this processor.
        unsafe {
            let packed = |buffer: &Buffer, stage| match buffer.contiguous() {
                Some(address) => address.add(offset),
                None => {
                    buffer.pack(offset, stage, len);
                    stage
                }
            };
            let to = out.contiguous().map_or(right, |address| address.add(offset));
            kernel(packed(a, left), packed(b, right), to, len);
            if to == right {
                out.unpack(offset, right, len);
            }
        }
    }
}

trait Operator<T> {
    fn of(a: T, b: T) -> T;
}

macro_rules! operators {
    ($($name:ident<$($parameter:ident: $bound:path),*> $value:ty = |$a:ident, $b:ident| $result:expr;)*) => {$(
        struct $name;

        impl<$($parameter: $bound),*> Operator<$value> for $name {
            #[inline(always)]
            fn of($a: $value, $b: $value) -> $value { $result }
        }
    )*};
}

operators! {
    Max<T: Ordered> T = |a, b| a.greatest(b);
    Min<T: Ordered> T = |a, b| a.least(b);
    Sum<T: Arithmetic> T = |a, b| a.sum(b);
    Prod<T: Arithmetic> T = |a, b| a.product(b);
    Land<T: Truth> T = |a, b| (a.holds() & b.holds()).into();
    Lor<T: Truth> T = |a, b| (a.holds() | b.holds()).into();
    Lxor<T: Truth> T = |a, b| (a.holds() ^ b.holds()).into();
    Band<> u8 = |a, b| a & b;
    Bor<> u8 = |a, b| a | b;
    Bxor<> u8 = |a, b| a ^ b;
    Maxloc<V: Ordered, I: Ordered> Located<V, I> = |a, b| a.select(b, Ordering::Greater);
    Minloc<V: Ordered, I: Ordered> Located<V, I> = |a, b| a.select(b, Ordering::Less);
}

/// The bytes that are read whole before any is written. That lets the compiler use vectors although `out` may alias.
const BLOCK: usize = 128;

unsafe fn scalar<T, O: Operator<T>>(a: *const u8, b: *const u8, out: *mut u8, bytes: usize) {
    // SAFETY: the promise of a `Loop`'s caller.
    unsafe { values::<T, O>(a, b, out, bytes) }
}

#[inline(always)]
unsafe fn values<T, O: Operator<T>>(a: *const u8, b: *const u8, out: *mut u8, bytes: usize) {
    let (a, b, out) = (a.cast::<T>(), b.cast::<T>(), out.cast::<T>());
    for i in 0..bytes / size_of::<T>() {
        // SAFETY: the caller vouches for `bytes` bytes at each address, and any bits are a value.
        unsafe { out.add(i).write_unaligned(O::of(a.add(i).read_unaligned(), b.add(i).read_unaligned())) }
    }
}

#[inline(always)]
unsafe fn blocks<T, O: Operator<T>>(a: *const u8, b: *const u8, out: *mut u8, bytes: usize) {
    const { assert!(BLOCK.is_multiple_of(size_of::<T>())) };
    let mut done = 0;
    // SAFETY: the caller vouches for `bytes` bytes at each address, and `block` is ours.
    unsafe {
        while bytes - done >= BLOCK {
            let mut block = MaybeUninit::<[u8; BLOCK]>::uninit();
            values::<T, O>(a.add(done), b.add(done), block.as_mut_ptr().cast(), BLOCK);
            out.add(done).cast::<MaybeUninit<[u8; BLOCK]>>().write(block);
            done += BLOCK;
            // Without this, the compiler also vectorizes across blocks, with gathers that are several times slower.
            compiler_fence(SeqCst);
        }
        values::<T, O>(a.add(done), b.add(done), out.add(done), bytes % BLOCK);
    }
}

#[cfg(target_arch = "x86_64")]
#[target_feature(enable = "avx2")]
unsafe fn avx2<T, O: Operator<T>>(a: *const u8, b: *const u8, out: *mut u8, bytes: usize) {
    // SAFETY: the promise of a `Loop`'s caller.
    unsafe { blocks::<T, O>(a, b, out, bytes) }
}

#[cfg(target_arch = "x86_64")]
#[target_feature(enable = "avx512bw,avx512dq,avx512vl")]
unsafe fn avx512<T, O: Operator<T>>(a: *const u8, b: *const u8, out: *mut u8, bytes: usize) {
    // SAFETY: the promise of a `Loop`'s caller.
    unsafe { blocks::<T, O>(a, b, out, bytes) }
}

/// The vector instructions that a kernel may use.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Vectors {
    /// Those that every processor of the architecture has.
    Baseline,
    #[cfg(target_arch = "x86_64")]
    Avx2,
    #[cfg(target_arch = "x86_64")]
    Avx512,
}

impl Vectors {
    #[inline]
    pub fn widest() -> Vectors {
        #[cfg(target_arch = "x86_64")]
        if is_x86_feature_detected!("avx2") {
            let wide = is_x86_feature_detected!("avx512bw") && is_x86_feature_detected!("avx512dq");
            return if wide && is_x86_feature_detected!("avx512vl") { Vectors::Avx512 } else { Vectors::Avx2 };
        }
        Vectors::Baseline
    }

    fn kernel<T, O: Operator<T>>(self) -> Loop {
        match self {
            Vectors::Baseline => blocks::<T, O>,
            #[cfg(target_arch = "x86_64")]
            Vectors::Avx2 => avx2::<T, O>,
            #[cfg(target_arch = "x86_64")]
            Vectors::Avx512 => avx512::<T, O>,
        }
    }
}

unsafe fn first(a: *const u8, _: *const u8, out: *mut u8, bytes: usize) {
    // SAFETY: the promise of a `Loop`'s caller.
    unsafe { crate::sys::copy::copy(a, out, bytes) }
}

unsafe fn second(a: *const u8, b: *const u8, out: *mut u8, bytes: usize) {
    if b != out {
        // SAFETY: the promise of a `Loop`'s caller.
        unsafe { first(b, a, out, bytes) }
    }
}

/// The kernel of an operator for a type, if it applies. Like other libraries, and beyond the standard, this counts
/// characters as integers and allows the logical operators on every integer. The processor must have `vectors`.
fn select(op: Builtin, element: Predefined, vectors: Vectors) -> Option<Loop> {
    macro_rules! integer {
        ($operator:ty, $size:expr, $($integer:ty)*; $widest:ty) => {
            match $size {
                $(size if size == size_of::<$integer>() => vectors.kernel::<$integer, $operator>(),)*
                _ => scalar::<$widest, $operator>,
            }
        };
        ($operator:ty, $size:expr) => { integer!($operator, $size, u8 u16 u32 u64; u128) };
    }
    macro_rules! float {
        ($operator:ty, $float:expr, $($wrapper:ident)?) => {
            match $float {
                Float::Single => vectors.kernel::<float!($($wrapper)? f32), $operator>(),
                Float::Double => vectors.kernel::<float!($($wrapper)? f64), $operator>(),
                Float::Half => scalar::<float!($($wrapper)? F16), $operator>,
                Float::Brain => scalar::<float!($($wrapper)? B16), $operator>,
                Float::Extended => scalar::<float!($($wrapper)? F80), $operator>,
                Float::Quad => scalar::<float!($($wrapper)? F128), $operator>,
            }
        };
        ($wrapper:ident $real:ident) => { $wrapper<$real> };
        ($real:ident) => { $real };
    }
    macro_rules! ordering {
        ($operator:ty, $kind:expr) => {
            match $kind {
                Kind::Signed(size) => integer!($operator, size, i8 i16 i32 i64; i128),
                Kind::Unsigned(size) => integer!($operator, size),
                Kind::Real(float) => float!($operator, float,),
                _ => return None,
            }
        };
    }
    macro_rules! arithmetic {
        ($operator:ty, $kind:expr) => {
            match $kind {
                Kind::Signed(size) | Kind::Unsigned(size) => integer!($operator, size),
                Kind::Real(float) => float!($operator, float,),
                Kind::Complex(float) => float!($operator, float, Complex),
                _ => return None,
            }
        };
    }
    // The standard has only the bitwise operators for bytes, but programs apply the others too.
    let kind = if element == Predefined::Byte { Kind::Unsigned(1) } else { element.kind() };
    let has_bits = matches!(kind, Kind::Signed(_) | Kind::Unsigned(_) | Kind::Byte);
    let has_truth = matches!(kind, Kind::Signed(_) | Kind::Unsigned(_) | Kind::Logical(_));
    Some(match (op, kind) {
        (Builtin::Max, _) => ordering!(Max, kind),
        (Builtin::Min, _) => ordering!(Min, kind),
        (Builtin::Sum, _) => arithmetic!(Sum, kind),
        (Builtin::Prod, _) => arithmetic!(Prod, kind),
        (Builtin::Land, _) if has_truth => integer!(Land, element.size()),
        (Builtin::Lor, _) if has_truth => integer!(Lor, element.size()),
        (Builtin::Lxor, _) if has_truth => integer!(Lxor, element.size()),
        (Builtin::Band, _) if has_bits => vectors.kernel::<u8, Band>(),
        (Builtin::Bor, _) if has_bits => vectors.kernel::<u8, Bor>(),
        (Builtin::Bxor, _) if has_bits => vectors.kernel::<u8, Bxor>(),
        (Builtin::Maxloc | Builtin::Minloc, Kind::Pair(value, index)) => match (value.kind(), index.kind()) {
            (Kind::Signed(2), _) => locate::<i16, i32>(op),
            (Kind::Signed(4), _) => locate::<i32, i32>(op),
            (Kind::Signed(8), _) => locate::<i64, i32>(op),
            (Kind::Real(Float::Single), Kind::Real(_)) => locate::<f32, f32>(op),
            (Kind::Real(Float::Double), Kind::Real(_)) => locate::<f64, f64>(op),
            (Kind::Real(Float::Single), _) => locate::<f32, i32>(op),
            (Kind::Real(Float::Double), _) => locate::<f64, i32>(op),
            (Kind::Real(Float::Extended), _) => locate::<F80, i32>(op),
            (Kind::Real(Float::Quad), _) => locate::<F128, i32>(op),
            _ => return None,
        },
        (Builtin::Replace, _) => first,
        (Builtin::NoOp, _) => second,
        _ => return None,
    })
}

fn locate<V: Ordered, I: Ordered>(op: Builtin) -> Loop {
    if op == Builtin::Maxloc { scalar::<Located<V, I>, Maxloc> } else { scalar::<Located<V, I>, Minloc> }
}
