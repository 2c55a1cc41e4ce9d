//! The network that leads to other jobs on other machines. A process opens it when it first meets one.
//!
//! It is TCP whatever each job uses within itself, since that needs nothing of either's launcher or libraries.

use std::time::Duration;

use crate::base::error::Result;
use crate::base::settings::{Settings, Switch};
use crate::job::Job;
use crate::launch::Launcher;
use crate::transport::tcp::{Config, Reach, Tcp};

pub type OtherJobs = Tcp;

impl OtherJobs {
    /// It listens on loopback, until a [record](Self::record) is asked for another host.
    pub fn to_other_jobs(
        launcher: &'static Launcher,
        job: &'static Job,
        settings: &'static Settings,
    ) -> Result<&'static Self> {
        let timeout = Some(Duration::from_secs(settings.peer_timeout as u64)).filter(|timeout| !timeout.is_zero());
        let (encrypt, interfaces, ports) =
            (settings.tcp_encrypt == Switch::On, &settings.tcp_interface, settings.tcp_ports);
        Tcp::new(
            launcher,
            job,
            Config { encrypt, on_one_host: true, timeout, interfaces, ports, reach: Reach::OtherJobs },
        )
    }
}
