//! What the module learns from the environment as the process starts.

use core::ffi::{CStr, c_char};

use rustix::fs::{FileType, stat};

use crate::libraries::{AUDIT_MODULE, RANKS_ONLY};
use crate::text::Text;

pub struct Environment(*const *const c_char);

impl Environment {
    /// # Safety
    /// `variables` is an array of strings that a null pointer ends, and stays as it is while the result lives.
    pub unsafe fn new(variables: *const *const c_char) -> Environment {
        Environment(variables)
    }

    fn get(&self, name: &str) -> Option<&[u8]> {
        // SAFETY: as `new` demands, and reading stops at the null pointer.
        let mut variables = (0..).map_while(|at| unsafe { (*self.0.add(at)).as_ref().map(|it| CStr::from_ptr(it)) });
        variables.find_map(|variable| variable.to_bytes().strip_prefix(name.as_bytes())?.strip_prefix(b"="))
    }

    /// The folder of Volley's libraries, with a final slash, from this module's own entry in `LD_AUDIT`.
    pub fn folder(&self) -> Option<&[u8]> {
        self.get("LD_AUDIT")?.split(|&byte| byte == b':').find_map(|it| it.strip_suffix(AUDIT_MODULE.as_bytes()))
    }

    /// Whether a rank has started this process after `MPI_Init`, which keeps the launcher's socket from its children.
    /// Such a process is no part of the job. Behind a script this cannot be told, since scripts close files too.
    pub fn is_outside_job(&self) -> bool {
        let is_socket = |descriptor| {
            let file = Text::new().set(&[b"/proc/self/fd/", descriptor]).and_then(|path| stat(path).ok());
            file.is_some_and(|file| FileType::from_raw_mode(file.st_mode) == FileType::Socket)
        };
        self.get(RANKS_ONLY).is_some_and(|value| !value.is_empty())
            && self.get("PMI_FD").is_some_and(|it| !is_socket(it))
    }
}
