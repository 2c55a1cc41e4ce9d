//! A view: which bytes of a file a process sees, in what unit it counts them, and in which representation.

use std::sync::Arc;

use super::datarep::Datarep;
use crate::base::error::{Error, Result};
use crate::datatype::{Course, Datatype, Layout, Predefined};
use crate::error;

pub struct View {
    pub displacement: usize,
    pub etype: Arc<Datatype>,
    pub filetype: Arc<Datatype>,
    pub datarep: Datarep,
    /// The bytes of an etype in the file. Not zero.
    unit: usize,
    tile: Layout,
    extent: isize,
}

impl View {
    /// A file as a sequence of bytes.
    pub fn whole() -> View {
        let (etype, filetype) = (Predefined::Byte.datatype().clone(), Predefined::Byte.datatype().clone());
        View { displacement: 0, etype, filetype, datarep: Datarep::Native, unit: 1, tile: Layout::run(1), extent: 1 }
    }

    pub fn new(
        displacement: usize,
        etype: &Arc<Datatype>,
        filetype: &Arc<Datatype>,
        datarep: Datarep,
        writable: bool,
    ) -> Result<View> {
        let checked = |name: &str, datatype: &Datatype| {
            datatype.check_committed()?;
            let (layout, extent) = datarep.geometry(datatype)?;
            match layout.course() {
                _ if layout.span().start < 0 => Err(error!(Io, "{name} has a negative displacement, but must not")),
                Course::Unordered => Err(error!(Io, "the displacements of {name} decrease, but must not")),
                Course::Overlapping if writable => Err(error!(Io, "{name} overlaps itself, but the file is writable")),
                _ => Ok((layout, extent)),
            }
        };
        let (unit, (tile, extent)) = (checked("etype", etype)?.0.size().max(1), checked("filetype", filetype)?);
        if !tile.size().is_multiple_of(unit) {
            return Err(error!(Type, "filetype holds {} bytes, but must hold whole etypes of {unit}", tile.size()));
        }
        Ok(View { displacement, etype: etype.clone(), filetype: filetype.clone(), datarep, unit, tile, extent })
    }

    /// How many etypes `len` bytes of the file are.
    pub fn etypes_in(&self, len: usize) -> Result<usize> {
        match len.is_multiple_of(self.unit) {
            true => Ok(len / self.unit),
            false => Err(error!(Type, "the data takes {len} bytes, but must be whole etypes of {}", self.unit)),
        }
    }

    /// Where in the file the `len` bytes from etype `offset` on are. Empty if the view is.
    pub fn region(&self, offset: usize, len: usize) -> Result<Layout> {
        if len == 0 || self.tile.size() == 0 {
            return Ok(Layout::default());
        }
        let locate = || {
            let start = offset.checked_mul(self.unit)?;
            let (passed, skip) = (isize::try_from(start / self.tile.size()).ok()?, start % self.tile.size());
            let tiles = self.tile.repeat((skip + len).div_ceil(self.tile.size()), self.extent)?;
            let origin = passed.checked_mul(self.extent)?.checked_add_unsigned(self.displacement)?;
            tiles.clip(skip..skip + len).shift(origin).filter(|region| region.span().start >= 0)
        };
        locate().ok_or_else(|| out_of_range(offset))
    }

    pub fn byte_offset(&self, offset: usize) -> Result<usize> {
        let region = self.region(offset, 1)?;
        Ok(if region.size() == 0 { self.displacement } else { region.span().start as usize })
    }

    /// The offset of the first etype that starts at or after the end of a file of `size` bytes.
    pub fn end(&self, size: usize) -> Result<usize> {
        let seen = size.saturating_sub(self.displacement);
        let tiles = if self.extent > 0 { seen.div_ceil(self.extent as usize) } else { 1 };
        let all = self.tile.repeat(tiles, self.extent).ok_or_else(|| out_of_range(size))?;
        Ok(all.position_of(seen as isize).div_ceil(self.unit))
    }
}

fn out_of_range(offset: usize) -> Error {
    error!(Arg, "offset is {offset}, but the view then leads outside the 63 bits of a file's offsets")
}
