//! What Volley asks of a provider, and libfabric's answers.

use std::path::PathBuf;
use std::{fs, iter, ptr};

use ofi_sys::*;

use super::endpoint::Endpoint;
use super::fid::{Fid, Status, check, failure, text};
use super::objects::{Objects, Waiting};
use crate::base::error::Result;

/// A card or an interface, as one provider offers it.
#[derive(Debug, Default)]
pub struct Device {
    pub provider: String,
    pub fabric: String,
    pub domain: String,
    pub is_down: bool,
    pub lacks_address: bool,
    pub is_iwarp: bool,
    pub is_loopback: bool,
    /// A mask of the cores on its NUMA node. It is empty where that is not known.
    pub near_cores: Vec<u64>,
}

/// One `fi_info`, which only the library can allocate.
pub struct Info {
    call: &'static Libfabric,
    raw: *mut fi_info,
}

// SAFETY: the structure is ours, and belongs to no thread.
unsafe impl Send for Info {}
// SAFETY: through a shared reference it is only read. Providers get a copy.
unsafe impl Sync for Info {}

impl Info {
    /// # Safety
    /// `original` is null, or one of this library's.
    unsafe fn copy(call: &'static Libfabric, original: *const fi_info) -> Result<Info> {
        // SAFETY: the caller's promise. The copy has all its attributes, and no successor.
        let raw = unsafe { call.fi_dupinfo(original) };
        if raw.is_null() { Err(failure(Status(FI_ENOMEM), "describe a device")) } else { Ok(Info { call, raw }) }
    }

    /// The devices that can do what Volley needs, in libfabric's order.
    pub fn query(call: &'static Libfabric, version: u32, with_rma: bool) -> Result<Vec<(Device, Info)>> {
        // SAFETY: null asks for empty hints, whose attributes exist and are ours.
        let hints = unsafe {
            let hints = Info::copy(call, ptr::null())?;
            let (info, domain) = (&mut *hints.raw, &mut *(*hints.raw).domain_attr);
            info.caps = FI_MSG | FI_TAGGED | if with_rma { FI_RMA } else { 0 };
            info.mode = FI_CONTEXT | FI_CONTEXT2;
            (*info.ep_attr).type_ = FI_EP_RDM;
            domain.mr_mode = FI_MR_VIRT_ADDR | FI_MR_ALLOCATED | FI_MR_PROV_KEY | FI_MR_ENDPOINT;
            (domain.threading, domain.resource_mgmt) = (FI_THREAD_DOMAIN, FI_RM_ENABLED);
            (domain.data_progress, domain.control_progress) = (FI_PROGRESS_MANUAL, FI_PROGRESS_MANUAL);
            hints
        };
        let mut first = ptr::null_mut();
        // SAFETY: the hints are valid, and no node or service is named.
        let returned = unsafe { call.fi_getinfo(version, ptr::null(), ptr::null(), 0, hints.raw, &mut first) };
        if returned == -FI_ENODATA {
            return Ok(Vec::new());
        }
        check(returned, "list its providers")?;
        let list = Info { call, raw: first };
        // SAFETY: each entry is the library's, and lives as long as the list.
        unsafe {
            let entries = iter::successors(list.raw.as_ref(), |entry| entry.next.as_ref());
            entries.map(|entry| Ok((describe(entry), Info::copy(call, entry)?))).collect()
        }
    }

    pub fn open<T: Copy>(&self, waiting: Waiting) -> Result<Endpoint<T>> {
        // SAFETY: the fabric is opened from this description, of which the provider may change the copy.
        unsafe {
            let Info { call, raw } = &Info::copy(self.call, self.raw)?;
            let open = |fabric| call.fi_fabric((**raw).fabric_attr, fabric, ptr::null_mut());
            Objects::open(Fid::open("open a fabric", open)?, *raw, waiting).map(Endpoint::new)
        }
    }
}

impl Drop for Info {
    fn drop(&mut self) {
        // SAFETY: it came from this library, and is not used again.
        unsafe { self.call.fi_freeinfo(self.raw) };
    }
}

/// # Safety
/// `info` is an answer of `fi_getinfo`.
unsafe fn describe(info: &fi_info) -> Device {
    // SAFETY: an answer has its attributes, whose names are strings or null. What it says of the card may be null.
    unsafe {
        let (fabric, domain, card) = (&*info.fabric_attr, text((*info.domain_attr).name), info.nic.as_ref());
        let bus = card.and_then(|card| card.bus_attr.as_ref()).filter(|bus| bus.bus_type == FI_BUS_PCI);
        let verbs = PathBuf::from("/sys/class/infiniband").join(&domain);
        let folder = bus.map_or(verbs.join("device"), |bus| {
            let fi_pci_attr { domain_id, bus_id, device_id, function_id } = bus.attr.pci;
            format!("/sys/bus/pci/devices/{domain_id:04x}:{bus_id:02x}:{device_id:02x}.{function_id:x}").into()
        });
        Device {
            provider: text(fabric.prov_name),
            fabric: text(fabric.name),
            is_down: card.and_then(|card| card.link_attr.as_ref()).is_some_and(|link| link.state == FI_LINK_DOWN),
            lacks_address: info.src_addr.is_null(),
            is_iwarp: fs::read_to_string(verbs.join("node_type")).is_ok_and(|kind| kind.contains("RNIC")),
            is_loopback: domain == "lo",
            near_cores: mask(&fs::read_to_string(folder.join("local_cpus")).unwrap_or_default()),
            domain,
        }
    }
}

/// Reads a mask as Linux prints it: groups of 32 bits in hexadecimal, the highest first.
fn mask(printed: &str) -> Vec<u64> {
    let groups = Vec::from_iter(printed.trim().rsplit(',').map_while(|group| u32::from_str_radix(group, 16).ok()));
    groups.chunks(2).map(|pair| pair.iter().rfold(0, |word, &group| word << 32 | u64::from(group))).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_mask_of_cores_is_read_from_its_low_end() {
        assert_eq!(mask("f,80000000,00000003\n"), [0x8000_0000_0000_0003, 0xf]);
        assert_eq!(mask(""), [0; 0]);
    }
}
