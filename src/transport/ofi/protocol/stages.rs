//! The buffers through which the pieces of scattered data pass. They are used again, since a provider may have had to
//! register them.

use crate::base::error::Result;
use crate::datatype::Buffer;

/// Long enough to hide the cost of asking for a piece, and short enough that several stay in a core's cache.
pub const PIECE: usize = 128 << 10;
const MOST_KEPT: usize = 32;

#[derive(Default)]
pub struct Stages(Vec<Buffer>);

impl Stages {
    /// A contiguous buffer of at most a [`PIECE`].
    pub fn take(&mut self, len: usize) -> Result<Buffer> {
        if len == PIECE { self.0.pop().map_or_else(|| Buffer::scratch(len), Ok) } else { Buffer::scratch(len) }
    }

    /// Replaces scattered data with a stage that holds it.
    pub fn pack(&mut self, data: &mut Buffer) -> Result<()> {
        if data.contiguous().is_none() {
            let stage = self.take(data.len())?;
            stage.copy_from(data);
            *data = stage;
        }
        Ok(())
    }

    pub fn give_back(&mut self, stage: Buffer) {
        if stage.len() == PIECE && self.0.len() < MOST_KEPT {
            self.0.push(stage);
        }
    }
}
