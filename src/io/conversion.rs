//! Runs an access's data through a conversion function of the program's, a piece at a time.

use std::sync::Arc;

use super::datarep::{ConversionCall, ConversionFn, UserDatarep};
use super::mode::IoDirection;
use crate::base::collections::HashMap;
use crate::base::error::Result;
use crate::datatype::{Buffer, Datatype, Predefined};
use crate::error;

/// The most bytes of the file in a piece, unless one item is longer. They fit a second-level cache.
const PIECE: usize = 512 << 10;

/// The program's side of an access.
pub struct Memory {
    pub buffer: Buffer,
    pub datatype: Arc<Datatype>,
    /// The address that the program gave, unless the data does not lie there as the datatype says.
    pub address: Option<usize>,
}

pub struct Conversion {
    function: &'static ConversionFn,
    direction: IoDirection,
    /// The bytes in the file of each type of item.
    sizes: HashMap<Predefined, usize>,
    /// The bytes in the file of all the data.
    pub len: usize,
}

/// Some whole items: how many, and their bytes in memory and in the file.
#[derive(Default)]
struct Amount {
    items: usize,
    native: usize,
    file: usize,
}

impl Conversion {
    /// Returns `None` if the representation has no function for this direction.
    pub fn new(datarep: &'static UserDatarep, direction: IoDirection, memory: &Memory) -> Result<Option<Conversion>> {
        let Some(function) = datarep.conversion(direction) else { return Ok(None) };
        let (Memory { buffer, datatype, .. }, mut sizes) = (memory, HashMap::default());
        let mut len = 0;
        if !buffer.is_empty() {
            let note = |item| (datarep.extent)(item).inspect(|&size| _ = sizes.insert(item, size));
            let (count, each) = (buffer.len() / datatype.size(), datatype.geometry_with(note)?.0.size());
            len = count.checked_mul(each).filter(|&len| len <= isize::MAX as usize).ok_or_else(|| {
                error!(Count, "count is {count}, but so many elements of {each} bytes would overflow a file's offsets")
            })?;
        }
        Ok(Some(Conversion { function, direction, sizes, len }))
    }

    /// Converts the data's first `len` bytes in the file, and returns how many bytes of memory those are.
    ///
    /// `transfer` moves a piece to or from the given position among the bytes. It returns how many it has moved, which
    /// are fewer only at the end of the file. An item that is cut off there is left out.
    pub fn run(&self, memory: &Memory, len: usize, transfer: impl Fn(usize, Buffer) -> Result<usize>) -> Result<usize> {
        let Memory { buffer, datatype, address } = memory;
        if len == 0 {
            return Ok(0);
        }
        if let Some(address) = address {
            return self.run_at(*address as *mut u8, memory, len, transfer);
        }
        let (copy, address) = Buffer::scratch_for(buffer.len() / datatype.size(), datatype)?;
        if self.direction == IoDirection::Write {
            copy.copy_from(buffer);
        }
        let converted = self.run_at(address, memory, len, transfer)?;
        if self.direction == IoDirection::Read {
            buffer.copy_from(&copy.slice(0, converted));
        }
        Ok(converted)
    }

    fn run_at(
        &self,
        userbuf: *mut u8,
        Memory { buffer, datatype, .. }: &Memory,
        len: usize,
        transfer: impl Fn(usize, Buffer) -> Result<usize>,
    ) -> Result<usize> {
        let staging = Buffer::scratch(self.sizes.values().copied().fold(PIECE, usize::max).min(len))?;
        let filebuf = staging.contiguous().expect("working space is contiguous");
        let (mut items, mut done) = (Items { runs: datatype.items(buffer.len()), rest: None }, Amount::default());
        while done.file < len {
            let mut room = staging.len().min(len - done.file);
            if self.direction == IoDirection::Read {
                room = transfer(done.file, staging.slice(0, room))?;
            }
            let Amount { items: count, native, file } = items.take(room, &self.sizes);
            if count == 0 {
                break;
            }
            (self.function)(ConversionCall { userbuf, datatype, position: done.items, count, filebuf })?;
            if self.direction == IoDirection::Write {
                transfer(done.file, staging.slice(0, file))?;
            }
            done = Amount { items: done.items + count, native: done.native + native, file: done.file + file };
        }
        Ok(done.native)
    }
}

/// The items that have not been converted yet.
struct Items<I> {
    /// Runs of one type, each with its number of items.
    runs: I,
    /// What is left of the run in which the last piece ended.
    rest: Option<(Predefined, usize)>,
}

impl<I: Iterator<Item = (Predefined, usize)>> Items<I> {
    /// Takes as many as fit `room` bytes of the file.
    fn take(&mut self, room: usize, sizes: &HashMap<Predefined, usize>) -> Amount {
        let mut taken = Amount::default();
        while let Some((item, count)) = self.rest.take().or_else(|| self.runs.next()) {
            let size = sizes[&item];
            let fitting = count.min((room - taken.file) / size);
            taken.items += fitting;
            taken.native += fitting * item.size();
            taken.file += fitting * size;
            if fitting < count {
                self.rest = Some((item, count - fitting));
                break;
            }
        }
        taken
    }
}
