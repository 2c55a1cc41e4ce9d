//! Partitioned communication.

use std::any::Any;

use super::{bad_tag, peer};
use crate::capi::prelude::*;
use crate::capi::request::blame_context;
use crate::comm::Comm;
use crate::datatype::{Buffer, Datatype};
use crate::partitioned::{Receiver, Sender};
use crate::request::Request;

/// The whole buffer of a partitioned operation, whose tag is no wildcard.
fn whole(buf: Address, partitions: usize, count: i64, datatype: Option<&Arc<Datatype>>, tag: i32) -> Result<Buffer> {
    if tag < 0 {
        return Err(bad_tag(tag, "tag"));
    }
    let total = usize::try_from(count).ok().and_then(|count| count.checked_mul(partitions));
    let total =
        total.ok_or_else(|| error!(Count, "count is {count}, which {partitions} partitions cannot have each"))?;
    super::typed(buf, total, datatype)
}

/// Acts on the side of a pair that `request` is, and has its communicator's handler see any error.
fn with_side<T: Any + Send + Sync>(
    request: RequestHandle,
    maker: &str,
    action: impl FnOnce(&T, &Request) -> Result<()>,
) -> Result<()> {
    let request = request.held("request")?;
    let side = request.attachment().and_then(|attachment| attachment.downcast::<T>().ok());
    let side = side.ok_or_else(|| error!(Request, "request must come from {maker}, but does not"));
    side.and_then(|side| action(&side, &request)).map_err(|error| blame_context(error, request.context()))
}

fn mark(request: RequestHandle, partitions: impl Iterator<Item = i32> + Clone) -> Result<()> {
    with_side(request, "MPI_Psend_init", |sender: &Sender, _| sender.ready(partitions))
}

/// Prepares a send whose partitions become ready one by one.
pub fn MPI_Psend_init(
    buf: ConstAddress,
    partitions: usize,
    count: LargeCount,
    datatype: Option<&Arc<Datatype>>,
    dest: i32,
    tag: i32,
    comm: &Arc<Comm>,
    _info: Option<&Arc<Info>>,
    request: Out<Request>,
) -> Result<()> {
    let dest = peer(comm, dest, "dest")?;
    let buffer = whole(buf, buf.used_count(partitions, dest.is_some()), count, datatype, tag)?;
    request.set(Sender::create(comm, buffer, partitions, dest, tag).in_context(comm.channel.context().to_bits()))
}

/// Prepares a receive whose partitions arrive one by one.
pub fn MPI_Precv_init(
    buf: Address,
    partitions: usize,
    count: LargeCount,
    datatype: Option<&Arc<Datatype>>,
    source: i32,
    tag: i32,
    comm: &Arc<Comm>,
    _info: Option<&Arc<Info>>,
    request: Out<Request>,
) -> Result<()> {
    let source = peer(comm, source, "source")?;
    let buffer = whole(buf, buf.used_count(partitions, source.is_some()), count, datatype, tag)?;
    request.set(Receiver::create(comm, buffer, partitions, source, tag).in_context(comm.channel.context().to_bits()))
}

/// Marks a partition as ready to be sent.
pub fn MPI_Pready(partition: i32, request: RequestHandle) -> Result<()> {
    mark(request, partition..=partition)
}

/// Marks a range of partitions as ready to be sent.
pub fn MPI_Pready_range(partition_low: i32, partition_high: i32, request: RequestHandle) -> Result<()> {
    mark(request, partition_low..=partition_high)
}

/// Marks some partitions as ready to be sent.
pub fn MPI_Pready_list(length: usize, array_of_partitions: Array<i32>, request: RequestHandle) -> Result<()> {
    mark(request, array_of_partitions.slice(length)?.iter().copied())
}

/// Tells whether a partition has arrived.
pub fn MPI_Parrived(request: RequestHandle, partition: i32, flag: Out<bool>) -> Result<()> {
    if request.is_null() {
        return flag.set(true);
    }
    with_side(request, "MPI_Precv_init", |receiver: &Receiver, request| flag.set(receiver.arrived(request, partition)?))
}
