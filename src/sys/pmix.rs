//! The client calls of libpmix, which is loaded at run time. The layouts are those of PMIx 4 and 5.
//!
//! Only functions that all their releases export are used. The library has a thread of its own, so it is never unloaded.

use std::ffi::{CStr, CString, OsStr, c_char, c_void};
use std::net::Shutdown;
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::net::UnixStream;
use std::sync::{Arc, Condvar, Mutex, OnceLock, PoisonError};
use std::time::Duration;
use std::{mem, ptr, slice};

use libloading::Library;

/// Stands for the whole job where a rank is expected.
pub const WILDCARD: u32 = u32::MAX - 1;
/// Stands there if the question is about no process.
const UNDEFINED: u32 = u32::MAX;

type Status = i32;
const SUCCESS: Status = 0;
/// A nonblocking call has finished already, and its callback will not run.
const OPERATION_SUCCEEDED: Status = -157;
const LOST_CONNECTION: Status = -61;
const NOT_FOUND: Status = -46;
const GLOBAL_SCOPE: u8 = 3;

const BOOL: u16 = 1;
const STRING: u16 = 3;
const SIZE: u16 = 4;
const INT: u16 = 6;
const INT8: u16 = 7;
const INT16: u16 = 8;
const INT32: u16 = 9;
const INT64: u16 = 10;
const UINT: u16 = 11;
const UINT8: u16 = 12;
const UINT16: u16 = 13;
const UINT32: u16 = 14;
const UINT64: u16 = 15;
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
    u8: u8,
    u16: u16,
    u32: u32,
    u64: u64,
    text: *const c_char,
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

    /// It points to `text`, and is of no use once that has gone.
    fn with_text(name: &str, text: &CStr) -> Info {
        let mut info = Info::switched_on(name);
        (info.value.kind, info.value.data.text) = (STRING, text.as_ptr());
        info
    }
}

/// A published value, as a look-up returns it.
#[repr(C)]
struct Published {
    owner: Proc,
    key: [u8; 512],
    value: RawValue,
}

#[repr(C)]
struct RawApp {
    command: *const c_char,
    arguments: *const *const c_char,
    variables: *const *const c_char,
    folder: *const c_char,
    count: i32,
    directives: *const Info,
    directive_count: usize,
}

/// One program of a job that is to be spawned.
pub struct App {
    /// The first is the program.
    pub arguments: Vec<CString>,
    pub count: i32,
    pub directives: Vec<Directive>,
}

