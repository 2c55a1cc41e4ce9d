//! MPI-IO on POSIX files.
//!
//! Nothing is cached here: an access is complete when the operating system has it. A call that changes the file as a
//! whole fails at every rank or at none.

mod access;
mod aggregate;
mod hints;
mod party;
mod shared;
mod storage;
mod union;
mod view;

use std::sync::Arc;

use parking_lot::Mutex;

pub use access::{Access, Position, Whence};
use hints::Hints;
use party::Party;
use shared::SharedPointer;
use storage::Storage;
pub use view::{Datarep, View};

use crate::comm::Comm;
use crate::datatype::Datatype;
use crate::error::Result;
use crate::group::Group;
use crate::object::{Info, Meta};
use crate::request::Status;
use crate::{error, worker};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Direction {
    Read,
    Write,
}

/// An access mode that the standard allows.
#[derive(Clone, Copy)]
pub struct Mode {
    /// As the program gave it.
    pub bits: i32,
    pub read: bool,
    pub write: bool,
    pub create: bool,
    pub exclusive: bool,
    pub delete_on_close: bool,
    pub sequential: bool,
    pub append: bool,
}

impl Mode {
    fn require(self, direction: Direction) -> Result<()> {
        match direction {
            Direction::Read if !self.read => Err(error!(Access, "the file was opened with MPI_MODE_WRONLY")),
            Direction::Write if !self.write => Err(error!(ReadOnly, "the file was opened with MPI_MODE_RDONLY")),
            _ => Ok(()),
        }
    }

    fn require_random(self) -> Result<()> {
        match self.sequential {
            true => Err(error!(UnsupportedOperation, "the file was opened with MPI_MODE_SEQUENTIAL")),
            false => Ok(()),
        }
    }
}

pub struct File {
    pub meta: Meta,
    pub mode: Mode,
    filename: String,
    party: Party,
    storage: Storage,
    shared: SharedPointer,
    state: Mutex<State>,
}

struct State {
    view: Arc<View>,
    hints: Hints,
    atomic: bool,
    /// The individual file pointer, in etypes.
    pointer: usize,
    /// The outcome of a split collective that has begun.
    split: Option<(Direction, Status)>,
}

pub fn delete(filename: &[u8]) -> Result<()> {
    storage::delete(storage::path_of(filename))
}

impl File {
    /// `mode` is an error at a rank that gave a wrong one.
    pub fn open(comm: &Comm, filename: &[u8], mode: Result<Mode>, info: Option<&Info>, meta: Meta) -> Result<File> {
        comm.require_intra()?;
        let party = Party::new(comm)?;
        let mut hints = Hints::new(party.default_aggregators);
        info.inspect(|info| hints.update(info, comm.size()));
        let (mode, storage, start) = worker::block_on(async {
            let mode = party.agree(mode).await?;
            let open = || Storage::open(storage::path_of(filename), mode, hints.permissions, party.leads());
            let mut first = None;
            party.lead("amode", [mode.bits as usize], || open().map(|storage| first = Some(storage))).await?;
            let placed = |storage: Storage| Ok((mode, if mode.append { storage.size()? } else { 0 }, storage));
            let (mode, start, storage) = party.agree(first.map_or_else(open, Ok).and_then(placed)).await?;
            Result::Ok((mode, storage, start))
        })?;
        let shared = SharedPointer::new(&party.comm, start)?;
        let state =
            Mutex::new(State { view: Arc::new(View::whole()), hints, atomic: false, pointer: start, split: None });
        Ok(File { meta, mode, filename: String::from_utf8_lossy(filename).into(), party, storage, shared, state })
    }

    /// A blocking collective call.
    fn together<T>(&self, call: impl Future<Output = T>) -> T {
        worker::block_on(self.party.in_turn(call))
    }

    pub fn close(&self) -> Result<()> {
        let flush = || if self.mode.write { self.storage.flush() } else { Ok(()) };
        let flushed = self.together(async { self.party.agree(flush()).await });
        let mut outcome = flushed.and(self.shared.free());
        if self.mode.delete_on_close {
            let delete = if self.party.leads() { storage::delete(self.storage.path()) } else { Ok(()) };
            outcome = outcome.and(self.together(self.party.agree(delete)));
        }
        outcome
    }

    /// Each rank waits only for the device, and so sees its own failure.
    pub fn sync(&self) -> Result<()> {
        self.together(async {
            self.storage.forget_cached();
            if self.mode.write { self.storage.sync() } else { Ok(()) }
        })
    }

    pub fn size(&self) -> Result<usize> {
        self.storage.size()
    }

    /// `size` is an error at a rank that gave a wrong one.
    pub fn resize(&self, size: Result<usize>) -> Result<()> {
        self.change_space(size, Storage::resize)
    }

    pub fn preallocate(&self, size: Result<usize>) -> Result<()> {
        self.change_space(size, Storage::reserve)
    }

    fn change_space(&self, size: Result<usize>, change: fn(&Storage, usize) -> Result<()>) -> Result<()> {
        self.mode.require(Direction::Write)?;
        self.mode.require_random()?;
        let size = self.together(self.party.agree(size))?;
        self.together(self.party.lead("size", [size], || change(&self.storage, size)))
    }

    pub fn group(&self) -> &Arc<Group> {
        self.party.comm.group()
    }

    fn settings(&self) -> (Arc<View>, Hints, bool) {
        let state = self.state.lock();
        (state.view.clone(), state.hints, state.atomic)
    }

    pub fn view(&self) -> Arc<View> {
        self.settings().0
    }

    /// No `displacement` means that of the shared file pointer. Both pointers go to the start of the new view.
    pub fn set_view(
        &self,
        displacement: Result<Option<usize>>,
        etype: &Arc<Datatype>,
        filetype: &Arc<Datatype>,
        datarep: &str,
    ) -> Result<()> {
        let make = |displacement| {
            let displacement = match (displacement?, self.mode.sequential) {
                (Some(displacement), _) => displacement,
                (None, true) => self.view().byte_offset(self.shared_position()?)?,
                (None, false) => {
                    return Err(error!(Arg, "disp is MPI_DISPLACEMENT_CURRENT, but the file is not sequential"));
                }
            };
            View::new(displacement, etype, filetype, Datarep::named(datarep)?, self.mode.write)
        };
        self.together(async {
            // The shared pointer stands still once all ranks are here.
            self.party.agree(Ok(())).await?;
            let view = Arc::new(self.party.agree(make(displacement)).await?);
            self.party.agree(if self.party.leads() { self.shared.set(0) } else { Ok(()) }).await?;
            let mut state = self.state.lock();
            (state.view, state.pointer) = (view, 0);
            Ok(())
        })
    }

    pub fn is_atomic(&self) -> bool {
        self.settings().2
    }

    pub fn set_atomic(&self, atomic: bool) -> Result<()> {
        self.together(self.party.lead("flag", [atomic.into()], || Ok(())))?;
        self.state.lock().atomic = atomic;
        Ok(())
    }

    pub fn set_hints(&self, info: &Info) {
        self.state.lock().hints.update(info, self.party.comm.size());
    }

    pub fn hints(&self) -> Info {
        let info = self.settings().1.describe();
        info.set("filename", &self.filename);
        info
    }
}
