//! What the simulated provider does, and the rules of libfabric that it holds its user to.
//!
//! It refuses operations at random, touches buffers as late as it may, writes over the contexts that it is lent, and keeps
//! no order that its modes do not promise. A broken rule is noted, since a panic cannot cross a C function.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::ffi::{c_int, c_void};

use fastrand::Rng;
use ofi_sys::*;

use crate::datatype::Buffer;
use crate::transport::network::Access;

/// What a context is filled with while the provider has it.
const SCRIBBLE: u8 = 0xa5;
/// More refusals than this, with no reading of completions in between, count as spinning.
const MOST_REFUSALS: usize = 16;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum WaitObject {
    Descriptor,
    /// Asking for one fails.
    Refused,
    /// Asking for one seems to work.
    Forbidden,
}

#[derive(Clone, Copy)]
pub struct Modes {
    pub provider: &'static str,
    pub mr_mode: c_int,
    pub key_bytes: usize,
    /// 32 for `FI_CONTEXT`, and 64 for `FI_CONTEXT2`.
    pub context_bytes: usize,
    pub longest_injection: usize,
    pub longest_message: usize,
    pub most_parts: usize,
    /// Of each direction.
    pub queue_size: usize,
    pub keeps_order: bool,
    pub wait_object: WaitObject,
    pub has_rma: bool,
}

pub enum Kind {
    Message,
    Tagged(u64),
    Access { access: Access, key: u64, address: u64 },
}

pub struct Transmit {
    pub kind: Kind,
    pub to: usize,
    pub parts: Vec<Buffer>,
    /// Null for one that was injected.
    pub context: *mut c_void,
}

pub struct Region {
    pub owner: usize,
    pub memory: Buffer,
    pub key: u64,
    pub is_bound: bool,
    pub is_enabled: bool,
}

/// The provider's side of one process.
#[derive(Default)]
pub struct Card {
    pub open_objects: usize,
    /// The process at each address.
    pub addresses: Vec<usize>,
    pub queue_size: usize,
    /// Contexts, each with a length or an error.
    pub completions: VecDeque<(*mut c_void, Result<usize, c_int>)>,
    pub refusals: usize,
    pub is_dead: bool,
    transmits: VecDeque<Transmit>,
    receives: VecDeque<(Buffer, *mut c_void)>,
    tagged: BTreeMap<u64, (Buffer, *mut c_void)>,
    unexpected: VecDeque<Vec<u8>>,
    arrivals: usize,
}

pub struct Fabric {
    pub modes: Modes,
    pub rng: Rng,
    pub cards: Vec<Card>,
    /// By the address of their `fid`.
    pub regions: BTreeMap<usize, Region>,
    contexts: BTreeSet<usize>,
    pub broken_rules: BTreeSet<&'static str>,
}

thread_local! {
    static FABRIC: RefCell<Option<Fabric>> = const { RefCell::new(None) };
}

pub fn start(modes: Modes, rng: Rng, processes: usize) {
    let (cards, (regions, contexts, broken_rules)) =
        ((0..processes).map(|_| Card::default()).collect(), Default::default());
    FABRIC.set(Some(Fabric { modes, rng, cards, regions, contexts, broken_rules }));
}

pub fn with<T>(work: impl FnOnce(&mut Fabric) -> T) -> T {
    FABRIC.with_borrow_mut(|fabric| work(fabric.as_mut().expect("the provider has been started")))
}

impl Fabric {
    pub fn require(&mut self, is_kept: bool, rule: &'static str) {
        self.broken_rules.extend((!is_kept).then_some(rule));
    }

    /// How many untagged messages have come to a process.
    pub fn arrivals(&self, process: usize) -> usize {
        self.cards[process].arrivals
    }

    pub fn transmit(&mut self, from: usize, mut transmit: Transmit) -> isize {
        let (modes, len) = (self.modes, transmit.parts.iter().map(Buffer::len).sum::<usize>());
        self.require(len <= modes.longest_message, "a message is no longer than max_msg_size");
        self.require(transmit.parts.len() <= modes.most_parts, "a message has no more parts than iov_limit");
        self.require(
            !transmit.context.is_null() || len <= modes.longest_injection,
            "no more is injected than inject_size",
        );
        transmit.to = self.cards[from].addresses[transmit.to];
        if self.refuses(from, self.cards[from].transmits.len()) {
            return -FI_EAGAIN as isize;
        }
        self.borrow(transmit.context);
        self.cards[from].transmits.push_back(transmit);
        0
    }

    pub fn receive(&mut self, process: usize, tag: Option<u64>, buffer: Buffer, context: *mut c_void) -> isize {
        if self.refuses(process, self.cards[process].receives.len() + self.cards[process].tagged.len()) {
            return -FI_EAGAIN as isize;
        }
        self.borrow(context);
        let Some(tag) = tag else {
            self.cards[process].receives.push_back((buffer, context));
            self.match_messages(process);
            return 0;
        };
        let is_new = self.cards[process].tagged.insert(tag, (buffer, context)).is_none();
        self.require(is_new, "no two receives have one tag");
        0
    }

