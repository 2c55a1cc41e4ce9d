//! Reads and writes in all their forms, and the file pointers that they advance.
//!
//! A pointer advances by the amount asked for, as the access begins.

use std::sync::Arc;

use super::aggregate;
use super::conversion::{Conversion, Memory};
use super::datarep::Datarep;
use super::file::File;
use super::mode::IoDirection;
use super::storage::Storage;
use super::transfer::FileTransfer;
use super::view::View;
use crate::base::error::Result;
use crate::datatype::{Buffer, Layout};
use crate::error;
use crate::op::Builtin;
use crate::request::{self, Request, Status};
use crate::worker::{LONG_TRANSFER, block_on, on_programs_threads};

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
    pub memory: Memory,
}

/// How the data changes on its way.
enum Coding {
    Unchanged,
    External32,
    User(Conversion),
}

/// An access that has been checked, and whose place in the file is known.
struct Prepared {
    direction: IoDirection,
    sieve: bool,
    region: Layout,
    memory: Memory,
    coding: Coding,
}

impl Prepared {
    /// The whole access as one transfer. The data of a write is converted now.
    fn stage(&self) -> Result<FileTransfer> {
        let Prepared { direction, sieve, ref region, ref memory, ref coding } = *self;
        let len = region.size();
        let data = if let Coding::Unchanged = coding { memory.buffer.slice(0, len) } else { Buffer::scratch(len)? };
        match (direction, coding) {
            (IoDirection::Write, Coding::External32) => memory.datatype.export(&memory.buffer, &data),
            (IoDirection::Write, Coding::User(conversion)) => {
                conversion.run(memory, len, |at, piece| Ok(copy(&piece, &data.slice(at, piece.len()))))?;
            }
            _ => {}
        }
        Ok(FileTransfer { direction, sieve, region: region.clone(), data })
    }

    /// Converts the data of a read, of which a staged transfer has `moved` some bytes, and makes the status.
    fn finish(&self, FileTransfer { data, .. }: &FileTransfer, moved: usize) -> Result<Status> {
        let memory = &self.memory;
        let bytes = match (self.direction, &self.coding) {
            (_, Coding::Unchanged) => moved,
            (IoDirection::Write, _) => memory.buffer.len(),
            (IoDirection::Read, Coding::External32) => memory.datatype.import(&data.slice(0, moved), &memory.buffer),
            (IoDirection::Read, Coding::User(conversion)) => {
                conversion.run(memory, moved, |at, piece| Ok(copy(&data.slice(at, piece.len()), &piece)))?
            }
        };
        Ok(Status { bytes, ..Status::EMPTY })
    }

    /// Accesses the file from this process alone. The program's conversion then needs space for only one piece.
    fn run(&self, storage: &Storage) -> Result<Status> {
        let Prepared { direction, sieve, ref region, ref memory, ref coding } = *self;
        let Coding::User(conversion) = coding else {
            let transfer = self.stage()?;
            return self.finish(&transfer, transfer.run(storage)?);
        };
        let transfer = |at, data: Buffer| {
            FileTransfer { direction, sieve, region: region.clip(at..at + data.len()), data }.run(storage)
        };
        Ok(Status { bytes: conversion.run(memory, region.size(), transfer)?, ..Status::EMPTY })
    }
}

fn copy(from: &Buffer, to: &Buffer) -> usize {
    to.copy_from(from);
    from.len()
}

/// The coding of an access, and the bytes that its data takes in the file.
fn coding(datarep: Datarep, direction: IoDirection, memory: &Memory) -> Result<(Coding, usize)> {
    let Memory { buffer, datatype, .. } = memory;
    let conversion = match datarep {
        Datarep::Native | Datarep::Internal => None,
        Datarep::External32 => {
            return Ok((Coding::External32, buffer.len() / datatype.size().max(1) * datatype.external_size()));
        }
        Datarep::User(user) => Conversion::new(user, direction, memory)?,
    };
    let len = conversion.as_ref().map_or(buffer.len(), |conversion| conversion.len);
    Ok((conversion.map_or(Coding::Unchanged, Coding::User), len))
}

impl File {
    fn prepare(&self, FileAccess { direction, position, memory }: FileAccess) -> Result<Prepared> {
        let view = self.view();
        self.mode.require(direction)?;
        let measured =
            coding(view.datarep, direction, &memory).and_then(|(coding, len)| Ok((coding, len, view.etypes_in(len)?)));
        // An ordered access is collective, so even an invalid one has to make its claim.
        let start = self.claim(position, measured.as_ref().map_or(0, |&(.., etypes)| etypes));
        let (coding, len, _) = measured?;
        let region = view.region(start?, len)?;
        if region.size() < len && direction == IoDirection::Write {
            return Err(error!(Io, "there are {len} bytes to write, but the view's filetype is empty"));
        }
        Ok(Prepared { direction, sieve: self.hints_in_force().sieves(direction), region, memory, coding })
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
        let run = || prepared.run(&self.storage);
        match self.range_locks() {
            Some(locks) if prepared.region.size() > 0 => {
                locks.with(&self.comm.inner, prepared.region.span(), prepared.direction, run)
            }
            _ => run(),
        }
    }

    /// A rank whose access is invalid takes part with no data, so that the others are not left waiting.
    fn collectively(self: &Arc<Self>, access: FileAccess) -> impl Future<Output = Result<Status>> + Send + use<> {
        let (file, direction, hints) = (self.clone(), access.direction, self.hints_in_force());
        let staged = self.prepare(access).and_then(|prepared| Ok((prepared.stage()?, prepared)));
        let moving = self.comm.in_order(async move {
            let nothing = FileTransfer::empty(direction, hints.sieves(direction));
            let transfer = staged.as_ref().map_or(&nothing, |(transfer, _)| transfer);
            let moved = aggregate::perform(&file.comm, &file.storage, &hints, transfer).await?;
            staged.map(|(transfer, prepared)| (transfer, prepared, moved))
        });
        async move {
            let (transfer, prepared, moved) = moving.await?;
            let finishing = async { prepared.finish(&transfer, moved) };
            match (direction, &prepared.coding) {
                (IoDirection::Read, Coding::User(_)) => on_programs_threads(finishing).await,
                _ => finishing.await,
            }
        }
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
