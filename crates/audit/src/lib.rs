//! The audit module that `volley run` names in `LD_AUDIT` (see rtld-audit(7)). Whenever the loader looks for an MPI
//! library, by whatever name or path, this gives it Volley's library of the same ABI. It refuses a second ABI.
//!
//! The module lands in every process that a rank starts, so it does nothing until an MPI library is asked for. It links
//! no C library: the loader would load a second copy for it, which takes static TLS and confuses debuggers. It has no
//! `la_pltenter` or `la_symbind`, which would put the loader into every call between libraries.
//!
//! The loader calls these functions before there is a second thread, or else with its lock held.

#![no_std]

mod environment;
mod libraries;
mod request;
#[cfg(feature = "freestanding")]
mod runtime;
mod text;

use core::ffi::{CStr, c_char, c_int, c_long, c_uint};
use core::ptr::null;

use environment::Environment;
use libraries::Library;
use rustix::fd::BorrowedFd;
use text::Text;

/// Marks a path in one of the system's own folders, which the loader tries last.
const LA_SER_DEFAULT: c_uint = 0x40;

/// The public start of the loader's record of a loaded file.
#[repr(C)]
struct LinkMap {
    address: usize,
    /// Empty for the program itself.
    name: *const c_char,
}

struct State {
    /// The folder of Volley's libraries, with a final slash. It is empty if this process is to keep its own MPI.
    folder: Text,
    /// The last path given to the loader, which copies it.
    answer: Text,
    /// What the latest search was given. Not every search ends in a load: `RTLD_NOLOAD` only asks.
    offered: Option<&'static Library>,
    loaded: Option<&'static Library>,
}

static mut STATE: State = State { folder: Text::new(), answer: Text::new(), offered: None, loaded: None };

/// # Safety
/// Only the loader's calls may use this, once each.
unsafe fn state() -> &'static mut State {
    let state = &raw mut STATE;
    // SAFETY: the loader makes one call at a time, so this is the only reference.
    unsafe { &mut *state }
}

#[used]
#[unsafe(link_section = ".init_array")]
static CONSTRUCTOR: unsafe extern "C" fn(c_int, *const *const c_char, *const *const c_char) = start;

unsafe extern "C" fn start(_: c_int, _: *const *const c_char, variables: *const *const c_char) {
    // SAFETY: the loader is the caller. It gives a constructor the environment, and none of the program's code has run.
    let (state, environment) = unsafe { (state(), Environment::new(variables)) };
    if let Some(folder) = environment.folder().filter(|_| !environment.is_outside_job()) {
        state.folder.set(&[folder]);
    }
}

/// The two functions below are the same in every version of the interface, and aarch64 accepts only the loader's own.
#[unsafe(no_mangle)]
extern "C" fn la_version(version: c_uint) -> c_uint {
    version
}

/// Returns the name to use in place of `name`, or null to make the search fail. `requester` needs the library.
#[unsafe(no_mangle)]
unsafe extern "C" fn la_objsearch(name: *const c_char, requester: &&LinkMap, flag: c_uint) -> *const c_char {
    // SAFETY: the loader is the caller, and passes a string.
    let (state, asked) = unsafe { (state(), CStr::from_ptr(name)) };
    if state.folder.bytes().is_empty() {
        return name;
    }
    state.offered = None;
    if let Some(soname) = request::fortran_library(asked, state.folder.bytes()) {
        return state.path_of(soname.as_bytes());
    }
    let Some(wanted) = request::library(asked, flag == LA_SER_DEFAULT, state.loaded) else { return name };
    match state.loaded {
        Some(loaded) if loaded.abi != wanted.abi => {
            // SAFETY: a cookie that `la_objopen` leaves alone points to the file's record, whose name is a string.
            report_two_abis(unsafe { CStr::from_ptr(requester.name) }, wanted, loaded);
            null()
        }
        // One ABI may have two sonames, but a process must have one copy of Volley.
        loaded => {
            let library = loaded.unwrap_or(wanted);
            state.offered = Some(library);
            state.path_of(library.soname.as_bytes())
        }
    }
}

/// Notes that the latest search has ended in a load. The result asks for no auditing of the file's symbols.
#[unsafe(no_mangle)]
unsafe extern "C" fn la_objopen(_: &LinkMap, _namespace: c_long, _cookie: *mut usize) -> c_uint {
    // SAFETY: the loader is the caller.
    let state = unsafe { state() };
    state.loaded = state.loaded.or(state.offered);
    0
}

impl State {
    fn path_of(&mut self, soname: &[u8]) -> *const c_char {
        self.answer.set(&[self.folder.bytes(), soname]).map_or(null(), CStr::as_ptr)
    }
}

fn report_two_abis(requester: &CStr, wanted: &Library, loaded: &Library) {
    let requester = if requester.is_empty() { c"the program" } else { requester };
    let mut line = Text::new();
    line.set(&[
        b"volley: ",
        requester.to_bytes(),
        b" needs ",
        wanted.soname.as_bytes(),
        b" (",
        wanted.abi.as_bytes(),
        b" ABI), but this process already has ",
        loaded.soname.as_bytes(),
        b" (",
        loaded.abi.as_bytes(),
        b" ABI). All parts of a program must be built for one MPI library.\n",
    ]);
    // SAFETY: descriptor 2 is the process's standard error. If it is closed, the write fails.
    let _ = rustix::io::write(unsafe { BorrowedFd::borrow_raw(2) }, line.bytes());
}
