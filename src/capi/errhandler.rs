//! Error handlers of communicators, windows, files and sessions.

use std::ffi::c_int;

use super::errors::explain;
use super::prelude::*;
use crate::abi::*;
use crate::object::{Blame, Owner, Reaction};

// SAFETY: no other type is of this kind.
unsafe impl Object for Errhandler {
    const KIND: Kind = Kind::Errhandler;

    fn predefined() -> Vec<(&'static str, Arc<Self>)> {
        vec![
            ("MPI_ERRORS_ARE_FATAL", Errhandler::new(Reaction::Abort)),
            ("MPI_ERRORS_ABORT", Errhandler::new(Reaction::Abort)),
            ("MPI_ERRORS_RETURN", Errhandler::new(Reaction::Return)),
        ]
    }

    fn meta(&self) -> Option<&Meta> {
        Some(&self.meta)
    }
}

/// Makes a handler of a C function that takes a pointer to a handle of type `H`.
fn create<H: TryFrom<Word> + 'static>(
    owner: Owner,
    function: unsafe extern "C" fn(*mut H, *mut c_int, ...),
    errhandler: Out<Arc<Errhandler>>,
) -> Result<()> {
    let call = move |handle: Word, mut code: i32| {
        if let Ok(mut handle) = H::try_from(handle) {
            // SAFETY: the program gave a function of this type. Some read a further argument, a null message.
            unsafe { function(&mut handle, &mut code, std::ptr::null::<u8>()) }
        }
    };
    errhandler.set(Errhandler::new(Reaction::Call(owner, Box::new(call))))
}

/// Gives an object a handler, if it was made for objects of that kind.
pub fn set(object: &Meta, owner: Owner, errhandler: &Arc<Errhandler>) -> Result<()> {
    match errhandler.reaction {
        Reaction::Call(other, _) if other != owner => {
            Err(error!(Errhandler, "errhandler was made for a {other}, but must be one for a {owner}"))
        }
        _ => {
            object.set_errhandler(errhandler.clone());
            Ok(())
        }
    }
}

fn get(object: &Meta, errhandler: Out<Arc<Errhandler>>) -> Result<()> {
    match object.errhandler() {
        Some(current) => errhandler.set(current),
        None => errhandler.cast().set(Handle::<Errhandler>::named("MPI_ERRORS_ARE_FATAL")),
    }
}

fn call(object: &Meta, errorcode: i32) -> Result<()> {
    let text = explain(errorcode).map_or_else(|_| "unknown error".into(), |(_, text)| text);
    let message = format!("{}: errorcode is {errorcode}: {text}", crate::call::current());
    raise(&Blame { errhandler: object.errhandler(), handle: object.handle() }, errorcode, &message);
    Ok(())
}

/// `MPI_FILE_NULL` has an error handler too.
fn with_file(file: MPI_File, action: impl FnOnce(&Meta) -> Result<()>) -> Result<()> {
    if file == abi::null(Kind::File) { action(&FILE_DEFAULTS) } else { action(&*FileMeta::load(file, "file")?) }
}

/// Frees the handle of an error handler. Objects that have the handler keep it.
pub fn MPI_Errhandler_free(errhandler: InOut<Handle<Errhandler>>) -> Result<()> {
    errhandler.free().map(drop)
}

/// Creates an error handler for communicators.
pub fn MPI_Comm_create_errhandler(
    comm_errhandler_fn: MPI_Comm_errhandler_function,
    errhandler: Out<Arc<Errhandler>>,
) -> Result<()> {
    create(Owner::Communicator, comm_errhandler_fn, errhandler)
}

/// Sets the error handler of a communicator.
pub fn MPI_Comm_set_errhandler(comm: CommMeta, errhandler: &Arc<Errhandler>) -> Result<()> {
    set(&comm, Owner::Communicator, errhandler)
}

/// Gets the error handler of a communicator.
pub fn MPI_Comm_get_errhandler(comm: CommMeta, errhandler: Out<Arc<Errhandler>>) -> Result<()> {
    get(&comm, errhandler)
}

