//! `mpiexec`, for one machine: it starts the ranks, serves them PMI-1, forwards their output and sees them all end.
//!
//! The main thread watches the ranks and never blocks on them. Output has a thread of its own, so a slow reader holds
//! up neither PMI nor Ctrl-C.

mod cause;
mod hosts;
mod job;
mod options;
mod output;
mod placement;
mod server;
mod spawn;
mod sys;
mod text_file;

use std::ffi::OsString;

pub use options::Program;
use options::Request;

use crate::{Result, VERSION, say};

/// `prepare` sees each program before any starts.
pub fn run(arguments: Vec<OsString>, prepare: impl FnMut(&mut Program) -> Result<()>) -> Result<()> {
    match options::parse(arguments)? {
        Request::Help => say(options::HELP),
        Request::Version => say(format!("mpiexec (Volley) {VERSION}")),
        Request::Launch(mut options) => {
            options.programs.iter_mut().try_for_each(prepare)?;
            job::run(&options)
        }
    }
}
