//! Scans. Every algorithm here combines each element exactly as [`Order`](crate::coll::tree::Order) says.

use crate::base::error::Result;
use crate::coll::collective::{Operands, copy, piece, pieces};
use crate::coll::plan::{Algorithm, CHUNK, Operation};
use crate::coll::point_to_point::PointToPoint;
use crate::coll::subteam::Subteam;
use crate::coll::tree::doublings;
use crate::datatype::Buffer;

pub async fn scan<P: PointToPoint>(team: &Subteam<'_, P>, data: &Operands, inclusive: bool) -> Result<()> {
    match team.plan(data.shape(Operation::Scan)) {
        Algorithm::Direct => directly(team, data, inclusive).await,
        Algorithm::Chain => along_a_chain(team, data, inclusive).await,
        _ => by_doubling(team, data, inclusive).await,
    }
}

/// Each rank gets the operands of all before it, in one round.
async fn directly<P: PointToPoint>(team: &Subteam<'_, P>, data: &Operands, inclusive: bool) -> Result<()> {
    let (len, count) = (data.send.len(), team.rank + usize::from(inclusive));
    let earlier = Buffer::scratch(team.rank * len)?;
    let operand = |rank| if rank == team.rank { data.send.clone() } else { earlier.slice(rank * len, len) };
    let sends = (team.rank + 1..team.size).map(|to| (to, data.send.clone()));
    team.exchange(sends, (0..team.rank).map(|from| (from, operand(from)))).await?;
    let sum = operand(0);
    (1..count).try_for_each(|rank| data.reducer.combine(&sum, &operand(rank), &sum))?;
    if count > 0 {
        copy(&data.receive, &sum);
    }
    Ok(())
}

/// Each rank adds its operand to a piece while the next works on the piece before.
async fn along_a_chain<P: PointToPoint>(team: &Subteam<'_, P>, data: &Operands, inclusive: bool) -> Result<()> {
    let len = ((CHUNK / data.unit()).max(1) * data.unit()).min(data.send.len());
    let (room, is_last) = (Buffer::scratch(if inclusive { len } else { 2 * len })?, team.rank + 1 == team.size);
    for offset in pieces(data.send.len(), len) {
        let (mine, result) = (piece(&data.send, offset, len), piece(&data.receive, offset, len));
        let (before, mut sum) = (room.slice(0, mine.len()), mine.clone());
        if team.rank > 0 {
            team.receive(&before, team.rank - 1).await?;
            sum = if inclusive { result.clone() } else { room.slice(len, mine.len()) };
            data.reducer.combine(&before, &mine, &sum)?;
        }
        if !is_last {
            team.send(&sum, team.rank + 1).await?;
        }
        if inclusive || team.rank > 0 {
            copy(&result, if inclusive { &sum } else { &before });
        }
    }
    Ok(())
}

/// After each round, a rank holds the reduction over twice as many ranks up to itself.
async fn by_doubling<P: PointToPoint>(team: &Subteam<'_, P>, data: &Operands, inclusive: bool) -> Result<()> {
    let next = |distance| Some(team.rank + distance).filter(|&rank| rank < team.size);
    let theirs = Buffer::scratch(data.send.len())?;
    let (mut value, mut first) = (&data.send, 0);
    if !inclusive {
        // An exclusive scan is an inclusive one, on the ranks from 1 on, of their predecessors' operands.
        let (to, from) = (next(1).map(|to| (to, value.clone())), team.rank.checked_sub(1));
        team.exchange(to, from.map(|from| (from, theirs.clone()))).await?;
        if team.rank == 0 {
            return Ok(());
        }
        data.receive.copy_from(&theirs);
        (value, first) = (&data.receive, 1);
    }
    for distance in doublings(team.size - first) {
        let (to, from) = (next(distance), team.rank.checked_sub(distance).filter(|&from| from >= first));
        team.exchange(to.map(|to| (to, value.clone())), from.map(|from| (from, theirs.clone()))).await?;
        if from.is_some() {
            data.reducer.combine(&theirs, value, &data.receive)?;
            value = &data.receive;
        }
    }
    copy(&data.receive, value);
    Ok(())
}
