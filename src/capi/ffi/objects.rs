//! The engine's types that handles name.

use std::sync::Arc;

use crate::abi::{Kind, Object};
use crate::datatype::{Datatype, Predefined};
use crate::object::Meta;
use crate::op::{Builtin, Op};

// SAFETY: no other type is of this kind.
unsafe impl Object for Datatype {
    const KIND: Kind = Kind::Datatype;

    fn predefined() -> Vec<(&'static str, Arc<Self>)> {
        Predefined::ALL.iter().map(|named| (named.name(), named.datatype().clone())).collect()
    }

    fn meta(&self) -> Option<&Meta> {
        Some(&self.meta)
    }
}

// SAFETY: no other type is of this kind.
unsafe impl Object for Op {
    const KIND: Kind = Kind::Op;

    fn predefined() -> Vec<(&'static str, Arc<Self>)> {
        Builtin::ALL.iter().map(|builtin| (builtin.name(), builtin.op().clone())).collect()
    }
}
