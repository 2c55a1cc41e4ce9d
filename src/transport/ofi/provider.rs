//! Which of libfabric's providers to use, and what they do not say of themselves.

use super::fabric::{Device, Waiting};
use crate::transport::network::Scope;

struct Known {
    name: &'static str,
    is_rdma: bool,
    waiting: Waiting,
}

/// The best first. Where two can drive one card, the first is the one that its maker recommends or that is tested here.
const KNOWN: [Known; 7] = [
    // An event that comes just as the descriptor is armed can be missed.
    Known { name: "cxi", is_rdma: true, waiting: Waiting::Unreliable },
    Known { name: "efa", is_rdma: true, waiting: Waiting::Reliable },
    // It accepts a request for a wait object, and aborts when that is used.
    Known { name: "opx", is_rdma: true, waiting: Waiting::Never },
    Known { name: "verbs;ofi_rxm", is_rdma: true, waiting: Waiting::Reliable },
    // Its descriptor is fed by a thread that runs only inside `fi_wait`.
    Known { name: "psm3", is_rdma: true, waiting: Waiting::Never },
    Known { name: "tcp", is_rdma: false, waiting: Waiting::Reliable },
    Known { name: "tcp;ofi_rxm", is_rdma: false, waiting: Waiting::Reliable },
];

fn known(device: &Device) -> Option<&'static Known> {
    KNOWN.iter().find(|known| known.name == device.provider)
}

pub fn waiting(device: &Device) -> Waiting {
    known(device).map_or(Waiting::Unreliable, |known| known.waiting)
}

/// Over verbs, RxM crashes if it closes a connection on which a message has arrived unread. That cannot be ruled out, since
/// the card delivers at any time. So its endpoints are left for the process's exit.
pub fn may_close(device: &Device) -> bool {
    device.provider != "verbs;ofi_rxm"
}

pub fn is_rdma(device: &Device) -> bool {
    known(device).is_some_and(|known| known.is_rdma)
}

/// The names of the providers that [`Scope::RdmaOnly`] admits.
pub fn rdma_names() -> String {
    Vec::from_iter(KNOWN.iter().filter(|known| known.is_rdma).map(|known| known.name)).join(", ")
}

/// The one to use among those that `devices` have, if `scope` admits any. Unknown ones come last, in libfabric's order.
pub fn best<'a>(devices: impl Iterator<Item = &'a Device>, scope: Scope) -> Option<&'a str> {
    let rank = |device: &&Device| KNOWN.iter().position(|known| known.name == device.provider).unwrap_or(KNOWN.len());
    devices.filter(|device| admits(scope, device)).min_by_key(rank).map(|device| &*device.provider)
}

pub fn admits(scope: Scope, device: &Device) -> bool {
    // That fabric of EFA carries no more than a packet. `tcp` offers no address where its setting names no interface.
    let is_useless = device.fabric == "efa-direct" || device.provider.starts_with("tcp") && device.lacks_address;
    // An iWARP card listens on a TCP port, for anyone.
    !is_useless && !device.is_down && (scope == Scope::Any || is_rdma(device) && !device.is_iwarp)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn device(provider: &str, fabric: &str) -> Device {
        Device { provider: provider.into(), fabric: fabric.into(), ..Device::default() }
    }

    #[test]
    fn a_card_is_preferred_to_sockets_and_a_known_provider_to_an_unknown_one() {
        let devices =
            ["udp;ofi_rxd", "sockets", "tcp;ofi_rxm", "tcp", "psm3", "verbs;ofi_rxm"].map(|it| device(it, ""));
        let best = |count, scope| best(devices[..count].iter(), scope);
        assert_eq!([6, 4, 2].map(|count| best(count, Scope::Any)), ["verbs;ofi_rxm", "tcp", "udp;ofi_rxd"].map(Some));
        assert_eq!([5, 4].map(|count| best(count, Scope::RdmaOnly)), [Some("psm3"), None]);
    }

    #[test]
    fn some_devices_of_a_good_provider_are_left_out() {
        let admitted = |device: Device| [Scope::RdmaOnly, Scope::Any].map(|scope| admits(scope, &device));
        assert_eq!(admitted(device("efa", "efa")), [true, true]);
        assert_eq!(admitted(device("efa", "efa-direct")), [false, false]);
        assert_eq!(admitted(Device { is_down: true, ..device("cxi", "cxi") }), [false, false]);
        assert_eq!(admitted(Device { lacks_address: true, ..device("tcp", "tcp") }), [false, false]);
        assert_eq!(admitted(Device { is_iwarp: true, ..device("verbs;ofi_rxm", "Ethernet-iWARP") }), [false, true]);
    }
}
