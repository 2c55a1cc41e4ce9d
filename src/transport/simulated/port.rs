//! A simulated process's view of the fabric.

use std::sync::Arc;

use parking_lot::Mutex;

use super::fabric::{Address, Fabric, Offered, lost};
use crate::base::error::{Error, Result};
use crate::datatype::Buffer;
use crate::job::Process;
use crate::testing::heap::uncounted;
use crate::transport::frame::{Activity, Body, Flow, Header, Offer, Payload, Token};
use crate::transport::network::{Access, Event, Network, Port, Registration, RemoteMemory, Traffic, Wake};

pub struct SimulatedNetwork {
    pub fabric: Arc<Mutex<Fabric>>,
    pub me: Process,
}

impl SimulatedNetwork {
    /// The fabric's memory is no process's.
    fn with<T>(&self, work: impl FnOnce(&mut Fabric) -> T) -> T {
        uncounted(|| work(&mut self.fabric.lock()))
    }
}

impl Network for SimulatedNetwork {
    fn open(&'static self, number: usize, wake: Wake) -> Result<Box<dyn Port>> {
        self.with(|fabric| fabric.open((self.me, number), wake));
        Ok(Box::new(SimulatedPort { network: self, address: (self.me, number), attached: Vec::new() }))
    }

    fn start(&'static self) -> Result<()> {
        Ok(())
    }

    fn unreachable(&self, process: Process, _: &str) -> Error {
        lost(process)
    }

    fn close(&self) -> Result<()> {
        Ok(())
    }
}

struct SimulatedPort {
    network: &'static SimulatedNetwork,
    address: Address,
    /// The owner and the fabric's key of each remote memory.
    attached: Vec<(Process, usize)>,
}

