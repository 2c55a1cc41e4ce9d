//! Whole calls in a simulated job, whose rank 0 dies while the others wait for it in each possible way.

use super::region::lock_denied;
use super::{FlushKind, Hints, LockKind, TargetBuffer, Window};
use crate::base::error::Result;
use crate::datatype::{Buffer, Predefined};
use crate::p2p::Mode;
use crate::request::Request;
use crate::simulation::{Rank, explore};
use crate::sys::sync::yield_now;
use crate::testing::heap;
use crate::worker::{WorkerSet, pool};

const SIZE: usize = 40_000;

fn start_of(rank: usize, count: usize) -> TargetBuffer<'static> {
    TargetBuffer { rank: rank as i32, displacement: 0, count, datatype: Predefined::Byte.datatype() }
}

/// Makes a window, in which rank 0 locks rank 1 and then dies. The others run `wait`, which has to fail, before or after
/// they learn of that.
fn outlive_rank_zero(rank: &Rank, wait: impl FnOnce(&Window, usize) -> Result<()>) {
    let (world, len) = (&rank.world, [8, 3000, SIZE][rank.common_rng().usize(..3)]);
    let window = Window::create(world, heap::leak(SIZE), 1, Hints::default()).unwrap();
    if world.rank() == 0 {
        window.lock(1, Some(LockKind::Exclusive)).unwrap();
        world.team().barrier().unwrap();
        (1..world.size()).for_each(|_| _ = world.channel.irecv(Buffer::empty(), None, Some(0)).wait());
        rank.die()
    }
    world.team().barrier().unwrap();
    let _may_end_either_way = world.channel.isend(&Buffer::empty(), 0, 0, Mode::Standard).wait();
    let error = wait(&window, len).unwrap_err();
    assert!(
        ["rank 0 has died", "rank 0 has failed", lock_denied("rank 1").message()].contains(&error.message()),
        "{}",
        error.message()
    );
}

/// Repeats an access that may succeed while rank 0 still lives.
fn repeat(mut access: impl FnMut() -> Result<()>) -> Result<()> {
    (0..100_000).try_for_each(|_| {
        // A single copy neither makes progress nor lets another rank run.
        pool().test(WorkerSet::ALL);
        yield_now();
        access()
    })
}

#[test]
fn an_epoch_under_a_lock_that_the_dead_rank_holds_fails_and_ends() {
    explore(20, 2..=4, |rank| {
        outlive_rank_zero(rank, |window, len| {
            let put = || window.put::<()>(&Buffer::from_vec(vec![1; len]), start_of(1, len));
            let outcome = match window.rank() % 2 {
                0 => window.lock_all(false).and_then(|()| put().and(window.unlock_all())),
                _ => window.lock(1, Some(LockKind::Shared)).and_then(|()| put().and(window.unlock(1))),
            };
            window.epochs.require_closed().unwrap();
            (0..100).for_each(|_| _ = (pool().test(WorkerSet::ALL), yield_now()));
            assert!(window.memory_of(window.rank()).unwrap().to_vec() == [0; SIZE], "a put was made without its lock");
            outcome
        })
    });
}

#[test]
fn a_flush_fails_only_for_the_dead_rank_and_an_unlock_ends_the_epoch() {
    explore(20, 3..=4, |rank| {
        outlive_rank_zero(rank, |window, len| {
            let (data, next) = (Buffer::from_vec(vec![1; len]), 1 + window.rank() % (rank.world.size() - 1));
            let put =
                |to| window.put(&data, start_of(to, len)).and_then(|()| window.flush(to as i32, FlushKind::Remote));
            window.lock_all(true).unwrap();
            repeat(|| put(0)).unwrap_err();
            put(next).unwrap();
            let outcome = window.unlock_all();
            window.epochs.require_closed().unwrap();
            outcome
        })
    });
}

#[test]
fn a_request_to_the_dead_rank_fails() {
    explore(20, 2..=4, |rank| {
        outlive_rank_zero(rank, |window, len| {
            let result = Buffer::from_vec(vec![1; len]);
            window.lock(0, None).unwrap();
            repeat(|| window.get::<Request>(&result, start_of(0, len))?.wait().map(drop))
        })
    });
}

#[test]
fn active_epochs_with_the_dead_rank_fail() {
    explore(20, 2..=4, |rank| {
        outlive_rank_zero(rank, |window, len| {
            let dead = window.group().subgroup([0]);
            if len == SIZE {
                window.start(&dead, false)
            } else {
                window.post(&dead, false).and_then(|()| window.wait())
            }
        })
    });
}

/// With more ranks, its barrier may wait for a live rank that has already left with the error.
#[test]
fn a_fence_with_the_dead_rank_fails() {
    explore(20, 2..=2, |rank| outlive_rank_zero(rank, |window, _| window.fence(true)));
}
