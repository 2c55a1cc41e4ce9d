//! Which networks suit this node, and why. The `volley` command shares this file.

use std::fs;
use std::path::{Path, PathBuf};

use crate::base::settings::{Settings, Switch, Transport};

pub struct Survey {
    /// The libraries to try, of which the first that is installed decides. With none, it is TCP.
    pub libraries: &'static [Transport],
    pub reason: String,
}

/// The kernel's drivers for the cards that libfabric serves better than UCX, or alone: AWS's EFA and Omni-Path.
const LIBFABRICS: [&str; 2] = ["efa", "hfi1"];

fn entries(folder: &Path) -> Vec<PathBuf> {
    let mut entries = Vec::from_iter(fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path()));
    entries.sort();
    entries
}

fn has_active_port(device: &Path) -> bool {
    let is_active = |port: &PathBuf| fs::read_to_string(port.join("state")).is_ok_and(|state| state.starts_with("4:"));
    entries(&device.join("ports")).iter().any(is_active)
}

fn needs_libfabric(device: &Path) -> bool {
    let driver = fs::read_link(device.join("device/driver")).unwrap_or_default();
    LIBFABRICS.iter().any(|name| driver.ends_with(name))
}

/// `classes` is where the kernel lists its devices by class.
pub fn survey(settings: &Settings, classes: &Path) -> Survey {
    let tcp = |reason: &str| Survey { libraries: &[], reason: reason.into() };
    if settings.tcp_encrypt == Switch::On {
        return tcp("VOLLEY_TCP_ENCRYPT is on");
    }
    match rdma_device(classes) {
        Some((device, libraries)) => Survey { libraries, reason: format!("there is the RDMA device {device}") },
        None => tcp("there is no RDMA device with an active port"),
    }
}

/// The name of the node's best device, and the libraries for it.
pub fn rdma_device(classes: &Path) -> Option<(String, &'static [Transport])> {
    let verbs = Vec::from_iter(entries(&classes.join("infiniband")).into_iter().filter(|it| has_active_port(it)));
    // Slingshot's cards have a class of their own.
    let special =
        entries(&classes.join("cxi")).into_iter().chain(verbs.iter().filter(|it| needs_libfabric(it)).cloned());
    let (device, libraries): (_, &[_]) = match ({ special }.next(), verbs.first()) {
        (Some(device), _) => (device, &[Transport::Ofi]),
        (None, Some(device)) => (device.clone(), &[Transport::Ucx, Transport::Ofi]),
        (None, None) => return None,
    };
    Some((device.file_name()?.display().to_string(), libraries))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_device_with_an_active_port_picks_its_library() {
        let classes = std::env::temp_dir().join(format!("volley-survey-{}", std::process::id()));
        let add = |name: &str, driver: &str, state: &str| {
            let device = classes.join(name);
            ["ports/1", "device"].iter().for_each(|folder| fs::create_dir_all(device.join(folder)).unwrap());
            fs::write(device.join("ports/1/state"), state).unwrap();
            std::os::unix::fs::symlink(format!("../../drivers/{driver}"), device.join("device/driver")).unwrap();
            let Survey { libraries, reason } = survey(crate::base::settings::get().unwrap(), &classes);
            format!("{libraries:?} {}", reason.rsplit(' ').next().unwrap())
        };
        assert_eq!(add("infiniband/mlx5_0", "mlx5_core", "1: DOWN\n"), "[] port");
        assert_eq!(add("infiniband/mlx5_1", "mlx5_core", "4: ACTIVE\n"), "[Ucx, Ofi] mlx5_1");
        assert_eq!(add("infiniband/rdmap0s6", "efa", "4: ACTIVE\n"), "[Ofi] rdmap0s6");
        assert_eq!(add("cxi/cxi0", "cxi_ss1", ""), "[Ofi] cxi0");
        fs::remove_dir_all(classes).unwrap();
    }
}
