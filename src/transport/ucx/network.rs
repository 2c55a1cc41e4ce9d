//! UCX as a whole: opening its ports, starting and closing.

use super::closing;
use super::library::Library;
use super::port::UcxPort;
use super::shared::Shared;
use crate::base::error::{Error, Result};
use crate::job::{Job, Process};
use crate::launch::Launcher;
use crate::sys::threads;
use crate::transport::network::directory::Directory;
use crate::transport::network::watcher::Watcher;
use crate::transport::network::{Network, Port, Wake};

pub struct Ucx(Shared);

impl Ucx {
    pub fn new(
        library: &'static Library,
        launcher: &'static Launcher,
        job: &'static Job,
        eager_limit: usize,
    ) -> Result<&'static Ucx> {
        let (watcher, directory, (lookup, retired)) =
            (Watcher::new()?, Directory::new(launcher, "ucx"), Default::default());
        Ok(Box::leak(Box::new(Ucx(Shared {
            library,
            launcher,
            job,
            eager_limit,
            watcher,
            directory,
            lookup,
            retired,
        }))))
    }
}

impl Network for Ucx {
    fn open(&'static self, number: usize, wake: Wake) -> Result<Box<dyn Port>> {
        Ok(Box::new(threads::adopting_named(Library::THREADS, || UcxPort::new(&self.0, number, wake))?))
    }

    fn start(&'static self) -> Result<()> {
        self.0.launcher.fence(&mut || ())?;
        self.0.lookup.start(&self.0.directory)?;
        self.0.watcher.start()
    }

    fn unreachable(&self, process: Process, cause: &str) -> Error {
        self.0.directory.unreachable(process, cause)
    }

    fn close(&self) -> Result<()> {
        self.0.lookup.stop();
        self.0.watcher.stop();
        closing::close(self.0.library, std::mem::take(&mut self.0.retired.lock()), self.0.launcher)
    }
}
