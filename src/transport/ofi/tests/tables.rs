//! The simulated provider's objects, as libfabric's ABI has them. The context of each is the number of its process.
//!
//! Every function here has the contract of the entry that it fills, as libfabric's manual gives it.
#![expect(unsafe_op_in_unsafe_fn, reason = "each function is a few accesses to what its caller vouches for")]

use std::ffi::{c_int, c_void};
use std::os::fd::{AsRawFd, OwnedFd};
use std::{ptr, slice};

use ofi_sys::*;
use rustix::event::{EventfdFlags, eventfd};

use super::provider::{Kind, Region, Transmit, WaitObject, with};
use crate::datatype::Buffer;
use crate::transport::network::Access;
use crate::transport::ofi::fabric::{Fid, Objects, Waiting};

type Pointer = *mut c_void;

/// An object of the type `T`, with what the provider keeps for it.
#[repr(C)]
struct Object<T> {
    public: T,
    descriptor: Option<OwnedFd>,
}

fn table<T>(entries: T) -> *mut T {
    Box::leak(Box::new(entries))
}

/// Opens the objects of a process.
pub fn open(process: usize, waiting: Waiting) -> Objects {
    let modes = with(|fabric| fabric.modes);
    let (inject_size, iov_limit, size) = (modes.longest_injection, modes.most_parts, modes.queue_size);
    let mut info = fi_info {
        caps: if modes.has_rma { FI_RMA } else { 0 },
        tx_attr: table(fi_tx_attr { inject_size, iov_limit, size, ..Default::default() }),
        rx_attr: table(fi_rx_attr { size, ..Default::default() }),
        ep_attr: table(fi_ep_attr { max_msg_size: modes.longest_message, ..Default::default() }),
        domain_attr: table(fi_domain_attr {
            mr_mode: modes.mr_mode,
            mr_key_size: modes.key_bytes,
            ..Default::default()
        }),
        ..Default::default()
    };
    let ops = table(fi_ops_fabric { domain: Some(open_domain), trywait: Some(trywait), ..Default::default() });
    let parent = &mut fid { context: ptr::without_provenance_mut(process), ..Default::default() };
    // SAFETY: the description is whole, and the fabric is a new object.
    unsafe {
        let fabric = Fid::open("open a fabric", |out| create(parent, fid_fabric { ops, ..Default::default() }, out));
        Objects::open(fabric.unwrap(), &mut info, waiting).unwrap()
    }
}

unsafe fn process_of<T>(object: *mut T) -> usize {
    (*object.cast::<fid>()).context.addr()
}

unsafe fn create<P, T>(parent: *mut P, public: T, out: *mut *mut T) -> c_int {
    let ops = table(fi_ops { close: Some(close::<T>), bind: Some(bind), control: Some(control), ..Default::default() });
    let (process, object) = (process_of(parent), Box::into_raw(Box::new(Object { public, descriptor: None })));
    *object.cast::<fid>() = fid { fclass: 0, context: ptr::without_provenance_mut(process), ops };
    with(|fabric| fabric.cards[process].open_objects += 1);
    *out = object.cast();
    0
}

unsafe extern "C" fn close<T>(object: *mut fid) -> c_int {
    let process = process_of(object);
    with(|fabric| {
        fabric.cards[process].open_objects -= 1;
        let is_region = fabric.regions.remove(&object.addr()).is_some();
        let has_regions = fabric.regions.values().any(|region| region.owner == process);
        fabric.require(is_region || !has_regions, "regions are closed before their endpoint");
    });
    drop(Box::from_raw(object.cast::<Object<T>>()));
    0
}

unsafe extern "C" fn bind(object: *mut fid, _to: *mut fid, _flags: u64) -> c_int {
    with(|fabric| {
        let is_wanted = fabric.modes.mr_mode & FI_MR_ENDPOINT != 0;
        fabric.regions.get_mut(&object.addr()).map_or(0, |region| {
            region.is_bound = true;
            if is_wanted { 0 } else { -FI_EINVAL }
        })
    })
}

unsafe extern "C" fn control(object: *mut fid, command: c_int, argument: Pointer) -> c_int {
    if command == FI_GETWAIT {
        let descriptor = &(*object.cast::<Object<fid_cq>>()).descriptor;
        *argument.cast() = descriptor.as_ref().map_or(-1, OwnedFd::as_raw_fd);
    }
    with(|fabric| match fabric.regions.get_mut(&object.addr()) {
        Some(Region { is_bound: false, .. }) => -FI_EINVAL,
        Some(region) => {
            ((*object.cast::<fid_mr>()).key, region.is_enabled) = (region.key, true);
            0
        }
        None => 0,
    })
}

