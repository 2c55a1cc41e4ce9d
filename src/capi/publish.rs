//! Publishing the names of ports.

use super::prelude::*;
use crate::names;

fn service(service_name: &CStr) -> Result<&[u8]> {
    Some(service_name.to_bytes())
        .filter(|name| !name.is_empty())
        .ok_or_else(|| error!(Service, "service_name is empty"))
}

/// A program of another ABI may have published a name that is too long for this one's buffers.
fn fitting(port: &[u8]) -> Result<&[u8]> {
    let most = abi::MPI_MAX_PORT_NAME - 1;
    match port.len() {
        len if (1..=most).contains(&len) => Ok(port),
        len => Err(error!(Port, "the port's name has {len} characters, but must have 1 to {most}")),
    }
}

/// Publishes a port under a name, for all processes of this user, until this process finalizes or ends.
pub fn MPI_Publish_name(service_name: &CStr, _info: Option<&Arc<Info>>, port_name: &CStr) -> Result<()> {
    names::publish(service(service_name)?, fitting(port_name.to_bytes())?)
}

/// Withdraws a published name.
pub fn MPI_Unpublish_name(service_name: &CStr, _info: Option<&Arc<Info>>, port_name: &CStr) -> Result<()> {
    names::unpublish(service_name.to_bytes(), port_name.to_bytes())
}

/// Gets the port that is published under a name.
pub fn MPI_Lookup_name(service_name: &CStr, _info: Option<&Arc<Info>>, port_name: TextOut) -> Result<()> {
    let port = names::lookup(service_name.to_bytes())?;
    port_name.set_bytes(fitting(&port)?, abi::MPI_MAX_PORT_NAME).map(drop)
}
