//! Reads and writes in all their forms, and the file pointers that they advance.
//!
//! A pointer advances by the amount asked for, as the access begins.

use std::sync::Arc;

use super::hints::{Hints, Switch};
use super::storage::Manner;
use super::view::{Datarep, View};
use super::{Direction, File, aggregate};
use crate::datatype::{Buffer, Datatype, Layout};
use crate::error;
use crate::error::Result;
use crate::request::{self, Request, Status};

/// Where in the view an access starts.
#[derive(Clone, Copy)]
pub enum Position {
    /// At this etype, which the program may have got wrong.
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
pub struct Access {
    pub direction: Direction,
    pub position: Position,
    pub buffer: Buffer,
    pub datatype: Arc<Datatype>,
}

/// An access that has been checked and placed.
pub(super) struct Transfer {
    pub manner: Manner,
    pub hints: Hints,
    pub region: Layout,
    /// As long as the region, in the file's representation.
    pub data: Buffer,
    /// Only if `data` is a converted copy of its buffer.
    converted: Option<Access>,
}

impl Transfer {
    fn finish(&self, moved: usize) -> Status {
        let bytes = match &self.converted {
            None => moved,
            Some(Access { direction: Direction::Write, buffer, .. }) => buffer.len(),
            Some(Access { buffer, datatype, .. }) => datatype.import(&self.data.slice(0, moved), buffer),
        };
        Status { bytes, ..Status::EMPTY }
    }
}

impl File {
    fn prepare(&self, access: Access) -> Result<Transfer> {
        let (view, hints, atomic) = self.settings();
        let Access { direction, ref buffer, ref datatype, .. } = access;
        self.mode.require(direction)?;
        let converts = view.datarep == Datarep::External32;
        let len =
            if converts { buffer.len() / datatype.size().max(1) * datatype.external_size() } else { buffer.len() };
        // An ordered access that is wrong still takes its turn.
        let etypes = view.etypes_in(len);
        let start = self.claim(access.position, *etypes.as_ref().unwrap_or(&0));
        let region = view.region(etypes.and(start)?, len)?;
        if region.size() < len && direction == Direction::Write {
            return Err(error!(Io, "there are {len} bytes to write, but the view's filetype is empty"));
        }
        let data = if converts { Buffer::scratch(region.size())? } else { buffer.slice(0, region.size()) };
        if converts && direction == Direction::Write {
            datatype.export(buffer, &data);
        }
        let manner = Manner { direction, atomic, sieve: hints.sieving[direction as usize] != Switch::Disable };
        Ok(Transfer { manner, hints, region, data, converted: converts.then_some(access) })
    }

    /// The offset of an access of `etypes`. Its pointer moves on.
    fn claim(&self, position: Position, etypes: usize) -> Result<usize> {
        match position {
            Position::At(offset @ ..0) => Err(error!(Arg, "offset is {offset}, but must not be negative")),
            Position::At(offset) => self.mode.require_random().map(|()| offset as usize),
            Position::Individual => {
                self.mode.require_random()?;
                let pointer = &mut self.state.lock().pointer;
                Ok(std::mem::replace(pointer, pointer.saturating_add(etypes)))
            }
            Position::Shared => self.shared.fetch_add(etypes),
            Position::Ordered => self.together(async {
                let all = self.party.allgather([etypes]).await?;
                let below = |rank: usize| all[..rank].iter().fold(0usize, |sum, [etypes]| sum.saturating_add(*etypes));
                let start = if self.party.leads() { self.shared.fetch_add(below(all.len()))? } else { 0 };
                Ok(self.party.allgather([start]).await?[0][0].saturating_add(below(self.party.comm.rank())))
            }),
        }
    }

    /// An access that involves the other ranks only if it is ordered.
    pub fn access(&self, access: Access) -> Result<Status> {
        let transfer = self.prepare(access)?;
        self.storage.transfer(transfer.manner, &transfer.region, &transfer.data).map(|moved| transfer.finish(moved))
    }

    /// A rank whose offset or amount does not suit the file still takes part, with no data, so that the others are not left waiting.
    fn collectively(self: &Arc<Self>, access: Access) -> impl Future<Output = Result<Status>> + Send + use<> {
        let (file, direction) = (self.clone(), access.direction);
        let prepared = self.prepare(access);
        self.party.in_turn(async move {
            match prepared {
                Ok(transfer) => aggregate::perform(&file, &transfer).await.map(|moved| transfer.finish(moved)),
                Err(error) => {
                    let (manner, hints) = (Manner { direction, atomic: false, sieve: false }, file.settings().1);
                    let nothing =
                        Transfer { manner, hints, region: Layout::default(), data: Buffer::empty(), converted: None };
                    aggregate::perform(&file, &nothing).await.and(Err(error))
                }
            }
        })
    }

    pub fn access_all(self: &Arc<Self>, access: Access) -> Result<Status> {
        match access.position {
            Position::Ordered => self.access(access),
            _ => crate::worker::block_on(self.collectively(access)),
        }
    }

    pub fn start_all(self: &Arc<Self>, access: Access) -> Request {
        let (file, call) = (self.clone(), self.collectively(access));
        request::spawn(async move { call.await.map_err(|error| file.meta.blame(error)) })
    }

    /// The first half of a split collective, which does all the work.
    pub fn begin(self: &Arc<Self>, access: Access) -> Result<()> {
        if self.state.lock().split.is_some() {
            return Err(error!(Io, "the file has a split collective access that has not been ended"));
        }
        let direction = access.direction;
        let status = self.access_all(access)?;
        self.state.lock().split = Some((direction, status));
        Ok(())
    }

    pub fn end(&self, direction: Direction) -> Result<Status> {
        let begun = self.state.lock().split.take_if(|(begun, _)| *begun == direction);
        begun.map(|(_, status)| status).ok_or_else(|| error!(Io, "no split collective access of this kind has begun"))
    }

    pub fn position(&self) -> Result<usize> {
        self.claim(Position::Individual, 0)
    }

    pub fn shared_position(&self) -> Result<usize> {
        self.claim(Position::Shared, 0)
    }

    fn target(&self, view: &View, offset: isize, whence: Whence, pointer: Position) -> Result<usize> {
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
        let target = self.target(&self.view(), offset, whence, Position::Individual)?;
        self.state.lock().pointer = target;
        Ok(())
    }

    pub fn seek_shared(&self, offset: isize, whence: Result<Whence>) -> Result<()> {
        let whence = self.together(self.party.agree(whence))?;
        let seek = || self.shared.set(self.target(&self.view(), offset, whence, Position::Shared)?);
        self.together(self.party.lead("offset and whence", [offset as usize, whence as usize], seek))
    }
}
