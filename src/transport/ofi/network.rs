//! libfabric as a whole: opening its ports, starting and closing.

use std::sync::Arc;

use parking_lot::Mutex;

use super::card::Place;
use super::fabric::{Device, Endpoint, Info, Lease};
use super::library::{Library, sparing_signals};
use super::protocol::{Names, OfiPort, Owner, Purpose};
use super::provider;
use crate::base::error::{Error, Result};
use crate::job::{Job, Process};
use crate::launch::Launcher;
use crate::sys::cores;
use crate::transport::network::directory::Directory;
use crate::transport::network::lookup::Lookup;
use crate::transport::network::watcher::Watcher;
use crate::transport::network::{Network, Port, Wake};

pub struct Ofi {
    device: &'static Device,
    info: &'static Info,
    launcher: &'static Launcher,
    job: &'static Job,
    watcher: Watcher,
    directory: Directory,
    lookup: Lookup,
    /// The endpoints of the ports that have been dropped.
    retired: Mutex<Vec<Endpoint<Purpose>>>,
}

impl Ofi {
    pub fn new(
        library: &'static Library,
        launcher: &'static Launcher,
        job: &'static Job,
        on_one_host: bool,
    ) -> Result<&'static Ofi> {
        let turn = match &*job.local_processes() {
            [_] => job.me.rank() as usize,
            neighbours => neighbours.partition_point(|&neighbour| neighbour < job.me),
        };
        let place = Place { cores: cores::allowed(), turn, is_whole_job_here: on_one_host };
        let (device, info) = library.device_for(&place);
        let (watcher, directory, (lookup, retired)) =
            (Watcher::new()?, Directory::new(launcher, "ofi"), Default::default());
        Ok(Box::leak(Box::new(Ofi { device, info, launcher, job, watcher, directory, lookup, retired })))
    }

    /// The name of the endpoint in an address that a port has published, or why ours cannot use it.
    fn name_in(&self, address: &[u8]) -> std::result::Result<Vec<u8>, String> {
        let (mut parts, ours) = (address.splitn(2, |&byte| byte == 0), &self.device.provider);
        match (parts.next().map(String::from_utf8_lossy).unwrap_or_default(), parts.next()) {
            (theirs, Some(name)) if theirs == *ours => Ok(name.to_vec()),
            (theirs, _) => Err(format!("libfabric's provider is {theirs} there and {ours} here; set FI_PROVIDER")),
        }
    }
}

impl Network for Ofi {
    fn open(&'static self, number: usize, wake: Wake) -> Result<Box<dyn Port>> {
        let endpoint = sparing_signals(|| self.info.open(provider::waiting(self.device)))?;
        // An address means something only to the provider that made it.
        let provider = self.device.provider.as_bytes();
        self.directory.publish(number, &[provider, &endpoint.name()?].join(&0))?;
        Ok(Box::new(OfiPort::new(self, number, Lease::new(endpoint, &self.retired), wake)?))
    }

    fn start(&'static self) -> Result<()> {
        self.launcher.fence(&mut || ())?;
        self.lookup.start(&self.directory)?;
        self.watcher.start()
    }

    fn unreachable(&self, process: Process, cause: &str) -> Error {
        self.directory.unreachable(process, cause)
    }

    fn close(&self) -> Result<()> {
        self.lookup.stop();
        self.watcher.stop();
        let mut endpoints = std::mem::take(&mut *self.retired.lock());
        let mut drain = || endpoints.iter_mut().for_each(Endpoint::drain);
        // After this fence no process sends.
        self.launcher.fence(&mut drain)?;
        drain();
        // After this one no process makes progress, so none meets a connection that its peer has closed half made.
        self.launcher.fence(&mut || ())?;
        if provider::may_close(self.device) {
            sparing_signals(|| drop(endpoints));
        } else {
            std::mem::forget(endpoints);
        }
        Ok(())
    }
}

impl Owner for Ofi {
    fn job(&self) -> &Job {
        self.job
    }

    fn watcher(&self) -> &Watcher {
        &self.watcher
    }

    fn look_up(&'static self, process: Process, port: usize, answer_to: Arc<Names>) {
        self.lookup.ask(process, port, Box::new(move |address| answer_to.deliver((process, self.name_in(&address)))));
    }

    fn blame(&self, process: Process, cause: &str) -> Error {
        self.unreachable(process, cause)
    }
}
