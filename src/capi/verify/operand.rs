//! The data that a call reads or writes.

use std::ops::Range;

use super::call::Call;
use super::signature::Signature;
use crate::capi::prelude::*;
use crate::datatype::{Buffer, Datatype};
use crate::sys::memory;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Access {
    Read,
    Write,
}

#[derive(Clone)]
pub struct Operand {
    /// The parameter's.
    pub name: &'static str,
    pub access: Access,
    pub buffer: Buffer,
    pub datatype: Arc<Datatype>,
}

impl Operand {
    /// That of the parameters with these names: an address, a count and a datatype.
    pub fn of(call: &Call, [address, count, datatype]: [&str; 3], access: Access) -> Option<Operand> {
        let count = call.count(count)?;
        let unused = || (count == 0).then(|| crate::datatype::Predefined::Byte.datatype().clone());
        Operand::at(call.address(address)?, 0, count, call.object(datatype).or_else(unused)?, access)
    }

    /// `count` elements that start `offset` bytes from `address`.
    pub fn at(
        address: Address,
        offset: isize,
        count: usize,
        datatype: Arc<Datatype>,
        access: Access,
    ) -> Option<Operand> {
        let buffer = address.buffer_at(offset, count, &datatype).ok()?;
        Some(Operand { name: address.name(), access, buffer, datatype })
    }

    pub fn signature(&self) -> Signature {
        Signature::of(&self.datatype, self.buffer.len())
    }
}

/// The addresses of a buffer's bytes.
pub fn runs(buffer: &Buffer) -> impl Iterator<Item = Range<usize>> {
    buffer.runs().map(|(start, len)| start.addr()..start.addr().saturating_add(len))
}

pub fn hull(a: Range<usize>, b: Range<usize>) -> Range<usize> {
    a.start.min(b.start)..a.end.max(b.end)
}

pub fn span(buffer: &Buffer) -> Option<Range<usize>> {
    runs(buffer).reduce(hull)
}

/// Whether the checker can read it. Most buffers lie in one mapping, which takes one system call to find out.
pub fn is_mapped(buffer: &Buffer) -> bool {
    span(buffer).is_none_or(memory::is_mapped) || runs(buffer).all(memory::is_mapped)
}
