//! What can go wrong: the standard's error classes, free of any ABI's numbers, and a message for the user.

use std::any::Any;
use std::fmt;
use std::sync::Arc;

pub type Result<T> = std::result::Result<T, Error>;

macro_rules! classes {
    ($($class:ident $name:literal $meaning:literal,)*) => {
        /// One of the standard's error classes.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Class { $($class,)* }

        impl Class {
            pub const ALL: &[Class] = &[$(Class::$class,)*];

            /// The name of its constant, such as `MPI_ERR_RANK`.
            pub fn name(self) -> &'static str {
                match self { $(Class::$class => $name,)* }
            }

            pub fn meaning(self) -> &'static str {
                match self { $(Class::$class => $meaning,)* }
            }
        }
    };
}

classes! {
    Abi "MPI_ERR_ABI" "invalid use of the ABI",
    Access "MPI_ERR_ACCESS" "permission denied",
    Amode "MPI_ERR_AMODE" "invalid file access mode",
    Arg "MPI_ERR_ARG" "invalid argument",
    Assert "MPI_ERR_ASSERT" "invalid assertion",
    BadFile "MPI_ERR_BAD_FILE" "invalid file name",
    Base "MPI_ERR_BASE" "invalid base address",
    Buffer "MPI_ERR_BUFFER" "invalid buffer",
    Comm "MPI_ERR_COMM" "invalid communicator",
    Conversion "MPI_ERR_CONVERSION" "data conversion failed",
    Count "MPI_ERR_COUNT" "invalid count",
    Dims "MPI_ERR_DIMS" "invalid dimensions",
    Disp "MPI_ERR_DISP" "invalid displacement",
    DupDatarep "MPI_ERR_DUP_DATAREP" "data representation already defined",
    Errhandler "MPI_ERR_ERRHANDLER" "invalid error handler",
    File "MPI_ERR_FILE" "invalid file handle",
    FileExists "MPI_ERR_FILE_EXISTS" "file exists",
    FileInUse "MPI_ERR_FILE_IN_USE" "file in use",
    Group "MPI_ERR_GROUP" "invalid group",
    InStatus "MPI_ERR_IN_STATUS" "the error codes are in the statuses",
    Info "MPI_ERR_INFO" "invalid info object",
    InfoKey "MPI_ERR_INFO_KEY" "invalid info key",
    InfoNokey "MPI_ERR_INFO_NOKEY" "info key not defined",
    InfoValue "MPI_ERR_INFO_VALUE" "invalid info value",
    Intern "MPI_ERR_INTERN" "internal error",
    Io "MPI_ERR_IO" "input or output error",
    Keyval "MPI_ERR_KEYVAL" "invalid attribute key",
    Locktype "MPI_ERR_LOCKTYPE" "invalid lock type",
    Name "MPI_ERR_NAME" "service name not published",
    NoMem "MPI_ERR_NO_MEM" "out of memory",
    NoSpace "MPI_ERR_NO_SPACE" "no space left",
    NoSuchFile "MPI_ERR_NO_SUCH_FILE" "no such file",
    NotSame "MPI_ERR_NOT_SAME" "arguments differ between the processes",
    Op "MPI_ERR_OP" "invalid reduction operator",
    Other "MPI_ERR_OTHER" "error of no other class",
    Pending "MPI_ERR_PENDING" "request still pending",
    Port "MPI_ERR_PORT" "invalid port name",
    ProcAborted "MPI_ERR_PROC_ABORTED" "a peer process has aborted",
    ProcFailed "MPIX_ERR_PROC_FAILED" "a peer process has failed",
    ProcFailedPending "MPIX_ERR_PROC_FAILED_PENDING" "a process that might have sent the message has failed",
    Quota "MPI_ERR_QUOTA" "quota exceeded",
    Rank "MPI_ERR_RANK" "invalid rank",
    ReadOnly "MPI_ERR_READ_ONLY" "read-only file or file system",
    Request "MPI_ERR_REQUEST" "invalid request",
    Revoked "MPIX_ERR_REVOKED" "the communicator has been revoked",
    RmaAttach "MPI_ERR_RMA_ATTACH" "memory cannot be attached to the window",
    RmaConflict "MPI_ERR_RMA_CONFLICT" "conflicting accesses to a window",
    RmaFlavor "MPI_ERR_RMA_FLAVOR" "wrong kind of window",
    RmaRange "MPI_ERR_RMA_RANGE" "access outside the window",
    RmaShared "MPI_ERR_RMA_SHARED" "memory cannot be shared",
    RmaSync "MPI_ERR_RMA_SYNC" "wrong synchronization of window accesses",
    Root "MPI_ERR_ROOT" "invalid root",
    Service "MPI_ERR_SERVICE" "invalid service name",
    Session "MPI_ERR_SESSION" "invalid session",
    Size "MPI_ERR_SIZE" "invalid size",
    Spawn "MPI_ERR_SPAWN" "processes could not be spawned",
    Tag "MPI_ERR_TAG" "invalid tag",
    Topology "MPI_ERR_TOPOLOGY" "invalid topology",
    Truncate "MPI_ERR_TRUNCATE" "message truncated",
    Type "MPI_ERR_TYPE" "invalid datatype",
    Unknown "MPI_ERR_UNKNOWN" "unknown error",
    UnsupportedDatarep "MPI_ERR_UNSUPPORTED_DATAREP" "unsupported data representation",
    UnsupportedOperation "MPI_ERR_UNSUPPORTED_OPERATION" "unsupported operation",
    ValueTooLarge "MPI_ERR_VALUE_TOO_LARGE" "value too large for its argument",
    Win "MPI_ERR_WIN" "invalid window",
}

