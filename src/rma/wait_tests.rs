//! Busy gates and failed peers, on a simulated node whose two ranks are stepped in one thread.

use std::sync::Arc;

use super::atomic::Update;
use super::frames::{Action, Frame, Refusal, Space};
use super::memory::Memory;
use super::origin::{Attempt, Expected, WindowPromise};
use super::region::SharedRegion;
use super::service::Service;
use super::shapes::Shape;
use super::state::WindowState;
use crate::base::error::Class;
use crate::base::settings::SingleCopy;
use crate::completion::{Awaited, Records};
use crate::datatype::{Buffer, Predefined};
use crate::job::Peer;
use crate::node::Node;
use crate::op::Builtin;
use crate::transport::{Activity, Body, Flow, Router};
use crate::worker::{Server, Service as _};
use crate::{error, testing};

const WINDOW: u64 = 1;
/// Too many bytes for atomics.
const SIZE: usize = 16;

struct Rank {
    service: Service,
    router: Router,
    state: Arc<WindowState>,
    memory: Buffer,
    other: Peer,
}

/// The ranks of a window whose memory is in their shared region.
fn ranks() -> [Rank; 2] {
    let (nodes, header) = (Node::simulate(2, false), SharedRegion::header_size(2));
    let (offset, len) = (nodes[0].memory.allocate(header + 2 * SIZE).unwrap().offset(), header + 2 * SIZE);
    [0, 1].map(|rank| {
        let (node, peers) = (nodes[rank], testing::local_peers(nodes[rank]));
        let region = SharedRegion::join(node, node.processes().into(), offset, len, 0..0).unwrap();
        let memory = region.part(header..len).slice(rank * SIZE, SIZE);
        let state =
            Arc::new(WindowState::new(WINDOW, Memory::Fixed(memory.clone()), Shape { size: SIZE, unit: 1 }, region));
        let mut service = Service::new(node, peers);
        service.target.open(state.clone());
        let router = testing::router(node, peers, SingleCopy::Never);
        Rank { service, router, state, memory, other: Peer::at(1 - rank) }
    })
}

fn access(action: Action) -> Frame {
    Frame::Access { action, space: Space::Window(WINDOW), offset: 0, len: SIZE }
}

fn sum() -> Frame {
    access(Action::Accumulate(Update::new(Builtin::Sum, Predefined::Uint8).unwrap()))
}

impl Rank {
    fn step(&mut self) -> Activity {
        self.service.progress(&mut self.router, Server::Program)
    }

    /// The frame's number, or `None` if there is no room.
    fn send(&mut self, frame: Frame, payload: &[u8], expected: Option<Expected>) -> Option<u64> {
        let mut attempt = Attempt { expected, ..Attempt::default() };
        self.service.origin.send(&mut self.router, self.other, frame, Body::Bytes(payload), &mut attempt)
    }

    /// Hands over a frame as the network does, which cannot keep it.
    fn receive_from_network(&mut self, frame: Frame, payload: &[u8]) {
        assert!(self.service.receive(self.other, frame.encode(), payload.into(), Server::Program) == Flow::Continue);
    }

    fn lose_other(&self) {
        let peers = self.router.peers();
        peers.fail(peers.process(self.other), error!(ProcFailed, "lost"));
    }
}

#[test]
fn a_failure_ends_a_fetch_and_its_late_answer_is_dropped() {
    let [mut origin, mut target] = ranks();
    target.memory.write(0, &[7; SIZE]);
    let (result, (request, promise)) = (Buffer::from_vec(vec![0; SIZE]), Records::new(None).begin(0, Awaited::Other));
    let promise = Some(WindowPromise { promise, window: WINDOW });
    origin.send(access(Action::Get), &[], Some(Expected { promise, ..Expected::bytes(result.clone()) })).unwrap();
    origin.step();
    assert!(!request.is_complete() && origin.service.check(origin.other).is_ok());

    origin.lose_other();
    assert_eq!(origin.step(), Activity::Moved);
    assert_eq!(request.outcome().into_result().unwrap_err().message(), "lost");
    assert_eq!([target.step(), origin.step()], [Activity::Moved; 2]);
    assert_eq!(result.to_vec(), [0; SIZE]);
}

#[test]
fn a_failure_ends_the_wait_for_room() {
    let [mut origin, _target] = ranks();
    assert!((0..100_000).any(|_| origin.send(access(Action::Put), &[1; SIZE], None).is_none()));
    assert_eq!(origin.step(), Activity::Stalled);

    origin.lose_other();
    assert_eq!(origin.service.check(origin.other).unwrap_err().class(), Class::ProcFailed);
    assert_eq!((origin.step(), origin.service.origin.incomplete()), (Activity::Idle, &[][..]));
}

#[test]
fn a_frame_stays_in_its_queue_while_the_gate_is_locked() {
    let [mut origin, mut target] = ranks();
    origin.send(sum(), &[2; SIZE], None).unwrap();
    let flush = origin.send(Frame::Flush, &[], Some(Expected::default())).unwrap();
    let while_locked = || [target.step(), target.step()];
    assert_eq!(origin.state.region.gate(1).try_exclusive(false, while_locked), Some([Activity::Stalled; 2]));
    origin.step();
    assert!(!origin.service.origin.is_done(origin.other, flush));

    assert_eq!(target.step(), Activity::Moved);
    origin.step();
    assert!(origin.service.origin.is_done(origin.other, flush));
    assert_eq!(target.memory.to_vec(), [2; SIZE]);
}

#[test]
fn frames_from_the_network_wait_in_order_for_atomics_in_flight() {
    let [local, mut target] = ranks();
    let atomics = local.state.region.gate(1).try_atomics().unwrap();
    target.receive_from_network(sum(), &[2; SIZE]);
    target.receive_from_network(access(Action::Put), &[5; SIZE]);
    target.receive_from_network(sum(), &[1; SIZE]);
    assert_eq!((target.step(), target.memory.to_vec()), (Activity::Stalled, vec![0; SIZE]));

    drop(atomics);
    assert_eq!((target.step(), target.memory.to_vec()), (Activity::Moved, vec![6; SIZE]));
}

#[test]
fn a_gate_that_a_failed_rank_keeps_busy_gives_errors() {
    let [failed, mut target] = ranks();
    let _never_end = failed.state.region.gate(1).try_atomics().unwrap();
    target.receive_from_network(sum(), &[2; SIZE]);
    assert_eq!(target.service.serve_deferred(Server::Program), Activity::Stalled);

    target.lose_other();
    assert_eq!(target.service.serve_deferred(Server::Program), Activity::Moved);
    let refused = Frame::Refused { window: WINDOW, offset: 0, answered: false, cause: Refusal::Failure };
    assert_eq!(Vec::from_iter(target.service.target.outbox.iter().map(|reply| reply.1)), [refused]);
    assert_eq!(Frame::decode(refused.encode()), Some(refused));

    let region = &target.state.region;
    let direct = region.retry_at_gate(target.router.peers(), 1, || region.gate(1).try_exclusive(false, || ()));
    assert_eq!((direct.unwrap_err().message(), target.memory.to_vec()), ("lost", vec![0; SIZE]));
}
