//! The endpoints of simulated processes, stepped by one thread in a random order.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::{Destination, Endpoint, Envelope, Mode, Pattern};
use crate::base::settings::SingleCopy;
use crate::completion::Watched;
use crate::datatype::Buffer;
use crate::job::Peer;
use crate::node::Node;
use crate::testing::{local_peers, router};
use crate::transport::Activity;

fn endpoints(processes: u32, single_copy: bool, unexpected: usize) -> Vec<Endpoint> {
    let nodes = Node::simulate(processes, single_copy);
    let peers = local_peers(nodes[0]);
    nodes.into_iter().map(|node| Endpoint::new(router(node, peers, SingleCopy::Auto), 1, unexpected)).collect()
}

fn settle(endpoints: &mut [Endpoint]) {
    while endpoints.iter_mut().map(Endpoint::progress).max() != Some(Activity::Idle) {}
}

/// Posts every send and then every receive, in the given orders, and checks what arrives.
fn exchange(endpoints: &mut [Endpoint], messages: &[(usize, usize, usize, bool)], steps: &[usize]) {
    let payload = |id: usize, len: usize| [id as u8, 1, (id >> 8) as u8].repeat(len.div_ceil(3))[..len].to_vec();
    let (mut steps, mut requests, mut received) = (steps.iter().cycle(), Vec::<Watched>::new(), Vec::new());
    let mut to_receive = messages.iter().enumerate();
    let mut receive_next = |endpoints: &mut [Endpoint], requests: &mut Vec<Watched>| {
        let (id, &(from, to, len, _)) = to_receive.next()?;
        let buffer = Buffer::from_vec(vec![0; len]);
        requests.push(endpoints[to].receive(Peer::at(from), Pattern::new(0, from as i32, -1), buffer.clone()));
        received.push((buffer, payload(id, len)));
        Some(())
    };
    for (id, &(from, to, len, synchronous)) in messages.iter().enumerate() {
        let (envelope, buffer) = (Envelope::new(0, from as i32, id as i32), Buffer::from_vec(payload(id, len)));
        let mode = if synchronous { Mode::Synchronous } else { Mode::Standard };
        let to = Destination { peer: Peer::at(to), rank: to as i32 };
        requests.push(endpoints[from].send(to, envelope, &buffer, mode).0);
        let step = *steps.next().unwrap();
        endpoints[step % endpoints.len()].progress();
        for _ in 0..step % 5 / 2 {
            receive_next(endpoints, &mut requests);
        }
    }
    while receive_next(endpoints, &mut requests).is_some() {}
    settle(endpoints);
    assert!(requests.iter().all(|request| request.is_complete() && request.outcome().error.is_none()));
    assert!(received.iter().all(|(buffer, expected)| buffer.to_vec() == *expected));
    assert!(
        endpoints
            .iter()
            .map(Endpoint::statistics)
            .all(|left| left.posted + left.unexpected + left.unexpected_bytes == 0)
    );
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 24, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn messages_arrive_whole_and_in_order(
        messages in prop::collection::vec((0..3usize, 0..3usize, prop_oneof![8 => 0..40usize, 3 => 0..20_000usize, 1 => 0..700_000usize], any::<bool>()), 0..200),
        steps in prop::collection::vec(0..1000usize, 1..50),
        single_copy: bool,
    ) {
        exchange(&mut endpoints(3, single_copy, 4096), &messages, &steps);
    }
}

#[test]
fn a_thousand_senders_share_one_receiver() {
    let messages: Vec<_> = (0..40_000).map(|id| (id * 7 % 1000, 0, id % 50, id % 11 == 0)).collect();
    exchange(&mut endpoints(1000, false, 1 << 20), &messages, &[0, 4, 17, 333, 1, 9, 0]);
}
