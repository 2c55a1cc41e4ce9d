//! Buffers within a Fortran array whose elements are not adjacent.
//!
//! The standard has a call behave as if the elements had been copied together. Nothing is copied here: the bytes that
//! the call would use in that copy are traced back to the array, so the buffer suits every kind of operation.

use crate::abi::section::Section;
use crate::base::error::Result;
use crate::datatype::{Buffer, Datatype, Layout};
use crate::error;

/// `count` elements that start `offset` bytes into the imagined copy. `name` is the parameter's.
///
/// # Safety
/// The array outlives the use of the buffer.
pub unsafe fn buffer(
    section: &Section,
    name: &str,
    offset: isize,
    count: usize,
    datatype: &Datatype,
) -> Result<Buffer> {
    datatype.check_committed()?;
    let too_large = || error!(Buffer, "{name} is an array section that reaches beyond the address space");
    let wanted = datatype.layout_of(count)?.shift(offset).ok_or_else(too_large)?;
    let element = Layout::run(element_size(section, datatype, wanted.span().end));
    let array = section.axes.iter().try_fold(element, |inner, axis| inner.repeat(axis.len, axis.step));
    let array = array.ok_or_else(too_large)?;
    let (span, size) = (wanted.span(), array.size());
    if span.start < 0 || span.end as usize > size {
        return Err(error!(
            Buffer,
            "{name} is an array section of {size} bytes, but {count} elements of {datatype} need bytes {} to {} of it",
            span.start,
            span.end - 1
        ));
    }
    if wanted.is_run() {
        // SAFETY: the caller's promise.
        return Ok(unsafe { Buffer::with_layout(section.first, array) }.slice(span.start as usize, wanted.size()));
    }
    let runs = wanted.runs(0..wanted.size()).flat_map(|(at, len)| array.runs(at as usize..at as usize + len));
    let traced = Layout::concatenate(runs.filter_map(|(at, len)| Layout::run(len).shift(at))).ok_or_else(too_large)?;
    // SAFETY: these bytes are some of the array's.
    Ok(unsafe { Buffer::with_layout(section.first, traced) })
}

/// The array is taken to be polymorphic if the call describes its extended elements: by the datatype's extent, or by
/// ending at byte `end`, where only an array of them ends.
fn element_size(section: &Section, datatype: &Datatype, end: isize) -> usize {
    let elements: usize = section.axes.iter().map(|axis| axis.len).product();
    let extended = section.extended_size;
    if datatype.extent() == extended as isize || end as usize == elements * extended {
        extended
    } else {
        section.element_size
    }
}