unsafe extern "C" fn trywait(fabric: *mut fid_fabric, _objects: *mut *mut fid, _count: c_int) -> c_int {
    if with(|it| it.cards[process_of(fabric)].completions.is_empty()) { 0 } else { -FI_EAGAIN }
}

unsafe extern "C" fn open_domain(
    fabric: *mut fid_fabric,
    _: *mut fi_info,
    out: *mut *mut fid_domain,
    _: Pointer,
) -> c_int {
    let ops =
        fi_ops_domain { av_open: Some(open_av), cq_open: Some(open_cq), endpoint: Some(open_ep), ..Default::default() };
    let mr = table(fi_ops_mr { reg: Some(register), ..Default::default() });
    create(fabric, fid_domain { ops: table(ops), mr, ..Default::default() }, out)
}

unsafe extern "C" fn open_av(domain: *mut fid_domain, _: *mut fi_av_attr, out: *mut *mut fid_av, _: Pointer) -> c_int {
    create(
        domain,
        fid_av { ops: table(fi_ops_av { insert: Some(insert), ..Default::default() }), ..Default::default() },
        out,
    )
}

unsafe extern "C" fn open_cq(
    domain: *mut fid_domain,
    attr: *mut fi_cq_attr,
    out: *mut *mut fid_cq,
    _: Pointer,
) -> c_int {
    let (is_waited_on, wait_object) = ((*attr).wait_obj != FI_WAIT_NONE, with(|fabric| fabric.modes.wait_object));
    if is_waited_on && wait_object == WaitObject::Refused {
        return -FI_ENOSYS;
    }
    with(|fabric| {
        fabric.require(!is_waited_on || wait_object != WaitObject::Forbidden, "no wait object is asked for");
        fabric.cards[process_of(domain)].queue_size = (*attr).size;
    });
    let ops = table(fi_ops_cq { read: Some(read), readerr: Some(read_error), ..Default::default() });
    create(domain, fid_cq { ops, ..Default::default() }, out);
    (*(*out).cast::<Object<fid_cq>>()).descriptor = eventfd(0, EventfdFlags::CLOEXEC).ok().filter(|_| is_waited_on);
    0
}

unsafe extern "C" fn open_ep(domain: *mut fid_domain, _: *mut fi_info, out: *mut *mut fid_ep, _: Pointer) -> c_int {
    let msg = fi_ops_msg {
        recv: Some(recv),
        send: Some(send),
        sendv: Some(sendv),
        inject: Some(inject),
        ..Default::default()
    };
    let endpoint = fid_ep {
        ops: table(fi_ops_ep { cancel: Some(cancel), ..Default::default() }),
        msg: table(msg),
        tagged: table(fi_ops_tagged { recv: Some(trecv), send: Some(tsend), ..Default::default() }),
        rma: table(fi_ops_rma { readmsg: Some(get), writemsg: Some(put), ..Default::default() }),
        ..Default::default()
    };
    create(domain, endpoint, out)
}

unsafe extern "C" fn register(
    domain: *mut fid,
    base: *const c_void,
    len: usize,
    _access: u64,
    _offset: u64,
    wanted: u64,
    _flags: u64,
    out: *mut *mut fid_mr,
    _: Pointer,
) -> c_int {
    let (owner, modes) = (process_of(domain), with(|fabric| fabric.modes));
    let longest = u64::MAX >> (64 - 8 * modes.key_bytes);
    let key = if modes.mr_mode & FI_MR_PROV_KEY != 0 { with(|fabric| fabric.rng.u64(..longest)) } else { wanted };
    let is_enabled = modes.mr_mode & FI_MR_ENDPOINT == 0;
    create(domain, fid_mr { key: if is_enabled { key } else { FI_KEY_NOTAVAIL }, ..Default::default() }, out);
    with(|fabric| {
        let is_new = fabric.regions.values().all(|region| (region.owner, region.key) != (owner, key));
        fabric.require(modes.has_rma && is_new && key <= longest, "a region has a new key of the provider's size");
        fabric
            .regions
            .insert((*out).addr(), Region { owner, memory: bytes(base, len), key, is_bound: false, is_enabled });
    });
    0
}

/// A name is the number of a process, in one byte.
unsafe extern "C" fn insert(
    av: *mut fid_av,
    name: *const c_void,
    _: usize,
    out: *mut u64,
    _: u64,
    _: Pointer,
) -> c_int {
    let peer = usize::from(*name.cast::<u8>());
    with(|fabric| {
        let addresses = &mut fabric.cards[process_of(av)].addresses;
        let is_new = !addresses.contains(&peer);
        *out = addresses.len() as u64;
        addresses.push(peer);
        fabric.require(is_new, "a peer is inserted once");
    });
    1
}