/// A failure. It is one pointer wide, so a `Result<()>` travels in a register.
#[derive(Clone, Debug)]
pub struct Error(Box<Details>);

#[derive(Clone, Debug)]
struct Details {
    class: Class,
    message: String,
    code: Option<i32>,
    sent_size: Option<usize>,
    origin: Option<Arc<dyn Any + Send + Sync>>,
}

impl Error {
    /// `message` names the argument, its value and what was expected. The C layer adds the rank and the call.
    #[cold]
    #[inline(never)]
    pub fn new(class: Class, message: fmt::Arguments) -> Self {
        Error(Box::new(Details { class, message: message.to_string(), code: None, sent_size: None, origin: None }))
    }

    /// An error code that one of the program's callbacks returned, to be handed back unchanged.
    #[cold]
    pub fn from_callback(code: i32, callback: &str) -> Self {
        let message = format!("{callback} returned error code {code}");
        Error(Box::new(Details { class: Class::Other, message, code: Some(code), sent_size: None, origin: None }))
    }

    /// Notes the size of a message that did not fit its buffer.
    pub fn with_sent_size(mut self, bytes: usize) -> Self {
        self.0.sent_size = Some(bytes);
        self
    }

    pub fn sent_size(&self) -> Option<usize> {
        self.0.sent_size
    }

    pub fn class(&self) -> Class {
        self.0.class
    }

    pub fn message(&self) -> &str {
        &self.0.message
    }

    /// The program's own code, for an error that came from a callback.
    pub fn callback_code(&self) -> Option<i32> {
        self.0.code
    }

    /// Notes whose error handler is to see this error. See `Meta::blame`.
    pub fn with_origin(mut self, origin: Arc<dyn Any + Send + Sync>) -> Self {
        self.0.origin = Some(origin);
        self
    }

    pub fn with_origin_of(mut self, cause: &Error) -> Self {
        self.0.origin.clone_from(&cause.0.origin);
        self
    }

    pub fn origin(&self) -> Option<&(dyn Any + Send + Sync)> {
        self.0.origin.as_deref()
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{} ({})", self.message(), self.class().name())
    }
}

impl std::error::Error for Error {}

/// Builds an [`Error`]: `error!(Rank, "dest is {dest}, but ...")`.
#[macro_export]
macro_rules! error {
    ($class:ident, $($message:tt)*) => {
        $crate::base::error::Error::new($crate::base::error::Class::$class, format_args!($($message)*))
    };
}
