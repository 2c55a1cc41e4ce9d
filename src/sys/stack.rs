//! The program's frames on the calling thread's stack, found by the compiler's unwinder.
//!
//! Nothing here takes the lock that the loader holds while constructors run, since a constructor may be waiting in MPI.

use std::ffi::{c_int, c_void};
use std::ops::ControlFlow::{self, Break, Continue};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::ptr;
use std::sync::Arc;

use parking_lot::Mutex;
use rustix::time::{ClockId, clock_gettime};

use super::loader::{self, CodeFiles};
use super::places::{self, Frame, Resolver};
use super::source_lines::SourceLines;
use super::{signals, thread_sanitizer};

/// Enough to get past the functions of a PMPI tool.
const CALLERS: usize = 6;
/// How the names begin of the libraries that bind Fortran and C++ to the C functions: ours, and those of other MPIs.
const BINDINGS: [&str; 9] = [
    "libvolleyfort",
    "libmpifort",
    "libmpichfort",
    "libmpi_mpifh",
    "libmpi_usempi",
    "libmpi_ilp64",
    "libmpicxx",
    "libmpichcxx",
    "libmpi_cxx",
];
/// How long a report waits for debug information, which may be huge or on a stalled file system.
const LIMIT_SECONDS: i64 = 10;

type Visit<'a> = &'a mut dyn FnMut(usize, bool) -> ControlFlow<()>;

unsafe extern "C" {
    fn _Unwind_Backtrace(step: unsafe extern "C" fn(*mut c_void, *mut c_void) -> c_int, data: *mut c_void) -> c_int;
    fn _Unwind_GetIPInfo(context: *mut c_void, is_interrupted: *mut c_int) -> usize;
}

/// Gives `visit` an address within each frame's instruction, from the innermost, and whether a signal has interrupted it.
pub(super) fn unwind(mut visit: Visit) {
    unsafe extern "C" fn step(context: *mut c_void, visit: *mut c_void) -> c_int {
        const END_OF_STACK: c_int = 5;
        let mut is_interrupted = 0;
        // SAFETY: the unwinder gives its context, and passes on the closure below.
        let (next, visit) = unsafe { (_Unwind_GetIPInfo(context, &mut is_interrupted), &mut *visit.cast::<Visit>()) };
        // The byte before a return address is in the call instruction, and so on the call's source line.
        let address = next.wrapping_sub(usize::from(is_interrupted == 0));
        if visit(address, is_interrupted != 0).is_break() { END_OF_STACK } else { 0 }
    }
    // SAFETY: the argument is the closure that the callback expects.
    unsafe { _Unwind_Backtrace(step, (&raw mut visit).cast()) };
}

fn is_named(file: &Path, beginnings: &[&str]) -> bool {
    let name = file.file_name().unwrap_or_default().as_bytes();
    beginnings.iter().any(|beginning| name.starts_with(beginning.as_bytes()))
}

fn frame(file: &Path, address: usize) -> Option<Frame> {
    Some(Frame { object: file.into(), offset: loader::object_and_offset(address)?.1, version: places::version(file) })
}

/// The few frames that have led to the MPI call that this thread is in. It reads no debug information.
pub fn callers() -> Vec<Frame> {
    let (files, mut frames) = (CodeFiles::read(), Vec::new());
    unwind(&mut |address, _| {
        match files.at(address) {
            // Further out, the library has called the program back.
            file if file == files.own() && frames.is_empty() => {}
            Some(file) if is_named(file, &BINDINGS) => {}
            Some(file) if Some(file) != files.own() && !is_named(file, &["libc.so", "libc-2.", "libpthread"]) => {
                frames.extend(frame(file, address))
            }
            _ => return Break(()),
        }
        if frames.len() < CALLERS { Continue(()) } else { Break(()) }
    });
    frames
}

/// The innermost frames of this thread that are not the library's, `most` at most. In a signal's handler they begin where
/// the signal came. It allocates, but reads no debug information.
pub fn program_frames(most: usize) -> Vec<Frame> {
    let (files, mut frames) = (CodeFiles::read(), Vec::new());
    unwind(&mut |address, is_interrupted| {
        if is_interrupted {
            frames.clear();
        }
        let file = files.at(address).filter(|&file| Some(file) != files.own() && !is_named(file, &BINDINGS));
        frames.extend(file.and_then(|file| frame(file, address)));
        if frames.len() <= most { Continue(()) } else { Break(()) }
    });
    frames.truncate(most);
    frames
}

/// The [`program_frames`], with a line such as `  at solver.c:42 in exchange` for each place.
pub fn backtrace(most: usize) -> String {
    let frames = program_frames(most);
    resolving(move |resolver| resolver.places(&frames).iter().map(|place| format!("  at {place}\n")).collect())
}

/// A clause such as `, at solver.c:42 in exchange` for `call`, which this thread is in.
pub fn place_of(call: &str) -> String {
    let (call, frames) = (call.to_string(), callers());
    resolving(move |resolver| resolver.clause(&call, &frames))
}

/// Runs `work` on a new thread, since reading debug information takes more stack than this one may have. If there is no
/// room for a thread, or it takes too long, `work` runs here with a resolver that reads nothing.
pub fn resolving<T: Send + 'static>(work: impl Fn(&mut Resolver) -> T + Send + Sync + 'static) -> T {
    let shared = Arc::new((work, Mutex::new(None)));
    let own = shared.clone();
    run_on_new_thread(Box::new(move || {
        let result = own.0(&mut Resolver(Some(SourceLines::default())));
        *own.1.lock() = Some(result);
    }));
    let result = shared.1.lock().take();
    result.unwrap_or_else(|| shared.0(&mut Resolver(None)))
}

type Work = Box<dyn FnOnce() + Send>;

/// Unlike a thread of `std`, it starts without the loader's lock.
fn run_on_new_thread(work: Work) {
    extern "C" fn run(work: *mut c_void) -> *mut c_void {
        // SAFETY: this is the box from below, and only this thread has it.
        thread_sanitizer::hide(*unsafe { Box::from_raw(work.cast::<Work>()) });
        ptr::null_mut()
    }
    let deadline = libc::timespec { tv_sec: clock_gettime(ClockId::Realtime).tv_sec + LIMIT_SECONDS, tv_nsec: 0 };
    let (mut thread, work) = (0, Box::into_raw(Box::new(work)));
    // SAFETY: the thread gets the box if it starts, and is then either joined or detached.
    unsafe {
        if signals::while_blocked(|| libc::pthread_create(&mut thread, ptr::null(), run, work.cast())) != 0 {
            drop(Box::from_raw(work));
        } else if libc::pthread_timedjoin_np(thread, ptr::null_mut(), &deadline) != 0 {
            libc::pthread_detach(thread);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_frame_has_its_line_unless_its_file_has_been_rebuilt() {
        let (files, mut frames) = (CodeFiles::read(), Vec::new());
        let mut note = |address, _| {
            frames.extend(files.at(address).and_then(|file| frame(file, address)));
            Continue(())
        };
        let (_, line) = (unwind(&mut note), line!());
        let text = |frames: Vec<Frame>| {
            resolving(move |resolver| {
                resolver.places(&frames).iter().map(|place| format!("{place}\n")).collect::<String>()
            })
        };
        assert!(text(frames.clone()).contains(&format!("stack.rs:{line} in ")));
        frames.iter_mut().for_each(|frame| frame.version += 1);
        assert!(text(frames).lines().all(|place| place.contains("+0x")));
    }
}
