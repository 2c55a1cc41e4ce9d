//! Reduction operators.
//!
//! An [`Op`] bound to a datatype is a [`Reduction`], which combines buffers of any layout: the program's own, or packed
//! copies of them. The bits of a result never depend on the layout, the position, the count or the processor's vectors.

#[expect(unsafe_code, reason = "the kernels of reductions")]
mod kernel;
mod number;
#[cfg(test)]
#[expect(unsafe_code, reason = "plays a program's operator")]
mod tests;

use std::array::from_fn;
use std::sync::{Arc, LazyLock};

pub use kernel::Kernel;
use kernel::Vectors;

use crate::base::error::Result;
use crate::datatype::{Buffer, Datatype, Predefined};
use crate::error;

macro_rules! builtins {
    ($($variant:ident $name:literal,)*) => {
        /// A predefined operator.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        #[repr(u8)]
        pub enum Builtin { $($variant,)* }

        impl Builtin {
            /// In the order of their discriminants.
            pub const ALL: &[Builtin] = &[$(Builtin::$variant,)*];

            pub const fn name(self) -> &'static str {
                match self { $(Builtin::$variant => $name,)* }
            }
        }
    };
}

builtins! {
    Max "MPI_MAX", Min "MPI_MIN", Sum "MPI_SUM", Prod "MPI_PROD",
    Land "MPI_LAND", Band "MPI_BAND", Lor "MPI_LOR", Bor "MPI_BOR", Lxor "MPI_LXOR", Bxor "MPI_BXOR",
    Minloc "MPI_MINLOC", Maxloc "MPI_MAXLOC", Replace "MPI_REPLACE", NoOp "MPI_NO_OP",
}

impl Builtin {
    /// The one object that stands for it.
    #[inline]
    pub fn op(self) -> &'static Arc<Op> {
        static ALL: LazyLock<[Arc<Op>; Builtin::ALL.len()]> =
            LazyLock::new(|| from_fn(|index| Arc::new(Op::Builtin(Builtin::ALL[index]))));
        &ALL[self as usize]
    }

    /// `None` if it is not defined for `element`.
    #[inline(always)]
    pub fn kernel(self, element: Predefined) -> Option<Kernel> {
        static ALL: LazyLock<[[Option<Kernel>; Predefined::ALL.len()]; Builtin::ALL.len()]> = LazyLock::new(|| {
            from_fn(|op| from_fn(|element| Kernel::new(Builtin::ALL[op], Predefined::ALL[element], Vectors::widest())))
        });
        ALL[self as usize][element as usize]
    }

    #[inline(always)]
    pub fn is_only_for_accumulates(self) -> bool {
        matches!(self, Builtin::Replace | Builtin::NoOp)
    }

    /// Binds it to a predefined type. `MPI_REPLACE` and `MPI_NO_OP` are allowed here, for accumulates.
    #[inline]
    pub fn on(self, element: Predefined) -> Result<Reduction> {
        self.try_on(element)
            .ok_or_else(|| error!(Op, "op is {}, which is not defined for {}", self.name(), element.name()))
    }

    #[inline(always)]
    pub fn try_on(self, element: Predefined) -> Option<Reduction> {
        Some(Reduction { unit: element.size().max(1), method: Method::Kernel(self.kernel(element)?) })
    }
}

type Function = dyn Fn(*mut u8, *mut u8, usize, &Arc<Datatype>) -> Result<()> + Send + Sync;

/// A function that trusts its pointers, so only this module may call it.
#[derive(Clone)]
pub struct UserFunction(Arc<Function>);

pub enum Op {
    Builtin(Builtin),
    User { function: UserFunction, commutative: bool },
}

impl Op {
    /// `function(input, inout, count, datatype)` sets `inout[i]` to `input[i] op inout[i]`. It is called only with two
    /// valid arrays of `count` elements, laid out as the datatype says.
    pub fn user(
        function: impl Fn(*mut u8, *mut u8, usize, &Arc<Datatype>) -> Result<()> + Send + Sync + 'static,
        commutative: bool,
    ) -> Op {
        Op::User { function: UserFunction(Arc::new(function)), commutative }
    }

