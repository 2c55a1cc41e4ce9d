//! What a process publishes through the launcher, so that its peers can reach it and know it.

use std::net::SocketAddr;

/// A random number that a caller has to quote. It proves nothing, but whoever lacks it is turned away with no work.
pub type Cookie = [u8; 16];

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Contact {
    pub cookie: Cookie,
    pub public_key: Vec<u8>,
    pub host_id: String,
    /// Where it listens, the best first.
    pub addresses: Vec<SocketAddr>,
}

impl Contact {
    pub fn encode(&self) -> String {
        let fields = [hex::encode(self.cookie), hex::encode(&self.public_key), self.host_id.clone()];
        Vec::from_iter(fields.into_iter().chain(self.addresses.iter().map(SocketAddr::to_string))).join("\n")
    }

    pub fn decode(bytes: &[u8]) -> Option<Contact> {
        let mut fields = str::from_utf8(bytes).ok()?.split('\n');
        Some(Contact {
            cookie: hex::FromHex::from_hex(fields.next()?).ok()?,
            public_key: hex::decode(fields.next()?).ok()?,
            host_id: fields.next()?.to_string(),
            addresses: fields.map(|address| address.parse().ok()).collect::<Option<_>>()?,
        })
    }
}
