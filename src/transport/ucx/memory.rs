//! UCX's RMA: memory that other nodes may reach, and puts and gets to it.
//!
//! They are not ordered with frames, nor with each other, until a flush. Over TCP the target's worker must progress.

use std::{ptr, slice};

use slab::Slab;
use ucx_sys::*;

use super::library::Library;
use super::scatter::Transfer;
use super::worker::{Arguments, Worker};
use crate::base::error::Result;
use crate::datatype::Buffer;
use crate::error;
use crate::job::Process;
use crate::transport::network::{Access, Registration, RemoteMemory};

/// Registered memory. It must outlive every access to it.
pub struct Registered {
    library: &'static Library,
    memory: ucp_mem_h,
    /// The address, the size, and UCX's own key.
    key: Vec<u8>,
    _buffer: Buffer,
}

// SAFETY: the context is made for use by several threads.
unsafe impl Send for Registered {}
// SAFETY: only the key can be reached through a shared reference.
unsafe impl Sync for Registered {}

impl Registered {
    /// Registers a buffer that is contiguous and not empty.
    pub(super) fn new(library: &'static Library, buffer: &Buffer) -> Result<Self> {
        let base = buffer.contiguous().ok_or_else(|| error!(Intern, "only contiguous memory can be registered"))?;
        let parameters = ucp_mem_map_params_t {
            field_mask: (UCP_MEM_MAP_PARAM_FIELD_ADDRESS | UCP_MEM_MAP_PARAM_FIELD_LENGTH).into(),
            address: base.cast(),
            length: buffer.len(),
            ..Default::default()
        };
        let (mut memory, mut packed, mut len) = (ptr::null_mut(), ptr::null_mut(), 0);
        // SAFETY: the registration keeps the buffer for as long as it is registered.
        let status = unsafe { library.call.ucp_mem_map(library.context, &parameters, &mut memory) };
        library.check(status, "register memory")?;
        let key = [base as u64, buffer.len() as u64].map(u64::to_le_bytes).concat();
        let mut registered = Registered { library, memory, key, _buffer: buffer.clone() };
        // SAFETY: on success UCX lends us a key of the stated length, which is given back after the copy.
        unsafe {
            library.check(library.call.ucp_rkey_pack(library.context, memory, &mut packed, &mut len), "pack a key")?;
            registered.key.extend(slice::from_raw_parts(packed.cast::<u8>(), len));
            library.call.ucp_rkey_buffer_release(packed);
        }
        Ok(registered)
    }
}

impl Registration for Registered {
    fn key(&self) -> &[u8] {
        &self.key
    }
}

impl Drop for Registered {
    fn drop(&mut self) {
        // SAFETY: the handle is ours, and is not used again.
        let _kept_until_exit = unsafe { self.library.call.ucp_mem_unmap(self.library.context, self.memory) };
    }
}

struct Opened {
    call: &'static Ucp,
    process: Process,
    endpoint: ucp_ep_h,
    address: u64,
    len: u64,
    key: ucp_rkey_h,
}

// SAFETY: the key and the endpoint are used only together with their worker.
unsafe impl Send for Opened {}

impl Drop for Opened {
    fn drop(&mut self) {
        // SAFETY: the key is ours, and the port drops its targets before its worker.
        unsafe { self.call.ucp_rkey_destroy(self.key) };
    }
}

/// The targets of one worker.
#[derive(Default)]
pub(super) struct Targets(Slab<Opened>);

impl Targets {
    pub fn open<T: Send>(
        &mut self,
        worker: &Worker<T>,
        library: &Library,
        process: Process,
        key: &[u8],
    ) -> Result<RemoteMemory> {
        let ([address, len, ..], Some(packed)) = (key.as_chunks().0, key.get(16..)) else {
            return Err(error!(Intern, "{process} gave no key to its memory"));
        };
        let endpoint = worker.endpoint(process).ok_or_else(|| error!(Intern, "nothing has been sent to {process}"))?;
        let mut key = ptr::null_mut();
        // SAFETY: the rest of a registration's key is what UCX packed.
        let status = unsafe { worker.call.ucp_ep_rkey_unpack(endpoint, packed.as_ptr().cast(), &mut key) };
        library.check(status, &format!("reach the memory of {process}"))?;
        let (address, len) = (u64::from_le_bytes(*address), u64::from_le_bytes(*len));
        Ok(RemoteMemory(self.0.insert(Opened { call: worker.call, process, endpoint, address, len, key })))
    }

    /// Forgets a target that has been flushed.
    pub fn close(&mut self, target: RemoteMemory) {
        self.0.remove(target.0);
    }

    /// Starts a put or a get between the contiguous `local` and the target's bytes from `offset` on.
    pub fn access<T: Send>(
        &self,
        worker: &mut Worker<T>,
        access: Access,
        target: RemoteMemory,
        offset: usize,
        local: &Buffer,
        token: T,
    ) {
        let &Opened { call, process, endpoint, address, len, key } = &self.0[target.0];
        assert!(local.contiguous().is_some() && offset.checked_add(local.len()).is_some_and(|end| end as u64 <= len));
        let address = address + offset as u64;
        let transfer = Transfer { buffer: local.clone(), len: local.len() };
        // SAFETY: the operation keeps the local buffer, and the range lies within the target.
        worker.start(
            process,
            Default::default(),
            transfer,
            token,
            |Arguments { data, count, parameters, .. }| unsafe {
                match access {
                    Access::Put => call.ucp_put_nbx(endpoint, data, count, address, key, &parameters),
                    Access::Get => call.ucp_get_nbx(endpoint, data, count, address, key, &parameters),
                }
            },
        );
    }
}

/// Hands back `token` once all accesses to `process` so far are complete at both ends.
pub(super) fn flush<T: Send>(worker: &mut Worker<T>, process: Process, token: T) {
    let call = worker.call;
    // SAFETY: the endpoint is the worker's.
    let issue = |endpoint, arguments: Arguments| unsafe { call.ucp_ep_flush_nbx(endpoint, &arguments.parameters) };
    worker.start_on_endpoint(process, Default::default(), Buffer::empty(), token, issue);
}