    pub fn cancel(&mut self, process: usize, context: *mut c_void) {
        let card = &mut self.cards[process];
        if card.tagged.extract_if(.., |_, (_, theirs)| *theirs == context).count() > 0 {
            self.complete(process, context, Err(FI_ECANCELED));
        }
    }

    /// Carries out one transmission, if any is under way.
    pub fn step(&mut self) -> bool {
        let busy = (0..self.cards.len()).filter(|&it| !self.cards[it].is_dead && !self.cards[it].transmits.is_empty());
        let Some(from) = self.rng.choice(Vec::from_iter(busy)) else { return false };
        let transmits = &mut self.cards[from].transmits;
        let mut index = self.rng.usize(..transmits.len());
        if self.modes.keeps_order && matches!(transmits[index].kind, Kind::Message) {
            index = transmits.iter().position(|it| matches!(it.kind, Kind::Message)).unwrap_or(index);
        }
        let transmit = transmits.remove(index).expect("the index is in range");
        let result = if self.cards[transmit.to].is_dead { Err(libc::ECONNRESET) } else { self.deliver(&transmit) };
        if !transmit.context.is_null() {
            self.complete(from, transmit.context, result.map(|()| 0));
        }
        true
    }

    fn deliver(&mut self, Transmit { kind, to, parts, .. }: &Transmit) -> Result<(), c_int> {
        match *kind {
            Kind::Message => {
                self.cards[*to].arrivals += 1;
                self.cards[*to].unexpected.push_back(parts.iter().map(Buffer::to_vec).collect::<Vec<_>>().concat());
                self.match_messages(*to);
            }
            Kind::Tagged(tag) => {
                let receive = self.cards[*to].tagged.remove(&tag);
                self.require(receive.is_some(), "a tagged message finds its receive posted");
                receive.into_iter().for_each(|receive| self.fill(*to, receive, &parts[0]));
            }
            Kind::Access { access, key, address } => {
                let is_target = |region: &&Region| region.owner == *to && region.key == key && region.is_enabled;
                let memory = &self.regions.values().find(is_target).ok_or(libc::EACCES)?.memory;
                let start = memory.contiguous().filter(|_| self.modes.mr_mode & FI_MR_VIRT_ADDR != 0);
                let offset = (address as usize).checked_sub(start.map_or(0, |start| start.addr()));
                let offset = offset.filter(|offset| offset + parts[0].len() <= memory.len()).ok_or(libc::EACCES)?;
                let remote = memory.slice(offset, parts[0].len());
                if access == Access::Put { remote.copy_from(&parts[0]) } else { parts[0].copy_from(&remote) }
            }
        }
        Ok(())
    }

    fn match_messages(&mut self, process: usize) {
        while let Card { receives, unexpected, .. } = &mut self.cards[process]
            && !unexpected.is_empty()
            && let Some((receive, message)) = receives.pop_front().and_then(|it| Some((it, unexpected.pop_front()?)))
        {
            self.fill(process, receive, &Buffer::from_vec(message));
        }
    }

    fn fill(&mut self, process: usize, (buffer, context): (Buffer, *mut c_void), message: &Buffer) {
        self.require(message.len() <= buffer.len(), "a message fits its receive");
        buffer.copy_from(message);
        self.complete(process, context, Ok(message.len()));
    }

    fn refuses(&mut self, process: usize, under_way: usize) -> bool {
        let is_refused = under_way >= self.modes.queue_size || self.rng.u8(..8) == 0;
        self.cards[process].refusals += usize::from(is_refused);
        is_refused
    }

    /// Comes with each reading of a process's completions.
    pub fn note_progress(&mut self, process: usize) {
        let refusals = std::mem::take(&mut self.cards[process].refusals);
        self.require(refusals <= MOST_REFUSALS, "a refusal is not tried again until completions have been read");
    }

    fn context(&self, context: *mut c_void) -> Buffer {
        // SAFETY: the modes say that so many bytes of a context are the provider's, until the operation is complete.
        unsafe { Buffer::bytes(context.cast(), self.modes.context_bytes) }
    }

    fn borrow(&mut self, context: *mut c_void) {
        if !context.is_null() {
            let is_new = self.contexts.insert(context.addr());
            self.require(is_new, "no two operations have one context");
            self.context(context).write(0, &vec![SCRIBBLE; self.modes.context_bytes]);
        }
    }

    fn complete(&mut self, process: usize, context: *mut c_void, result: Result<usize, c_int>) {
        self.contexts.remove(&context.addr());
        let is_intact = self.context(context).to_vec().iter().all(|&byte| byte == SCRIBBLE);
        self.require(is_intact, "a context is left alone");
        let card = &mut self.cards[process];
        card.completions.push_back((context, result));
        let fits = card.completions.len() <= card.queue_size;
        self.require(fits, "the completion queue does not overflow");
    }
}
