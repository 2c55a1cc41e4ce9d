//! Which of a provider's devices a process takes.

use std::cmp::Reverse;

use super::fabric::Device;
use super::provider;
use crate::sys::cores::MASK_WORDS;

/// Where a process runs.
pub struct Place {
    pub cores: [u64; MASK_WORDS],
    /// Differs between neighbouring processes, so that they spread over cards that are equally near.
    pub turn: usize,
    pub is_whole_job_here: bool,
}

/// The index of the device to use among those of one provider, of which there is at least one.
pub fn choose(devices: &[&Device], place: &Place) -> usize {
    if !provider::is_rdma(devices[0]) {
        // libfabric lists the fastest interface first.
        return devices.iter().position(|device| device.is_loopback == place.is_whole_job_here).unwrap_or(0);
    }
    // Cards on different fabrics may not reach each other, and a card is listed once for each of its addresses.
    let mut cards = Vec::<(usize, &Device)>::new();
    for (index, device) in devices.iter().enumerate().filter(|(_, device)| device.fabric == devices[0].fabric) {
        if cards.iter().all(|(_, card)| card.domain != device.domain) {
            cards.push((index, device));
        }
    }
    let distance = |card: &Device| {
        Reverse(card.near_cores.iter().zip(place.cores).map(|(near, ours)| (near & ours).count_ones()).sum::<u32>())
    };
    let least = cards.iter().map(|(_, card)| distance(card)).min();
    cards.retain(|(_, card)| Some(distance(card)) == least);
    cards[place.turn % cards.len()].0
}

#[cfg(test)]
mod tests {
    use super::*;

    fn place(cores: u64, turn: usize, is_whole_job_here: bool) -> Place {
        Place { cores: std::array::from_fn(|word| if word == 0 { cores } else { 0 }), turn, is_whole_job_here }
    }

    #[test]
    fn processes_share_out_the_nearest_cards_of_one_fabric() {
        let cards = [("a", "0", 0x0f), ("a", "0", 0x0f), ("a", "1", 0x0f), ("b", "2", 0xf0), ("a", "3", 0xf0)];
        let cards = cards.map(|(fabric, domain, near)| Device {
            provider: "verbs;ofi_rxm".into(),
            fabric: fabric.into(),
            domain: domain.into(),
            near_cores: vec![near],
            ..Device::default()
        });
        let turns = |cores| [0, 1, 2].map(|turn| choose(&cards.each_ref(), &place(cores, turn, false)));
        assert_eq!([0x02, 0x40, 0xff, 0x100].map(turns), [[0, 2, 0], [4, 4, 4], [0, 2, 4], [0, 2, 4]]);
    }

    #[test]
    fn sockets_use_loopback_just_when_the_job_is_on_one_host() {
        let [card, loopback] = [false, true].map(|is_loopback| Device { is_loopback, ..Device::default() });
        assert_eq!(choose(&[&card, &loopback], &place(1, 1, true)), 1);
        assert_eq!(choose(&[&loopback, &card, &card], &place(1, 2, false)), 1);
        assert_eq!(choose(&[&card], &place(1, 1, true)), 0);
    }
}
