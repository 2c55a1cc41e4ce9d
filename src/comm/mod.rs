//! Communicators: a group, or two, and a context that keeps their messages apart from all others.
//!
//! One member allocates the context and tells the rest, so no constructor retries, and threads never contend for
//! one. A duplicate shares its parent's groups and topology, and takes constant space.
//!
//! A constructor returns a plain `Comm`, to which topologies and hints can be added before it is shared.

mod duplicate;
mod hints;
mod inter;
mod recovery;
mod setup;
mod split;
mod subgroup;
mod topologies;

use std::sync::{Arc, OnceLock};

use crate::base::error::Result;
use crate::coll::Team;
use crate::error;
use crate::group::session::{ProcessSet, Session};
use crate::group::{Group, Likeness};
use crate::job::Job;
use crate::job::{Members, Process};
use crate::object::Meta;
use crate::p2p::{Channel, Context, SendBuffer};
use crate::recovery::Health;
use crate::request;
use crate::topology::Topology;
use hints::CommHints;
pub use inter::{Introducer, RemoteLeader, Swap};
pub use split::Criterion;

/// The planes of a context, which are separate matching spaces, that communicators use. Collectives use the lower ones.
pub mod plane {
    /// Among the members of a communicator that is being made.
    pub(super) const MEMBERS: u8 = 5;
    /// Between the leaders of the two sides of an intercommunicator that is being made.
    pub(super) const LEADERS: u8 = 6;
    pub const PARTITIONED: u8 = 7;
    /// The checker's contexts are its own. Reports of hangs leave out their messages, as on all planes but the program's.
    pub const CHECKER: u8 = 7;
}

pub struct Comm {
    /// All that a send or a receive needs. In an intercommunicator its peers are the remote group.
    pub channel: Channel,
    pub meta: Meta,
    pub send_buffer: SendBuffer,
    /// Made by the first collective operation.
    team: OnceLock<Team>,
    group: Arc<Group>,
    remote: Option<Arc<Group>>,
    topology: Option<Arc<Topology>>,
    hints: CommHints,
}

impl Comm {
    /// `MPI_COMM_WORLD`.
    pub fn world(job: &Job) -> Comm {
        let group = Arc::new(Group::new(ProcessSet::World.members(job)));
        Comm::new(Context::WORLD, job.me.rank() as usize, group, None, Meta::named("MPI_COMM_WORLD"))
    }

    /// All processes of the job, for what they do together as they start.
    pub fn starting(job: &Job) -> Comm {
        Comm::new(Context::START, job.me.rank() as usize, Arc::new(Group::new(job.world.clone())), None, Meta::new())
    }

    /// `MPI_COMM_SELF`.
    pub fn alone(job: &Job) -> Comm {
        let group = Arc::new(Group::new(ProcessSet::Alone.members(job)));
        Comm::new(Context::SELF, 0, group, None, Meta::named("MPI_COMM_SELF"))
    }

    fn new(context: Context, rank: usize, group: Arc<Group>, remote: Option<Arc<Group>>, meta: Meta) -> Comm {
        let (local, other) = (group.members(), remote.as_ref().map(|remote| remote.members()));
        let context = context.fitted(local.has_foreign() || other.is_some_and(Members::has_foreign));
        let health = Health::new(context, local.clone(), other.cloned());
        let channel = Channel::new(context, rank, other.unwrap_or(local).clone()).with_health(Some(health));
        let (send_buffer, team, hints) = Default::default();
        Comm { channel, meta, send_buffer, team, group, remote, topology: None, hints }
    }

    /// A communicator that inherits this one's error handler. `None` if this process is not in `group`.
    fn child(&self, context: Context, group: Arc<Group>, remote: Option<Arc<Group>>) -> Option<Comm> {
        Some(Comm::new(context, group.search_for(self.me())?, group, remote, self.meta.inherit()))
    }