/// A key with its text, or with none if it is a flag.
pub type Directive = (&'static str, Option<CString>);

/// They point into `directives`.
fn infos(directives: &[Directive]) -> Vec<Info> {
    let info = |(key, text): &Directive| text.as_ref().map_or(Info::switched_on(key), |it| Info::with_text(key, it));
    directives.iter().map(info).collect()
}

fn first_or_null<T>(array: &[T]) -> *const T {
    if array.is_empty() { ptr::null() } else { array.as_ptr() }
}

impl RawValue {
    /// Takes the contents, unless they are of another kind or out of range. Servers differ in the type that they give a
    /// number. Strings and bytes are freed here, since early releases of PMIx 4 export no function for that.
    ///
    /// # Safety
    /// The value is as libpmix returned it, and is not used again.
    unsafe fn take(&self) -> Option<Value> {
        // SAFETY: the kind says which field is set, and a string or a byte object is null or from `malloc`.
        let number = unsafe {
            match self.kind {
                INT8 => (self.data.u8 as i8).try_into().ok(),
                INT16 => (self.data.u16 as i16).try_into().ok(),
                INT | INT32 => (self.data.u32 as i32).try_into().ok(),
                UINT8 => Some(self.data.u8.into()),
                UINT16 => Some(self.data.u16.into()),
                UINT | UINT32 => Some(self.data.u32),
                SIZE | INT64 | UINT64 => self.data.u64.try_into().ok(),
                STRING if !self.data.text.is_null() => {
                    let text = CStr::from_ptr(self.data.text).to_string_lossy().into_owned();
                    libc::free(self.data.text.cast_mut().cast());
                    return Some(Value::Text(text));
                }
                BYTE_OBJECT => {
                    let ByteObject { start, len } = self.data.bytes;
                    let bytes = if len == 0 { Vec::new() } else { slice::from_raw_parts(start, len).to_vec() };
                    libc::free(start.cast_mut().cast());
                    return Some(Value::Bytes(bytes));
                }
                _ => None,
            }
        };
        number.map(Value::Number)
    }
}

pub enum Value {
    Number(u32),
    Text(String),
    Bytes(Vec<u8>),
}

/// A fence in progress. libpmix reads `collect` until it calls back.
pub struct Fence {
    collect: Info,
    status: Mutex<Option<Status>>,
    ended: Condvar,
}

// SAFETY: `collect` holds a flag and no pointer, and never changes.
unsafe impl Send for Fence {}
// SAFETY: as for `Send`.
unsafe impl Sync for Fence {}

impl Fence {
    /// The status for [`Connection::check`], if the fence ends within `limit`.
    pub fn wait(&self, limit: Duration) -> Option<Status> {
        let status = self.status.lock().unwrap_or_else(PoisonError::into_inner);
        *self
            .ended
            .wait_timeout_while(status, limit, |status| status.is_none())
            .unwrap_or_else(PoisonError::into_inner)
            .0
    }
}

type Pointer = *const c_void;
/// What an event's handler calls when it has done, with the last of its own arguments as the last.
type Handled = unsafe extern "C" fn(Status, Pointer, usize, Pointer, Pointer, Pointer);
type Handler = extern "C" fn(usize, Status, Pointer, Pointer, usize, Pointer, usize, Option<Handled>, Pointer);

macro_rules! functions {
    ($($field:ident $symbol:literal ($($parameter:ty),*) $(-> $result:ty)?;)*) => {
        struct Functions { $($field: unsafe extern "C" fn($($parameter),*) $(-> $result)?,)* }

        impl Functions {
            fn find(library: &Library) -> Result<Functions, libloading::Error> {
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
    fence "PMIx_Fence_nb" (*const Proc, usize, *const Info, usize, extern "C" fn(Status, *const Fence), *const Fence) -> Status;
    get "PMIx_Get" (*const Proc, *const c_char, *const Info, usize, *mut *mut RawValue) -> Status;
    register "PMIx_Register_event_handler" (*const Status, usize, *const Info, usize, Handler, extern "C" fn(Status, usize, Pointer), Pointer) -> Status;
    publish "PMIx_Publish" (*const Info, usize) -> Status;
    look_up "PMIx_Lookup" (*mut Published, usize, *const Info, usize) -> Status;
    spawn "PMIx_Spawn" (*const Info, usize, *const RawApp, usize, *mut [u8; 256]) -> Status;
    control "PMIx_Job_control" (*const Proc, usize, *const Info, usize, *mut *mut Info, *mut usize) -> Status;
    error_string "PMIx_Error_string" (Status) -> *const c_char;
}

/// libpmix, loaded.
pub struct Loaded(Functions);

impl Loaded {
    pub fn open(path: &OsStr) -> Result<Loaded, libloading::Error> {
        // SAFETY: libpmix's constructors have no preconditions.
        let library = mem::ManuallyDrop::new(unsafe { Library::new(path) }?);
        super::loader::note_needed(&["/libpmix."]);
        Functions::find(&library).map(Loaded)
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

    pub fn namespace(&self) -> &[u8] {
        self.me.namespace.split(|&byte| byte == 0).next().unwrap_or_default()
    }

    pub fn put(&self, key: &CStr, bytes: &[u8]) -> Result<(), String> {
        let mut value = RawValue { kind: BYTE_OBJECT, data: Data { largest: [0; 3] } };
        value.data.bytes = ByteObject { start: bytes.as_ptr(), len: bytes.len() };
        // SAFETY: both pointers are valid for the call, which copies what they point to.
        self.check("PMIx_Put", unsafe { (self.call.put)(GLOBAL_SCOPE, key.as_ptr(), &value) })
    }

    /// Commits the puts, and enters a fence. One that `collects` copies all processes' puts to all nodes.
    pub fn start_fence(&self, collects: bool) -> Result<Arc<Fence>, String> {
        extern "C" fn end(status: Status, lent: *const Fence) {
            // SAFETY: `lent` is the reference made below, and this runs once for it.
            let fence = unsafe { Arc::from_raw(lent) };
            *fence.status.lock().unwrap_or_else(PoisonError::into_inner) = Some(status);
            fence.ended.notify_one();
        }

        // SAFETY: it takes no arguments.
        self.check("PMIx_Commit", unsafe { (self.call.commit)() })?;
        let (status, ended) = Default::default();
        let fence = Arc::new(Fence { collect: Info::switched_on("pmix.collect"), status, ended });
        let lent = Arc::into_raw(fence.clone());
        // Slurm collects whenever the directive is there, even if it says false.
        // SAFETY: `lent` keeps the fence until `end` runs, which libpmix does only if it returns success.
        match unsafe { (self.call.fence)(ptr::null(), 0, &fence.collect, collects.into(), end, lent) } {
            SUCCESS => {}
            OPERATION_SUCCEEDED => end(SUCCESS, lent),
            failure => end(failure, lent),
        }
        Ok(fence)
    }

    /// What `rank` has put under `key`. The server fetches it from that rank's node if it has to.
    pub fn fetch(&self, rank: u32, key: &CStr) -> Option<Value> {
        // SAFETY: there are no directives.
        unsafe { self.get(rank, key, &[]) }
    }

    /// What the server has said about `rank` when this process connected. It is not asked again.
    pub fn fact(&self, rank: u32, key: &CStr) -> Option<Value> {
        // SAFETY: the directive holds no pointer.
        unsafe { self.get(rank, key, &[Info::switched_on("pmix.optional")]) }
    }

    /// The same, about the node of this name.
    pub fn fact_of_node(&self, name: &CStr, key: &CStr) -> Option<Value> {
        let [optional, of_node] = ["pmix.optional", "pmix.node.info"].map(Info::switched_on);
        // SAFETY: `name` outlives the call.
        unsafe { self.get(UNDEFINED, key, &[optional, of_node, Info::with_text("pmix.hname", name)]) }
    }

    /// The value of `key` for `rank`, unless it is unknown or of another kind.
    ///
    /// # Safety
    /// What the directives point to is still there.
    unsafe fn get(&self, rank: u32, key: &CStr, directives: &[Info]) -> Option<Value> {
        let (owner, mut raw) = (Proc { rank, ..self.me }, ptr::null_mut());
        let first = first_or_null(directives);
        // SAFETY: the pointers are valid for the call, as the caller has promised of those within the directives.
        let status = unsafe { (self.call.get)(&owner, key.as_ptr(), first, directives.len(), &mut raw) };
        if status != SUCCESS || raw.is_null() {
            return None;
        }
        // SAFETY: `raw` is a value from `malloc` that is now ours.
        unsafe {
            let value = (*raw).take();
            libc::free(raw.cast());
            value
        }
    }

    /// Lets any process of this launcher look up `text`.
    pub fn publish(&self, key: &str, text: &CStr) -> Result<(), String> {
        // SAFETY: `text` outlives the call, which copies it.
        self.check("PMIx_Publish", unsafe { (self.call.publish)(&Info::with_text(key, text), 1) })
    }

    /// `None` if nobody has published `key`.
    pub fn look_up(&self, key: &str) -> Result<Option<Value>, String> {
        let value = RawValue { kind: 0, data: Data { largest: [0; 3] } };
        let mut found = Published { owner: self.me, key: Info::switched_on(key).key, value };
        // SAFETY: `found` is writable, and the array is empty.
        match unsafe { (self.call.look_up)(&mut found, 1, ptr::null(), 0) } {
            NOT_FOUND => Ok(None),
            // SAFETY: the value is as libpmix has left it.
            status => self.check("PMIx_Lookup", status).map(|()| unsafe { found.value.take() }),
        }
    }

    /// Starts a job whose processes all get `variables`, each as `NAME=VALUE`.
    pub fn spawn(&self, directives: &[Directive], apps: &[App], variables: &[CString]) -> Result<(), String> {
        let list = |texts: &[CString]| Vec::from_iter(texts.iter().map(|text| text.as_ptr()).chain([ptr::null()]));
        let (directives, variables) = (infos(directives), list(variables));
        let parts = Vec::from_iter(apps.iter().map(|app| (list(&app.arguments), infos(&app.directives))));
        let apps = Vec::from_iter(apps.iter().zip(&parts).map(|(app, (arguments, directives))| RawApp {
            command: arguments[0],
            arguments: arguments.as_ptr(),
            variables: variables.as_ptr(),
            folder: c"/".as_ptr(),
            count: app.count,
            directives: first_or_null(directives),
            directive_count: directives.len(),
        }));
        // SAFETY: all that the arrays point to outlives the call, which copies it. The last argument has room for a name.
        let status = unsafe {
            (self.call.spawn)(first_or_null(&directives), directives.len(), apps.as_ptr(), apps.len(), &mut [0; 256])
        };
        self.check("PMIx_Spawn", status)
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

    /// Asks the server to kill all ranks but this one, in a job of `size`.
    pub fn kill_others(&self, size: u32) -> Result<(), String> {
        let others =
            Vec::from_iter((0..size).filter(|&rank| rank != self.me.rank).map(|rank| Proc { rank, ..self.me }));
        if others.is_empty() {
            // No list would stand for all processes.
            return Ok(());
        }
        let kill = Info::switched_on("pmix.jctrl.kill");
        // SAFETY: the pointers are valid for the call.
        let status =
            unsafe { (self.call.control)(others.as_ptr(), others.len(), &kill, 1, &mut ptr::null_mut(), &mut 0) };
        self.check("PMIx_Job_control", if status == OPERATION_SUCCEEDED { SUCCESS } else { status })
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