    #[inline]
    pub fn as_builtin(&self) -> Option<Builtin> {
        match *self {
            Op::Builtin(builtin) => Some(builtin),
            Op::User { .. } => None,
        }
    }

    pub fn is_commutative(&self) -> bool {
        match *self {
            Op::Builtin(builtin) => !builtin.is_only_for_accumulates(),
            Op::User { commutative, .. } => commutative,
        }
    }

    /// Binds it to the datatype of a reduction. A predefined operator takes any type that is made of one predefined
    /// type for which it is defined.
    #[inline]
    pub fn on(&self, datatype: &Arc<Datatype>) -> Result<Reduction> {
        match *self {
            Op::Builtin(op) if op.is_only_for_accumulates() => {
                Err(error!(Op, "op is {}, which is only for one-sided accumulates", op.name()))
            }
            Op::Builtin(op) => match datatype.basic() {
                Some(element) => op.on(element),
                None => Err(error!(Op, "op is {}, but the datatype mixes several predefined types", op.name())),
            },
            Op::User { ref function, commutative } => {
                let user = User { function: function.clone(), datatype: datatype.clone(), commutative };
                Ok(Reduction { unit: datatype.size().max(1), method: Method::User(user) })
            }
        }
    }
}

/// An operator and the type of its operands.
#[derive(Clone)]
pub struct Reduction {
    unit: usize,
    method: Method,
}

#[derive(Clone)]
enum Method {
    Kernel(Kernel),
    User(User),
}

#[derive(Clone)]
struct User {
    function: UserFunction,
    datatype: Arc<Datatype>,
    commutative: bool,
}

impl Reduction {
    /// Operands may be cut at any multiple of this many packed bytes. It is never zero.
    #[inline]
    pub fn unit(&self) -> usize {
        self.unit
    }

    #[inline(always)]
    pub fn is_commutative(&self) -> bool {
        !matches!(self.method, Method::User(User { commutative: false, .. }))
    }

    /// `inout = input op inout`. Fails only for lack of memory, and only with a user's operator.
    #[inline]
    pub fn apply(&self, input: &Buffer, inout: &Buffer) -> Result<()> {
        self.combine(input, inout, inout)
    }

    /// `out = a op b`, for buffers of one length. `out` may be `a` or `b`.
    #[inline(always)]
    pub fn combine(&self, a: &Buffer, b: &Buffer, out: &Buffer) -> Result<()> {
        match &self.method {
            Method::Kernel(kernel) => kernel.combine(self.unit, [a, b, out]),
            Method::User(user) => return user.combine(a, b, out),
        }
        Ok(())
    }
}

impl User {
    fn combine(&self, a: &Buffer, b: &Buffer, out: &Buffer) -> Result<()> {
        assert!(a.len() == out.len() && b.len() == out.len(), "operands are equally long");
        if out.is_empty() {
            return Ok(());
        }
        let count = out.len() / self.datatype.size();
        let place = |buffer: &Buffer| buffer.as_array_of(&self.datatype);
        let copy_of = |buffer: &Buffer| {
            let (copy, origin) = Buffer::scratch_for(count, &self.datatype)?;
            copy.copy_from(buffer);
            Result::Ok((copy, origin))
        };
        let (_input, input) = match place(a) {
            Some(origin) => (Buffer::empty(), origin),
            None => copy_of(a)?,
        };
        match place(out) {
            Some(inout) if inout != input => {
                if place(b) != Some(inout) {
                    out.copy_from(b);
                }
                (self.function.0)(input, inout, count, &self.datatype)?;
            }
            _ => {
                let (result, inout) = copy_of(b)?;
                (self.function.0)(input, inout, count, &self.datatype)?;
                out.copy_from(&result);
            }
        }
        Ok(())
    }
}
