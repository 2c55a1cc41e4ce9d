//! Collectives between the two groups of an intercommunicator: rank 0 of each speaks for its group, except where every
//! rank has data of its own for a remote one.

use super::call::Call;
use super::collective::{Blocks, Collective, Operands, ROOT_ELSEWHERE, ROOT_HERE, Shares};
use super::point_to_point::PointToPoint;
use super::subteam::Subteam;
use super::{intra, messages};
use crate::base::error::Result;
use crate::datatype::Buffer;
use crate::error;

pub struct Groups<'a, P> {
    pub local: Call<'a, P>,
    /// Its `rank` is this process's in the local group.
    pub remote: Subteam<'a, P>,
}

impl<P: PointToPoint> Groups<'_, P> {
    /// Returns how many bytes of the receive buffers stayed unfilled.
    pub async fn perform(&self, collective: &Collective) -> Result<usize> {
        let (remote, nothing) = (&self.remote, Buffer::empty());
        match collective {
            Collective::Bcast { root: ROOT_ELSEWHERE, .. }
            | Collective::Gather { root: ROOT_ELSEWHERE, .. }
            | Collective::Scatter { root: ROOT_ELSEWHERE, .. }
            | Collective::Reduce { root: Some(ROOT_ELSEWHERE), .. } => Ok(0),

            Collective::Barrier => {
                self.local(Collective::Barrier).await?;
                self.swap(&nothing, &nothing).await?;
                self.spread(&nothing).await
            }
            Collective::Bcast { data, root: ROOT_HERE } => remote.deliver([(0, data.clone())], []).await,
            Collective::Bcast { data, root } => {
                let unfilled = remote.deliver([], self.leads().then(|| (*root, data.clone()))).await?;
                Ok(unfilled + self.spread(&data.slice(0, data.len() - unfilled)).await?)
            }
            Collective::Gather { receive, root: ROOT_HERE, .. } => remote.deliver([], self.each_remote(receive)).await,
            Collective::Gather { send, root, .. } => remote.deliver([(*root, send.clone())], []).await,
            Collective::Scatter { send, root: ROOT_HERE, .. } => remote.deliver(self.each_remote(send), []).await,
            Collective::Scatter { receive, root, .. } => remote.deliver([], [(*root, receive.clone())]).await,
            Collective::Allgather { send, receive } => {
                remote.deliver((0..remote.size).map(|rank| (rank, send.clone())), self.each_remote(receive)).await
            }
            Collective::Alltoall { send: Some(send), receive } => {
                remote.deliver(self.each_remote(send), self.each_remote(receive)).await
            }
            Collective::Reduce { data, root: Some(ROOT_HERE) } => remote.receive(&data.receive, 0).await.map(|()| 0),
            Collective::Reduce { data, root: Some(root) } => {
                let sum = self.reduce(data).await?;
                remote.deliver(self.leads().then_some((*root, sum)), []).await
            }
            Collective::Reduce { data, root: None } => {
                self.swap(&self.reduce(data).await?, &data.receive).await?;
                self.spread(&data.receive).await
            }
            Collective::ReduceScatter { data, shares, .. } => self.reduce_scatter(data, shares).await,
            Collective::Exchange { .. } => messages::perform(remote, collective).await,
            Collective::Scan { .. } | Collective::Alltoall { send: None, .. } => {
                Err(error!(Comm, "comm is an intercommunicator, but this call needs an intracommunicator"))
            }
        }
    }

    fn leads(&self) -> bool {
        self.remote.rank == 0
    }

    /// Room at rank 0.
    fn scratch(&self, len: usize) -> Result<Buffer> {
        if self.leads() { Buffer::scratch(len) } else { Ok(Buffer::empty()) }
    }

    fn each_remote<'b>(&'b self, blocks: &'b Blocks) -> impl Iterator<Item = (usize, Buffer)> + 'b {
        (0..self.remote.size)
            .map(|distance| (self.remote.rank + distance) % self.remote.size)
            .map(|rank| (rank, blocks.of(rank)))
    }

    async fn local(&self, collective: Collective) -> Result<usize> {
        let call = Call { signature: self.local.signature.sized(&collective), ..self.local };
        Box::pin(intra::perform(&call, &collective)).await
    }

    async fn spread(&self, data: &Buffer) -> Result<usize> {
        self.local(Collective::Bcast { data: data.clone(), root: 0 }).await
    }

    /// Exchanges data between the two ranks 0.
    async fn swap(&self, ours: &Buffer, theirs: &Buffer) -> Result<()> {
        if self.leads() { self.remote.shift(ours, 0, theirs, 0).await } else { Ok(()) }
    }

    /// The local group's result, at its rank 0.
    async fn reduce(&self, data: &Operands) -> Result<Buffer> {
        let sum = self.scratch(data.send.len())?;
        self.local(Collective::Reduce { data: data.with(&data.send, &sum), root: Some(0) }).await?;
        Ok(sum)
    }

    async fn reduce_scatter(&self, data: &Operands, shares: &Shares) -> Result<usize> {
        let theirs = self.scratch(data.send.len())?;
        self.swap(&self.reduce(data).await?, &theirs).await?;
        let send =
            if self.leads() { Blocks::cut(&theirs, shares, self.local.p2p.size()) } else { Blocks::unused(None) };
        self.local(Collective::Scatter { send, receive: data.receive.clone(), root: 0 }).await
    }
}