unsafe extern "C" fn read(queue: *mut fid_cq, entries: Pointer, most: usize) -> isize {
    with(|fabric| {
        fabric.note_progress(process_of(queue));
        let (most, completions) = (fabric.rng.usize(1..=most), &mut fabric.cards[process_of(queue)].completions);
        let count = completions.iter().take(most).take_while(|(_, result)| result.is_ok()).count();
        for (index, (op_context, len)) in completions.drain(..count).enumerate() {
            *entries.cast::<fi_cq_msg_entry>().add(index) = fi_cq_msg_entry { op_context, flags: 0, len: len.unwrap() };
        }
        (if count > 0 {
            count as c_int
        } else if completions.is_empty() {
            -FI_EAGAIN
        } else {
            -FI_EAVAIL
        }) as isize
    })
}

unsafe extern "C" fn read_error(queue: *mut fid_cq, entry: *mut fi_cq_err_entry, _flags: u64) -> isize {
    let Some((op_context, Err(err))) = with(|fabric| fabric.cards[process_of(queue)].completions.pop_front()) else {
        return -FI_EAGAIN as isize;
    };
    *entry = fi_cq_err_entry { op_context, err, ..Default::default() };
    1
}

unsafe fn bytes(base: *const c_void, len: usize) -> Buffer {
    Buffer::bytes(base.cast_mut().cast(), len)
}

unsafe fn parts(parts: *const iovec, count: usize) -> Vec<Buffer> {
    slice::from_raw_parts(parts, count).iter().map(|part| bytes(part.iov_base, part.iov_len)).collect()
}

unsafe fn transmit(ep: *mut fid_ep, kind: Kind, parts: Vec<Buffer>, to: u64, context: Pointer) -> isize {
    with(|fabric| fabric.transmit(process_of(ep), Transmit { kind, to: to as usize, parts, context }))
}

unsafe extern "C" fn cancel(ep: *mut fid, context: Pointer) -> isize {
    with(|fabric| fabric.cancel(process_of(ep), context));
    0
}

unsafe extern "C" fn recv(ep: *mut fid_ep, base: Pointer, len: usize, _: Pointer, _: u64, context: Pointer) -> isize {
    with(|fabric| fabric.receive(process_of(ep), None, bytes(base, len), context))
}

unsafe extern "C" fn trecv(
    ep: *mut fid_ep,
    base: Pointer,
    len: usize,
    _: Pointer,
    _: u64,
    tag: u64,
    _: u64,
    context: Pointer,
) -> isize {
    with(|fabric| fabric.receive(process_of(ep), Some(tag), bytes(base, len), context))
}

unsafe extern "C" fn inject(ep: *mut fid_ep, base: *const c_void, len: usize, to: u64) -> isize {
    transmit(ep, Kind::Message, vec![Buffer::from_vec(bytes(base, len).to_vec())], to, ptr::null_mut())
}

unsafe extern "C" fn send(
    ep: *mut fid_ep,
    base: *const c_void,
    len: usize,
    _: Pointer,
    to: u64,
    context: Pointer,
) -> isize {
    transmit(ep, Kind::Message, vec![bytes(base, len)], to, context)
}

unsafe extern "C" fn sendv(
    ep: *mut fid_ep,
    first: *const iovec,
    _: *mut Pointer,
    count: usize,
    to: u64,
    context: Pointer,
) -> isize {
    transmit(ep, Kind::Message, parts(first, count), to, context)
}

unsafe extern "C" fn tsend(
    ep: *mut fid_ep,
    base: *const c_void,
    len: usize,
    _: Pointer,
    to: u64,
    tag: u64,
    context: Pointer,
) -> isize {
    transmit(ep, Kind::Tagged(tag), vec![bytes(base, len)], to, context)
}

unsafe fn access(ep: *mut fid_ep, access: Access, message: *const fi_msg_rma) -> isize {
    let fi_msg_rma { msg_iov, iov_count, addr, rma_iov, context, .. } = *message;
    let kind = Kind::Access { access, key: (*rma_iov).key, address: (*rma_iov).addr };
    transmit(ep, kind, parts(msg_iov, iov_count), addr, context)
}

unsafe extern "C" fn get(ep: *mut fid_ep, message: *const fi_msg_rma, _flags: u64) -> isize {
    access(ep, Access::Get, message)
}

unsafe extern "C" fn put(ep: *mut fid_ep, message: *const fi_msg_rma, flags: u64) -> isize {
    with(|fabric| fabric.require(flags & FI_DELIVERY_COMPLETE != 0, "a put ends only when its target has the bytes"));
    access(ep, Access::Put, message)
}