/// Calls the error handler of a communicator.
pub fn MPI_Comm_call_errhandler(comm: CommMeta, errorcode: i32) -> Result<()> {
    call(&comm, errorcode)
}

/// Creates an error handler for windows.
pub fn MPI_Win_create_errhandler(
    win_errhandler_fn: MPI_Win_errhandler_function,
    errhandler: Out<Arc<Errhandler>>,
) -> Result<()> {
    create(Owner::Window, win_errhandler_fn, errhandler)
}

/// Sets the error handler of a window.
pub fn MPI_Win_set_errhandler(win: WinMeta, errhandler: &Arc<Errhandler>) -> Result<()> {
    set(&win, Owner::Window, errhandler)
}

/// Gets the error handler of a window.
pub fn MPI_Win_get_errhandler(win: WinMeta, errhandler: Out<Arc<Errhandler>>) -> Result<()> {
    get(&win, errhandler)
}

/// Calls the error handler of a window.
pub fn MPI_Win_call_errhandler(win: WinMeta, errorcode: i32) -> Result<()> {
    call(&win, errorcode)
}

/// Creates an error handler for sessions.
pub fn MPI_Session_create_errhandler(
    session_errhandler_fn: MPI_Session_errhandler_function,
    errhandler: Out<Arc<Errhandler>>,
) -> Result<()> {
    create(Owner::Session, session_errhandler_fn, errhandler)
}

/// Sets the error handler of a session.
pub fn MPI_Session_set_errhandler(session: SessionMeta, errhandler: &Arc<Errhandler>) -> Result<()> {
    set(&session, Owner::Session, errhandler)
}

/// Gets the error handler of a session.
pub fn MPI_Session_get_errhandler(session: SessionMeta, errhandler: Out<Arc<Errhandler>>) -> Result<()> {
    get(&session, errhandler)
}

/// Calls the error handler of a session.
pub fn MPI_Session_call_errhandler(session: SessionMeta, errorcode: i32) -> Result<()> {
    call(&session, errorcode)
}

/// Creates an error handler for files.
pub fn MPI_File_create_errhandler(
    file_errhandler_fn: MPI_File_errhandler_function,
    errhandler: Out<Arc<Errhandler>>,
) -> Result<()> {
    create(Owner::File, file_errhandler_fn, errhandler)
}

/// Sets the error handler of a file.
pub fn MPI_File_set_errhandler(file: MPI_File, errhandler: &Arc<Errhandler>) -> Result<()> {
    with_file(file, |file| set(file, Owner::File, errhandler))
}

/// Gets the error handler of a file.
pub fn MPI_File_get_errhandler(file: MPI_File, errhandler: Out<Arc<Errhandler>>) -> Result<()> {
    with_file(file, |file| get(file, errhandler))
}

/// Calls the error handler of a file.
pub fn MPI_File_call_errhandler(fh: MPI_File, errorcode: i32) -> Result<()> {
    with_file(fh, |fh| call(fh, errorcode))
}

/// The former name of `MPI_Comm_create_errhandler`.
pub fn MPI_Errhandler_create(
    comm_errhandler_fn: MPI_Comm_errhandler_function,
    errhandler: Out<Arc<Errhandler>>,
) -> Result<()> {
    MPI_Comm_create_errhandler(comm_errhandler_fn, errhandler)
}

/// The former name of `MPI_Comm_set_errhandler`.
pub fn MPI_Errhandler_set(comm: CommMeta, errhandler: &Arc<Errhandler>) -> Result<()> {
    MPI_Comm_set_errhandler(comm, errhandler)
}

/// The former name of `MPI_Comm_get_errhandler`.
pub fn MPI_Errhandler_get(comm: CommMeta, errhandler: Out<Arc<Errhandler>>) -> Result<()> {
    MPI_Comm_get_errhandler(comm, errhandler)
}
