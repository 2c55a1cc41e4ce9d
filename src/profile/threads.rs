//! Gives each thread that calls MPI a recorder. A thread that ends leaves its own to a later one.

use std::cell::{Cell, RefCell};
use std::mem::ManuallyDrop;

use parking_lot::Mutex;

use super::recorder::Recorder;
use super::records::ThreadRecords;
use super::run::{self, Run};
use crate::base::call::CallSite;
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

/// Returns whether this thread has a recorder.
#[inline(always)]
pub fn with_recorder(work: impl FnOnce(&mut Recorder)) -> bool {
    RECORDER.with(|own| own.try_borrow_mut().is_ok_and(|mut own| own.as_deref_mut().map(work).is_some()))
}

#[inline(always)]
pub fn begin(site: CallSite) {
    if !with_recorder(|recorder| recorder.begin(site)) {
        begin_first(site);
    }
}

#[cold]
fn begin_first(site: CallSite) {
    let Some(run) = run::get().filter(|_| HAS_ASKED.try_with(|asked| !asked.0.replace(true)) == Ok(true)) else {
        return;
    };
    match attach(run, false) {
        Ok(()) => _ = with_recorder(|recorder| recorder.begin(site)),
        Err(cause) => fatal::report(format_args!("warning: the profile leaves a thread out: {}", cause.message())),
    }
}
