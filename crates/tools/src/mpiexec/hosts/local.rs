//! Recognising this machine by any of its names and addresses.

use std::borrow::Cow;
use std::env;
use std::net::{IpAddr, ToSocketAddrs};
use std::sync::LazyLock;

use rustix::system::uname;

static ADDRESSES: LazyLock<Vec<IpAddr>> =
    LazyLock::new(|| if_addrs::get_if_addrs().unwrap_or_default().iter().map(if_addrs::Interface::ip).collect());

pub fn this_name() -> String {
    uname().nodename().to_string_lossy().into_owned()
}

/// Replaces a name for this machine that would mean another one on another host.
pub fn as_others_know_it(host: &str) -> Cow<'_, str> {
    let is_loopback = host.eq_ignore_ascii_case("localhost") || host.parse().is_ok_and(|ip: IpAddr| ip.is_loopback());
    if is_loopback { this_name().into() } else { host.into() }
}

/// A name is looked up only if it is not evidently this machine's.
pub fn is_local(host: &str) -> bool {
    let host = host.rsplit('@').next().unwrap_or(host).to_ascii_lowercase();
    let is_ours = |address: IpAddr| address.is_loopback() || ADDRESSES.contains(&address);
    if let Ok(address) = host.parse() {
        return is_ours(address);
    }
    let abbreviates = |short: &str, long: &str| long.split('.').next() == Some(short);
    let names = ["localhost".into(), this_name()].into_iter().chain(env::var("SLURMD_NODENAME"));
    let mut names = names.map(|name| name.to_ascii_lowercase());
    names.any(|name| name == host || abbreviates(&name, &host) || abbreviates(&host, &name))
        || (host, 0).to_socket_addrs().is_ok_and(|mut found| found.any(|socket| is_ours(socket.ip())))
}
