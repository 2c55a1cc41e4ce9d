//! Gives each thread that calls MPI a recorder. A thread that ends leaves its own to a later one.

use std::cell::{Cell, RefCell};
use std::mem::ManuallyDrop;

use parking_lot::Mutex;

use super::recorder::Recorder;
use super::records::ThreadRecords;
use super::run::{self, Run};
use crate::base::error::Result;
use crate::launch::fatal;

/// Also locked while a recorder is made.
#[expect(clippy::vec_box, reason = "threads hold them boxed")]
static SPARE: Mutex<Vec<Box<Recorder>>> = Mutex::new(Vec::new());

thread_local! {
    /// It has no destructor, so the main thread still has it in the program's exit handlers.
    static RECORDER: ManuallyDrop<RefCell<Option<Box<Recorder>>>> = const { ManuallyDrop::new(RefCell::new(None)) };
    /// Whether this thread has tried to get one. Its end hands the recorder on.
    static HAS_ASKED: HandOver = const { HandOver(Cell::new(false)) };
}

struct HandOver(Cell<bool>);

impl Drop for HandOver {
    fn drop(&mut self) {
        SPARE.lock().extend(RECORDER.with(|recorder| recorder.take()));
    }
}

fn attach(run: &'static Run, is_main: bool) -> Result<()> {
    let mut spare = SPARE.lock();
    let create = || ThreadRecords::create(run.node, run.records, run.job.size(), run.events);
    let mut recorder = spare.pop().map_or_else(|| create().map(|records| Recorder::new(run, records).into()), Ok)?;
    recorder.attach(is_main);
    RECORDER.with(|own| own.replace(Some(recorder)));
    Ok(())
}

/// For the thread that starts MPI, whose time counts from now until the end.
pub fn start(run: &'static Run) -> Result<()> {
    attach(run, true)
}

/// Does nothing on a thread that has none.
#[inline(always)]
pub fn with_recorder(work: impl FnOnce(&mut Recorder)) {
    RECORDER.with(
        #[inline(always)]
        |own| {
            if let Ok(mut own) = own.try_borrow_mut()
                && let Some(recorder) = own.as_deref_mut()
            {
                work(recorder);
            }
        },
    );
}

/// The same, but first gets this thread one if it can.
#[inline(always)]
pub fn with_own_recorder(work: impl FnOnce(&mut Recorder)) {
    if RECORDER.with(|own| own.try_borrow().is_ok_and(|own| own.is_none())) {
        attach_at_first_call();
    }
    with_recorder(work);
}

#[cold]
fn attach_at_first_call() {
    if let Some(run) = run::get()
        && HAS_ASKED.try_with(|asked| !asked.0.replace(true)) == Ok(true)
        && let Err(cause) = attach(run, false)
    {
        fatal::report(format_args!("warning: the profile leaves a thread out: {}", cause.message()));
    }
}