struct Registered(&'static SimulatedNetwork, [u8; 8]);

impl Registration for Registered {
    fn key(&self) -> &[u8] {
        &self.1
    }
}

impl Drop for Registered {
    fn drop(&mut self) {
        // The key is not used again, so a late access finds no room and panics.
        self.0.with(|fabric| fabric.registered[usize::from_ne_bytes(self.1)] = Buffer::empty());
    }
}

impl SimulatedPort {
    /// Ends the offer at both sides, after copying its data `into` a buffer.
    fn take_offer(&mut self, offer: Offer, into: Buffer, token: Option<Token>) -> Option<()> {
        let here = self.address;
        self.network.with(|fabric| {
            let key =
                Some(offer.handle[0] as usize).filter(|&key| fabric.offers.get(key).is_some_and(|it| it.to == here.0));
            let Offered { from, data, token: theirs, .. } = fabric.offers.remove(key?);
            fabric.later(move |fabric| {
                let health = fabric.health(from.0);
                health.iter().for_each(|()| into.copy_from(&data));
                fabric.later(move |fabric| fabric.end(here, token, health));
                fabric.later(move |fabric| fabric.end(from, Some(theirs), Ok(())));
            });
            Some(())
        })
    }
}

impl Port for SimulatedPort {
    fn max_payload(&self) -> usize {
        self.network.with(|fabric| fabric.max_payload)
    }

    fn connect(&mut self, process: Process) {
        self.network.with(|fabric| fabric.usage.entry(self.address.0).or_default().connections.insert(process));
    }

    fn try_send(&mut self, to: Process, header: &Header, body: Body) -> bool {
        let is_taken = self.has_room(to) && body.size() <= self.max_payload() && self.network.with(Fabric::toss);
        if is_taken {
            self.send(to, header, uncounted(|| Buffer::from_vec(body.to_vec())), None);
        }
        is_taken
    }

    fn has_room(&self, to: Process) -> bool {
        self.network
            .with(|fabric| fabric.connections.get(&(self.address, to)).is_none_or(|it| it.queued.len() < fabric.room))
    }

    fn send(&mut self, to: Process, header: &Header, payload: Buffer, token: Option<Token>) {
        let from = self.address;
        self.network.with(|fabric| {
            assert!(payload.len() <= fabric.max_payload);
            fabric.mailbox(from).traffic.begun += 1;
            fabric.count(from, to, payload.len()).queued.push_back((*header, payload, token));
            fabric.later(move |fabric| fabric.depart(from, to));
        });
    }

    fn offer(&mut self, to: Process, header: &Header, data: Buffer, token: Token) {
        let (from, len) = (self.address, data.len());
        let offer = self.network.with(|fabric| {
            if let Err(cause) = fabric.health(to) {
                fabric.end(from, Some(token), Err(cause));
                return None;
            }
            fabric.usage.entry(from.0).or_default().bytes += len;
            let key = fabric.offers.insert(Offered { from, to, data, token });
            Some(Buffer::from_vec(Offer { len, handle: [key as u64, 0] }.encode().into()))
        });
        offer.into_iter().for_each(|offer| self.send(to, header, offer, None));
    }

    fn fetch(&mut self, offer: Offer, buffer: Buffer, token: Token) -> Option<()> {
        self.take_offer(offer, buffer, Some(token))
    }

    fn refuse(&mut self, offer: Offer) -> Option<()> {
        self.take_offer(offer, Buffer::empty(), None)
    }

    fn register(&self, buffer: &Buffer) -> Result<Box<dyn Registration>> {
        let key = self.network.with(|fabric| fabric.registered.insert(buffer.clone()));
        Ok(Box::new(Registered(self.network, key.to_ne_bytes())))
    }

    fn attach(&mut self, process: Process, key: &[u8]) -> Result<RemoteMemory> {
        self.attached.push((process, usize::from_ne_bytes(*key.first_chunk().expect("a key is a word"))));
        Ok(RemoteMemory(self.attached.len() - 1))
    }

    fn detach(&mut self, _: RemoteMemory) {}

    fn access(&mut self, access: Access, memory: RemoteMemory, offset: usize, local: &Buffer, token: Option<Token>) {
        let (here, (owner, key), local) = (self.address, self.attached[memory.0], local.clone());
        self.network.with(|fabric| {
            let len = local.len();
            let time = fabric.later(move |fabric| {
                let remote = fabric.registered[key].slice(offset, len);
                if access == Access::Put {
                    remote.copy_from(&local)
                } else {
                    local.copy_from(&remote)
                }
                fabric.end(here, token, fabric.health(owner));
            });
            let connection = fabric.count(here, owner, len);
            connection.accessed_until = connection.accessed_until.max(time);
        });
    }

    fn flush(&mut self, process: Process, token: Token) {
        let here = self.address;
        self.network.with(|fabric| {
            let complete = fabric.count(here, process, 0).accessed_until;
            fabric.after(complete, move |fabric| fabric.end(here, Some(token), fabric.health(process)));
        });
    }

    fn poll(&mut self, handle: &mut dyn FnMut(Process, Header, Payload) -> Flow) -> bool {
        let frames = self.network.with(|fabric| {
            let mailbox = fabric.mailbox(self.address);
            mailbox.traffic.ended += mailbox.frames.len() as u64;
            std::mem::take(&mut mailbox.frames)
        });
        frames.iter().for_each(|(from, header, payload)| _ = handle(*from, *header, payload[..].into()));
        uncounted(move || !{ frames }.is_empty())
    }

    fn next_event(&mut self) -> Option<Event> {
        self.network.with(|fabric| fabric.mailbox(self.address).events.pop_front())
    }

    fn arm(&mut self) -> Activity {
        self.network.with(|fabric| {
            let mailbox = fabric.mailbox(self.address);
            mailbox.is_armed = true;
            if mailbox.frames.len() + mailbox.events.len() > 0 { Activity::Moved } else { Activity::Idle }
        })
    }

    fn traffic(&self) -> Traffic {
        self.network.with(|fabric| fabric.mailbox(self.address).traffic)
    }
}
