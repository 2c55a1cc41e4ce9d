//! What libfabric's headers have as macros and inline functions, which the library does not export. Each function calls
//! an entry in a table of its first argument.

use std::ffi::{c_char, c_int, c_void};

use crate::types::*;

pub const FI_ADDR_UNSPEC: fi_addr_t = u64::MAX;
pub const FI_KEY_NOTAVAIL: u64 = u64::MAX;

/// The macro `FI_VERSION`.
pub const fn api_version(major: u32, minor: u32) -> u32 {
    major << 16 | minor
}

macro_rules! inline {
    ($($name:ident = $table:ident.$entry:ident($object:ty $(, $argument:ident: $type:ty)*) -> $result:ty;)*) => {$(
        /// # Safety
        /// The object is open, and the arguments are as libfabric's manual page for this function says.
        #[inline(always)]
        #[allow(clippy::too_many_arguments)]
        pub unsafe fn $name(object: *mut $object $(, $argument: $type)*) -> $result {
            // SAFETY: the caller's promise. Every object begins with a `fid`, which is what some entries take.
            unsafe { (*(*object).$table).$entry.expect("a provider fills its tables")(object.cast() $(, $argument)*) }
        }
    )*};
}

type Context = *mut c_void;
type Descriptor = *mut c_void;

inline! {
    fi_close = ops.close(fid) -> c_int;
    fi_bind = ops.bind(fid, to: *mut fid, flags: u64) -> c_int;
    fi_control = ops.control(fid, command: c_int, argument: *mut c_void) -> c_int;

    fi_domain = ops.domain(fid_fabric, info: *mut fi_info, domain: *mut *mut fid_domain, context: Context) -> c_int;
    fi_trywait = ops.trywait(fid_fabric, objects: *mut *mut fid, count: c_int) -> c_int;

    fi_av_open = ops.av_open(fid_domain, attr: *mut fi_av_attr, av: *mut *mut fid_av, context: Context) -> c_int;
    fi_cq_open = ops.cq_open(fid_domain, attr: *mut fi_cq_attr, cq: *mut *mut fid_cq, context: Context) -> c_int;
    fi_endpoint = ops.endpoint(fid_domain, info: *mut fi_info, ep: *mut *mut fid_ep, context: Context) -> c_int;
    fi_mr_reg = mr.reg(
        fid_domain, base: *const c_void, len: usize, access: u64, offset: u64, key: u64, flags: u64,
        mr: *mut *mut fid_mr, context: Context
    ) -> c_int;

    fi_av_insert = ops.insert(
        fid_av, names: *const c_void, count: usize, addresses: *mut fi_addr_t, flags: u64, context: Context
    ) -> c_int;

    fi_cq_read = ops.read(fid_cq, entries: *mut c_void, count: usize) -> isize;
    fi_cq_readerr = ops.readerr(fid_cq, entry: *mut fi_cq_err_entry, flags: u64) -> isize;
    fi_cq_strerror = ops.strerror(
        fid_cq, code: c_int, data: *const c_void, text: *mut c_char, len: usize
    ) -> *const c_char;

    fi_getname = cm.getname(fid_ep, name: *mut c_void, len: *mut usize) -> c_int;
    fi_cancel = ops.cancel(fid_ep, context: Context) -> isize;
    fi_inject = msg.inject(fid_ep, base: *const c_void, len: usize, to: fi_addr_t) -> isize;
    fi_send = msg.send(
        fid_ep, base: *const c_void, len: usize, descriptor: Descriptor, to: fi_addr_t, context: Context
    ) -> isize;
    fi_sendv = msg.sendv(
        fid_ep, parts: *const iovec, descriptors: *mut Descriptor, count: usize, to: fi_addr_t, context: Context
    ) -> isize;
    fi_recv = msg.recv(
        fid_ep, base: *mut c_void, len: usize, descriptor: Descriptor, from: fi_addr_t, context: Context
    ) -> isize;
    fi_tsend = tagged.send(
        fid_ep, base: *const c_void, len: usize, descriptor: Descriptor, to: fi_addr_t, tag: u64, context: Context
    ) -> isize;
    fi_trecv = tagged.recv(
        fid_ep, base: *mut c_void, len: usize, descriptor: Descriptor, from: fi_addr_t, tag: u64, ignore: u64,
        context: Context
    ) -> isize;
    fi_readmsg = rma.readmsg(fid_ep, message: *const fi_msg_rma, flags: u64) -> isize;
    fi_writemsg = rma.writemsg(fid_ep, message: *const fi_msg_rma, flags: u64) -> isize;
}
