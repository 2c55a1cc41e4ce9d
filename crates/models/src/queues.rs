//! The ring, with two slots so that it wraps at once. A cell stands in for each payload.

use loom::cell::UnsafeCell;
use loom::thread;

use crate::ring::{Consumer, Producer, Ring, Stamp};
use crate::{explore, leak};

const ARENA: usize = 128;
const LEN: usize = 64;

#[derive(Default)]
struct Queue {
    ring: Ring<2>,
    arena: [UnsafeCell<u64>; ARENA / LEN],
}

// SAFETY: that the ring orders all accesses to the cells is what loom checks here.
unsafe impl Sync for Queue {}

fn produce(queue: &'static Queue, sole: bool, values: &'static [u64]) -> thread::JoinHandle<()> {
    thread::spawn(move || {
        let mut producer = Producer::new(&queue.ring, ARENA, sole);
        for &value in values {
            let reservation = until(|| producer.reserve(LEN));
            // SAFETY: loom fails the test if this races.
            queue.arena[reservation.offset / LEN].with_mut(|cell| unsafe { *cell = value });
            reservation.publish(Stamp::new(0, 0, LEN), &[value]);
        }
    })
}

fn consume(queue: &Queue, count: usize) -> Vec<u64> {
    let mut consumer = Consumer::new(&queue.ring, ARENA);
    let next = |_| {
        let head = consumer.head();
        let len = until(|| head.stamp()).size();
        // SAFETY: loom fails the test if this races.
        let payload = queue.arena[consumer.offset(len) / LEN].with(|cell| unsafe { *cell });
        assert_eq!(head.slot.word(0), payload);
        consumer.release(len);
        payload
    };
    (0..count).map(next).collect()
}

fn until<T>(mut attempt: impl FnMut() -> Option<T>) -> T {
    loop {
        match attempt() {
            Some(value) => return value,
            None => thread::yield_now(),
        }
    }
}

#[test]
fn a_fastbox_delivers_in_order_across_a_wrap() {
    explore(3, || {
        let queue = leak(Queue::default());
        let producer = produce(queue, true, &[1, 2, 3]);
        assert_eq!(consume(queue, 3), [1, 2, 3]);
        producer.join().unwrap();
    });
}

#[test]
fn a_shared_queue_gives_each_sender_its_own_slot() {
    explore(3, || {
        let queue = leak(Queue::default());
        let producers = [produce(queue, false, &[1]), produce(queue, false, &[10])];
        assert_eq!(consume(queue, 2).iter().sum::<u64>(), 11);
        producers.into_iter().for_each(|producer| producer.join().unwrap());
    });
}