    /// Whether it has processes of several jobs. Those may differ in their workers, so it uses only the first.
    pub fn spans_jobs(&self) -> bool {
        self.group.members().has_foreign() || self.peers().has_foreign()
    }

    pub fn health(&self) -> &Arc<Health> {
        self.channel.health().expect("a communicator's channel has its health")
    }

    pub fn me(&self) -> Process {
        self.group.members().process(self.rank())
    }

    #[inline]
    pub fn rank(&self) -> usize {
        self.channel.rank()
    }

    /// The size of the local group.
    #[inline]
    pub fn size(&self) -> usize {
        self.group.size()
    }

    /// The processes that the ranks in a send or a receive name.
    #[inline]
    pub fn peers(&self) -> &Members {
        self.channel.peers()
    }

    pub fn group(&self) -> &Arc<Group> {
        &self.group
    }

    /// `None` in the world model.
    pub fn session(&self) -> Option<&Arc<Session>> {
        self.group.session()
    }

    pub fn remote_group(&self) -> Result<&Arc<Group>> {
        self.remote
            .as_ref()
            .ok_or_else(|| error!(Comm, "{self} is an intracommunicator, but must be an intercommunicator"))
    }

    #[inline]
    pub fn is_inter(&self) -> bool {
        self.remote.is_some()
    }

    pub fn require_intra(&self) -> Result<()> {
        match self.remote {
            Some(_) => Err(error!(Comm, "{self} is an intercommunicator, but must be an intracommunicator")),
            None => Ok(()),
        }
    }

    /// What runs this communicator's collective operations.
    #[inline]
    pub fn team(&self) -> &Team {
        self.team.get_or_init(|| {
            let channel = |group: &Group| self.channel.among(self.rank(), group.members().clone());
            Team::of_communicator(
                channel(&self.group),
                self.remote.as_deref().map(channel),
                self.group.layout().clone(),
            )
        })
    }

    /// The team, if some call has made it.
    #[inline(always)]
    pub fn existing_team(&self) -> Option<&Team> {
        self.team.get()
    }

    /// Called when the program frees this communicator. What is under way goes on, and a session will wait for it.
    pub fn leave(&self) {
        self.send_buffer.detach();
        if let Some(session) = self.session() {
            let context = self.channel.context().to_bits();
            session.unfinished.lock().extend(request::has_freed(context).then_some(context));
        }
    }

    /// Waits until all processes have finished with this communicator.
    pub fn disconnect(&self) -> Result<()> {
        self.send_buffer.detach();
        request::finish_freed_in(self.channel.context().to_bits());
        self.team().barrier()?;
        if self.is_inter() { self.team().swap(&[]).map(drop) } else { Ok(()) }
    }

    pub fn compare(&self, other: &Comm) -> Likeness {
        let remote = match (&self.remote, &other.remote) {
            _ if std::ptr::eq(self, other) => return Likeness::Identical,
            (Some(mine), Some(theirs)) => mine.compare(theirs),
            (None, None) => Likeness::Identical,
            _ => Likeness::Unequal,
        };
        self.group.compare(&other.group).max(remote).max(Likeness::Congruent)
    }
}

impl std::fmt::Display for Comm {
    /// Its name, for messages.
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        let name = self.meta.name();
        f.write_str(if name.is_empty() { "the communicator" } else { &name })
    }
}

/// Whether `local` goes before `remote` where two disjoint groups need an order. Both sides see it alike.
fn goes_first(local: &Group, remote: &Group) -> bool {
    local.members().process(0) < remote.members().process(0)
}

/// The processes of one group, or of two in the order of [`goes_first`].
fn everyone(local: &Arc<Group>, remote: Option<&Arc<Group>>) -> Arc<Group> {
    match remote {
        Some(remote) if goes_first(local, remote) => Arc::new(local.union(remote)),
        Some(remote) => Arc::new(remote.union(local)),
        None => local.clone(),
    }
}
