//! Reads and writes in all their forms, and the file pointers that they advance.
//!
//! A pointer advances by the amount asked for, as the access begins.

use std::sync::Arc;

use super::aggregate;
use super::file::File;
use super::mode::IoDirection;
use super::transfer::FileTransfer;
use super::view::{Datarep, View};
use crate::base::error::Result;
use crate::datatype::{Buffer, Datatype};
use crate::error;
use crate::op::Builtin;
use crate::request::{self, Request, Status};
use crate::worker::{LONG_TRANSFER, block_on};

/// Where in the view an access starts.
#[derive(Clone, Copy)]
pub enum FilePosition {
    /// At this offset in etypes, which has not been checked yet.
    At(isize),
    Individual,
    Shared,
    /// At the shared pointer, after the lower ranks. Collective.
    Ordered,
}

#[derive(Clone, Copy)]
pub enum Whence {
    Start,
    Current,
    End,
}

/// What the program asked for.
pub struct FileAccess {
    pub direction: IoDirection,
    pub position: FilePosition,
    pub buffer: Buffer,
    pub datatype: Arc<Datatype>,
}

/// An access that has been checked, and whose place in the file is known.
struct Prepared {
    transfer: FileTransfer,
    /// The program's access, if the transfer's data is a copy of its buffer in another representation.
    converted: Option<FileAccess>,
}

impl Prepared {
    /// Converts the data of a read if need be, and makes the status.
    fn finish(&self, moved: usize) -> Status {
        let bytes = match &self.converted {
            None => moved,
            Some(FileAccess { direction: IoDirection::Write, buffer, .. }) => buffer.len(),
            Some(FileAccess { buffer, datatype, .. }) => datatype.import(&self.transfer.data.slice(0, moved), buffer),
        };
        Status { bytes, ..Status::EMPTY }
    }
}

impl File {
    fn prepare(&self, access: FileAccess) -> Result<Prepared> {
        let view = self.view();
        let FileAccess { direction, ref buffer, ref datatype, .. } = access;
        self.mode.require(direction)?;
        let converts = view.datarep == Datarep::External32;
        let len =
            if converts { buffer.len() / datatype.size().max(1) * datatype.external_size() } else { buffer.len() };
        // An ordered access is collective, so even an invalid one has to make its claim.
        let etypes = view.etypes_in(len);
        let start = self.claim(access.position, *etypes.as_ref().unwrap_or(&0));
        let region = view.region(etypes.and(start)?, len)?;
        if region.size() < len && direction == IoDirection::Write {
            return Err(error!(Io, "there are {len} bytes to write, but the view's filetype is empty"));
        }
        let data = if converts { Buffer::scratch(region.size())? } else { buffer.slice(0, region.size()) };
        if converts && direction == IoDirection::Write {
            datatype.export(buffer, &data);
        }
        let transfer = FileTransfer { direction, sieve: self.hints_in_force().sieves(direction), region, data };
        Ok(Prepared { transfer, converted: converts.then_some(access) })
    }

    /// Returns the offset of an access of `etypes`, and advances the file pointer that it uses.
    fn claim(&self, position: FilePosition, etypes: usize) -> Result<usize> {
        match position {
            FilePosition::At(offset @ ..0) => Err(error!(Arg, "offset is {offset}, but must not be negative")),
            FilePosition::At(offset) => self.mode.require_random().map(|()| offset as usize),
            FilePosition::Individual => {
                self.mode.require_random()?;
                let pointer = &mut self.state.lock().pointer;
                Ok(std::mem::replace(pointer, pointer.saturating_add(etypes)))
            }
            FilePosition::Shared => self.shared.fetch_add(etypes),
            FilePosition::Ordered => self.block_in_order(async {
                let [before] = self.comm.exscan(Builtin::Sum, [etypes]).await?;
                // The last rank knows the total, and that all the others have arrived.
                let is_last = self.comm.rank() + 1 == self.comm.size();
                let claimed = if is_last { self.shared.fetch_add(before.saturating_add(etypes)) } else { Ok(0) };
                let start = *claimed.as_ref().unwrap_or(&0);
                self.comm.agree_and_reduce(claimed, start).await.map(|(_, start)| start.saturating_add(before))
            }),
        }
    }

