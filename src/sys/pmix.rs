//! The client calls of libpmix, which is loaded at run time. The layouts are those of PMIx 4 and 5.
//!
//! Only functions that both versions export are used. The library has a thread of its own, so it is never unloaded.

use std::ffi::{CStr, CString, OsStr, c_char, c_void};
use std::net::Shutdown;
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::net::UnixStream;
use std::sync::OnceLock;
use std::sync::mpsc::{Receiver, Sender, channel};
use std::{ptr, slice};

use libloading::Library;

/// Stands for the whole job where a rank is expected.
pub const WILDCARD: u32 = u32::MAX - 1;

type Status = i32;
const SUCCESS: Status = 0;
/// A nonblocking call has finished already, and its callback will not run.
const OPERATION_SUCCEEDED: Status = -157;
const LOST_CONNECTION: Status = -61;
const GLOBAL_SCOPE: u8 = 3;

const BOOL: u16 = 1;
const UINT32: u16 = 14;
const BYTE_OBJECT: u16 = 27;

#[repr(C)]
#[derive(Clone, Copy)]
struct Proc {
    namespace: [u8; 256],
    rank: u32,
}

#[repr(C)]
struct RawValue {
    kind: u16,
    data: Data,
}

#[repr(C)]
union Data {
    flag: bool,
    number: u32,
    bytes: ByteObject,
    largest: [usize; 3],
}

#[repr(C)]
#[derive(Clone, Copy)]
struct ByteObject {
    start: *const u8,
    len: usize,
}

#[repr(C)]
struct Info {
    key: [u8; 512],
    directives: u32,
    value: RawValue,
}

impl Info {
    fn switched_on(name: &str) -> Info {
        let (mut key, mut data) = ([0; 512], Data { largest: [0; 3] });
        key[..name.len()].copy_from_slice(name.as_bytes());
        data.flag = true;
        Info { key, directives: 0, value: RawValue { kind: BOOL, data } }
    }
}

pub enum Value {
    Number(u32),
    Bytes(Vec<u8>),
}

/// A fence in progress. libpmix reads `collect` until it calls back.
struct Fence {
    collect: Info,
    ended: Sender<Status>,
}

type Pointer = *const c_void;
/// What an event's handler calls when it has done, with the last of its own arguments as the last.
type Handled = unsafe extern "C" fn(Status, Pointer, usize, Pointer, Pointer, Pointer);
type Handler = extern "C" fn(usize, Status, Pointer, Pointer, usize, Pointer, usize, Option<Handled>, Pointer);

macro_rules! functions {
    ($($field:ident $symbol:literal ($($parameter:ty),*) $(-> $result:ty)?;)*) => {
        struct Functions { $($field: unsafe extern "C" fn($($parameter),*) $(-> $result)?,)* }

        impl Functions {
            fn find(library: &'static Library) -> Result<Functions, libloading::Error> {
                // SAFETY: these are the signatures in `pmix.h`, and the library stays loaded.
                unsafe { Ok(Functions { $($field: *library.get($symbol.as_bytes())?,)* }) }
            }
        }
    };
}

functions! {
    init "PMIx_Init" (*mut Proc, *const Info, usize) -> Status;
    finalize "PMIx_Finalize" (*const Info, usize) -> Status;
    abort "PMIx_Abort" (i32, *const c_char, *const Proc, usize) -> Status;
    put "PMIx_Put" (u8, *const c_char, *const RawValue) -> Status;
    commit "PMIx_Commit" () -> Status;
    fence "PMIx_Fence_nb" (*const Proc, usize, *const Info, usize, extern "C" fn(Status, *mut Fence), *mut Fence) -> Status;
    get "PMIx_Get" (*const Proc, *const c_char, *const Info, usize, *mut *mut RawValue) -> Status;
    register "PMIx_Register_event_handler" (*const Status, usize, *const Info, usize, Handler, extern "C" fn(Status, usize, Pointer), Pointer) -> Status;
    destruct "PMIx_Value_destruct" (*mut RawValue);
    error_string "PMIx_Error_string" (Status) -> *const c_char;
}

/// libpmix, loaded.
pub struct Loaded(Functions);

impl Loaded {
    pub fn open(path: &OsStr) -> Result<Loaded, libloading::Error> {
        // SAFETY: libpmix's constructors have no preconditions.
        let library = unsafe { Library::new(path) }?;
        Functions::find(Box::leak(Box::new(library))).map(Loaded)
    }

    pub fn connect(self) -> Result<Connection, String> {
        let mut connection = Connection { call: self.0, me: Proc { namespace: [0; 256], rank: 0 } };
        // SAFETY: `me` is writable, and the array is empty.
        let status = unsafe { (connection.call.init)(&mut connection.me, ptr::null(), 0) };
        connection.check("PMIx_Init", status).map(|()| connection)
    }
}

/// An initialized client. An error is the call's name and libpmix's words.
pub struct Connection {
    call: Functions,
    me: Proc,
}

