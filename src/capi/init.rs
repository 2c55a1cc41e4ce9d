//! Starting and ending the world model.

use std::cell::Cell;
use std::ffi::{c_char, c_int};
use std::sync::OnceLock;

use super::attribute::ENVIRONMENT;
use super::ffi::initial_errhandler;
use super::prelude::lifetime::WorldStage;
use super::prelude::*;
use super::{session, startup};
use crate::base::error::Class;
use crate::coll;
use crate::comm::Comm;
use crate::diagnosis::WaitMonitor;
use crate::engine;
use crate::job;
use crate::launch::fatal;
use crate::object::Value;
use crate::sys::stack;

/// The levels of thread support, ascending.
pub const LEVELS: [(i32, &str); 4] = [
    (abi::MPI_THREAD_SINGLE, "MPI_THREAD_SINGLE"),
    (abi::MPI_THREAD_FUNNELED, "MPI_THREAD_FUNNELED"),
    (abi::MPI_THREAD_SERIALIZED, "MPI_THREAD_SERIALIZED"),
    (abi::MPI_THREAD_MULTIPLE, "MPI_THREAD_MULTIPLE"),
];

/// The level of thread support that `MPI_Init` gave.
static LEVEL: OnceLock<i32> = OnceLock::new();

thread_local! {
    /// Whether this thread initialized MPI. Asking for `thread::current` would leave a block that valgrind reports.
    static IS_MAIN: Cell<bool> = const { Cell::new(false) };
}

fn init(required: i32) -> Result<i32> {
    if !WorldStage::Starting.advance() {
        return Err(error!(Other, "MPI has been initialized before, and can be only once"));
    }
    let (level, name) = LEVELS.into_iter().find(|&(level, _)| level >= required).unwrap_or(LEVELS[3]);
    let engine = startup::start(level == abi::MPI_THREAD_MULTIPLE)?;
    LEVEL.get_or_init(|| level);
    IS_MAIN.set(true);

    let (launcher, job) = (engine.launcher(), job::get()?);
    for (key, value) in [(abi::MPI_APPNUM, launcher.appnum()), (abi::MPI_UNIVERSE_SIZE, launcher.universe_size())] {
        value.into_iter().for_each(|value| ENVIRONMENT.predefine(key, Value::int(value)));
    }
    ENVIRONMENT.predefine(abi::MPIX_FT, Value::int(launcher.tolerates_failures().into()));
    let environment = Handle::<Info>::named("MPI_INFO_ENV").get("info")?;
    environment.set("maxprocs", &job.size().to_string());
    environment.set("thread_level", name);
    super::info::add_requests(&environment);

    for (name, comm) in [("MPI_COMM_WORLD", Comm::world(job)), ("MPI_COMM_SELF", Comm::alone(job))] {
        initial_errhandler().into_iter().for_each(|errhandler| comm.meta.set_errhandler(errhandler));
        abi::define(name, Arc::new(comm));
    }
    lifetime::open();
    WorldStage::Running.advance();
    Ok(level)
}

pub fn is_main_thread() -> bool {
    IS_MAIN.get()
}

pub fn level() -> Result<i32> {
    LEVEL.get().copied().ok_or_else(|| lifetime::no_world("this call"))
}

/// Initializes MPI, for a program with one thread.
pub fn MPI_Init(_argc: *mut c_int, _argv: *mut *mut *mut c_char) -> Result<()> {
    init(abi::MPI_THREAD_SINGLE).map(drop)
}

/// Initializes MPI, with the level of thread support that the program asks for.
pub fn MPI_Init_thread(
    _argc: *mut c_int,
    _argv: *mut *mut *mut c_char,
    required: i32,
    provided: Out<i32>,
) -> Result<()> {
    provided.set(init(required)?)
}

/// Ends the use of MPI, together with all other processes.
pub fn MPI_Finalize() -> Result<()> {
    let [world, alone] = ["MPI_COMM_WORLD", "MPI_COMM_SELF"].map(Handle::<Comm>::named);
    let (world, alone) = (world.get("comm")?.clone(), alone.get("comm")?.clone());
    if !WorldStage::Finishing.advance() {
        return Err(error!(Other, "MPI is being finalized already"));
    }
    // In this order. The others wait for this process, so it goes on after an error that the handler lets pass.
    let steps: &[(&Comm, &dyn Fn() -> Result<()>)] = &[
        (&alone, &|| alone.meta.delete_attributes()),
        (&world, &|| world.meta.delete_attributes()),
        (&world, &|| {
            if !startup::keeps_engine() {
                WaitMonitor::note_finishing();
            }
            world.team().finish()
        }),
        (&world, &|| if startup::keeps_engine() { Ok(()) } else { coll::check_nothing_left() }),
    ];
    for (comm, step) in steps {
        // Neither of these classes leaves anything to do or to report.
        if let Some(error) = step().err().filter(|error| !matches!(error.class(), Class::ProcFailed | Class::Revoked)) {
            report(error, "MPI_Finalize", Kind::Comm, comm.meta.handle());
        }
    }
    crate::names::unpublish_all();
    lifetime::close();
    let finished = if startup::keeps_engine() {
        session::finish_freed(None);
        Ok(())
    } else {
        engine::get()?.finish()
    };
    abi::undefine::<Comm>("MPI_COMM_SELF");
    abi::undefine::<Comm>("MPI_COMM_WORLD");
    WorldStage::Finalized.advance();
    startup::finish_if_exiting();
    finished
}

/// Ends every process of the job, with `errorcode` as its exit status. With fault tolerance, `MPI_COMM_SELF` ends only this.
pub fn MPI_Abort(comm: Handle<Comm>, errorcode: i32) -> Result<()> {
    let place = stack::place_of("MPI_Abort");
    if engine::get().is_ok_and(|engine| engine.launcher().tolerates_failures())
        && comm.get("comm").is_ok_and(|comm| comm.size() == 1 && !comm.is_inter())
    {
        fatal::end_alone(
            errorcode,
            format_args!("MPI_Abort: the program ends this rank with error code {errorcode}{place}"),
        )
    }
    fatal::abort(errorcode, format_args!("MPI_Abort: the program ends the job with error code {errorcode}{place}"))
}

/// Tells whether `MPI_Init` has been called.
pub fn MPI_Initialized(flag: Out<bool>) -> Result<()> {
    flag.set(WorldStage::Running.has_reached())
}

/// Tells whether `MPI_Finalize` has completed.
pub fn MPI_Finalized(flag: Out<bool>) -> Result<()> {
    flag.set(WorldStage::Finalized.has_reached())
}

/// Gets the level of thread support.
pub fn MPI_Query_thread(provided: Out<i32>) -> Result<()> {
    provided.set(level()?)
}

/// Tells whether this is the thread that initialized MPI.
pub fn MPI_Is_thread_main(flag: Out<bool>) -> Result<()> {
    level()?;
    flag.set(IS_MAIN.get())
}