    /// An independent access, or an ordered one.
    pub fn access(&self, access: FileAccess) -> Result<Status> {
        let prepared = self.prepare(access)?;
        let Prepared { transfer, .. } = &prepared;
        let run = || transfer.run(&self.storage);
        let moved = match self.range_locks() {
            Some(locks) if !transfer.data.is_empty() => {
                locks.with(&self.comm.inner, transfer.region.span(), transfer.direction, run)
            }
            _ => run(),
        };
        moved.map(|moved| prepared.finish(moved))
    }

    /// A rank whose access is invalid takes part with no data, so that the others are not left waiting.
    fn collectively(self: &Arc<Self>, access: FileAccess) -> impl Future<Output = Result<Status>> + Send + use<> {
        let (file, direction, hints) = (self.clone(), access.direction, self.hints_in_force());
        let prepared = self.prepare(access);
        self.comm.in_order(async move {
            let nothing = FileTransfer::empty(direction, hints.sieves(direction));
            let transfer = prepared.as_ref().map_or(&nothing, |prepared| &prepared.transfer);
            let moved = aggregate::perform(&file.comm, &file.storage, &hints, transfer).await?;
            prepared.map(|prepared| prepared.finish(moved))
        })
    }

    /// In atomic mode, which all ranks are in or none, each rank accesses the file by itself.
    pub fn access_all(self: &Arc<Self>, access: FileAccess) -> Result<Status> {
        if self.is_atomic() || matches!(access.position, FilePosition::Ordered) {
            self.access(access)
        } else {
            block_on(self.collectively(access))
        }
    }

    /// In atomic mode the access is done at once: a lock held in the background would stall the other ranks.
    pub fn start_all(self: &Arc<Self>, access: FileAccess) -> Request {
        if self.is_atomic() {
            return Request::finished(self.access(access).map_err(|error| self.meta.blame(error)));
        }
        let (file, call) = (self.clone(), self.collectively(access));
        request::spawn(LONG_TRANSFER, async move { call.await.map_err(|error| file.meta.blame(error)) })
    }

    /// The first half of a split collective, which does all the work.
    pub fn begin(self: &Arc<Self>, access: FileAccess) -> Result<()> {
        if self.state.lock().split.is_some() {
            return Err(error!(Io, "the file has a split collective access that has not been ended"));
        }
        let direction = access.direction;
        let status = self.access_all(access)?;
        self.state.lock().split = Some((direction, status));
        Ok(())
    }

    pub fn end(&self, direction: IoDirection) -> Result<Status> {
        let begun = self.state.lock().split.take_if(|(begun, _)| *begun == direction);
        begun.map(|(_, status)| status).ok_or_else(|| error!(Io, "no split collective access of this kind has begun"))
    }

    pub fn position(&self) -> Result<usize> {
        self.claim(FilePosition::Individual, 0)
    }

    pub fn shared_position(&self) -> Result<usize> {
        self.claim(FilePosition::Shared, 0)
    }

    fn target(&self, view: &View, offset: isize, whence: Whence, pointer: FilePosition) -> Result<usize> {
        self.mode.require_random()?;
        let base = match whence {
            Whence::Start => 0,
            Whence::Current => self.claim(pointer, 0)?,
            Whence::End => view.end(self.storage.size()?)?,
        };
        let target = base.checked_add_signed(offset).filter(|&target| target <= isize::MAX as usize);
        target.ok_or_else(|| error!(Arg, "offset is {offset}, which from position {base} leads outside the view"))
    }

    pub fn seek(&self, offset: isize, whence: Whence) -> Result<()> {
        let target = self.target(&self.view(), offset, whence, FilePosition::Individual)?;
        self.state.lock().pointer = target;
        Ok(())
    }

    pub fn seek_shared(&self, offset: isize, whence: Result<Whence>) -> Result<()> {
        let whence = self.block_in_order(self.comm.agree(whence))?;
        let seek = || self.shared.set(self.target(&self.view(), offset, whence, FilePosition::Shared)?);
        self.block_in_order(self.comm.at_root("offset and whence", [offset as usize, whence as usize], seek))
    }
}