impl Connection {
    pub fn rank(&self) -> u32 {
        self.me.rank
    }

    pub fn put(&self, key: &CStr, bytes: &[u8]) -> Result<(), String> {
        let mut value = RawValue { kind: BYTE_OBJECT, data: Data { largest: [0; 3] } };
        value.data.bytes = ByteObject { start: bytes.as_ptr(), len: bytes.len() };
        // SAFETY: both pointers are valid for the call, which copies what they point to.
        self.check("PMIx_Put", unsafe { (self.call.put)(GLOBAL_SCOPE, key.as_ptr(), &value) })
    }

    /// Commits the puts, and enters a fence that spreads them. The receiver gets a status for [`Connection::check`].
    pub fn start_fence(&self) -> Result<Receiver<Status>, String> {
        extern "C" fn end(status: Status, fence: *mut Fence) {
            // SAFETY: `fence` is the box made below, and this runs once for it.
            let _ = unsafe { Box::from_raw(fence) }.ended.send(status);
        }

        // SAFETY: it takes no arguments.
        self.check("PMIx_Commit", unsafe { (self.call.commit)() })?;
        let (ended, receiver) = channel();
        let fence = Box::into_raw(Box::new(Fence { collect: Info::switched_on("pmix.collect"), ended }));
        // SAFETY: `fence` lives until `end` runs, which libpmix does only if it returns success.
        match unsafe { (self.call.fence)(ptr::null(), 0, &raw const (*fence).collect, 1, end, fence) } {
            SUCCESS => {}
            OPERATION_SUCCEEDED => end(SUCCESS, fence),
            failure => end(failure, fence),
        }
        Ok(receiver)
    }

    /// The value of `key` for `rank`, unless it is unknown or of another kind. With `at_hand`, the server is not asked.
    pub fn get(&self, rank: u32, key: &CStr, at_hand: bool) -> Option<Value> {
        let (owner, optional, mut raw) =
            (Proc { rank, ..self.me }, Info::switched_on("pmix.optional"), ptr::null_mut());
        // SAFETY: the pointers are valid for the call.
        let status = unsafe { (self.call.get)(&owner, key.as_ptr(), &optional, usize::from(at_hand), &mut raw) };
        if status != SUCCESS || raw.is_null() {
            return None;
        }
        // SAFETY: `raw` is a value from `malloc` that is now ours, and its kind says which field is set.
        unsafe {
            let RawValue { kind, data } = &*raw;
            let value = match *kind {
                UINT32 => Some(Value::Number(data.number)),
                BYTE_OBJECT if data.bytes.len == 0 => Some(Value::Bytes(Vec::new())),
                BYTE_OBJECT => Some(Value::Bytes(slice::from_raw_parts(data.bytes.start, data.bytes.len).to_vec())),
                _ => None,
            };
            (self.call.destruct)(raw);
            libc::free(raw.cast());
            value
        }
    }

    /// A socket that hangs up when the connection to the server is lost.
    pub fn lifeline(&self) -> Option<BorrowedFd<'static>> {
        static ENDS: OnceLock<(UnixStream, UnixStream)> = OnceLock::new();
        extern "C" fn hang_up(
            _: usize,
            _: Status,
            _: Pointer,
            _: Pointer,
            _: usize,
            _: Pointer,
            _: usize,
            handled: Option<Handled>,
            event: Pointer,
        ) {
            ENDS.get().inspect(|(_, far)| _ = far.shutdown(Shutdown::Both));
            // SAFETY: libpmix expects this call, with no results and its own pointer.
            handled.inspect(|handled| unsafe { handled(SUCCESS, ptr::null(), 0, ptr::null(), ptr::null(), event) });
        }
        extern "C" fn registered(_: Status, _: usize, _: Pointer) {}

        ENDS.set(UnixStream::pair().ok()?).ok()?;
        // SAFETY: the code is a constant, and the array is empty. With a callback the call does not wait for the server.
        unsafe { (self.call.register)(&LOST_CONNECTION, 1, ptr::null(), 0, hang_up, registered, ptr::null()) };
        ENDS.get().map(|(near, _)| near.as_fd())
    }

    pub fn finalize(&self) -> Result<(), String> {
        // SAFETY: the array is empty.
        self.check("PMIx_Finalize", unsafe { (self.call.finalize)(ptr::null(), 0) })
    }

    /// Asks the server to end the whole job.
    pub fn abort(&self, status: u8) {
        let message = CString::new(format!("rank {} aborted the job", self.me.rank)).unwrap_or_default();
        // SAFETY: `message` is valid for the call, and the array is empty.
        unsafe { (self.call.abort)(status.into(), message.as_ptr(), ptr::null(), 0) };
    }

    pub fn check(&self, call: &str, status: Status) -> Result<(), String> {
        if status == SUCCESS {
            return Ok(());
        }
        // SAFETY: it returns a static string for any number.
        let words = unsafe { CStr::from_ptr((self.call.error_string)(status)) };
        Err(format!("{call} failed with {}", words.to_string_lossy()))
    }
}
