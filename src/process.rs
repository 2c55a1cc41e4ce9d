//! The names of processes, and ordered lists of them.

use std::sync::Arc;

/// A process of the job. Those that the launcher started are numbered by their rank in `MPI_COMM_WORLD`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Process(pub u32);

impl Process {
    #[inline(always)]
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

/// Which process holds each rank of a group. An arithmetic progression takes constant space.
#[derive(Clone, Debug)]
pub struct Members {
    len: u32,
    first: u32,
    stride: i32,
    /// Only where the processes are no progression.
    listed: Option<Arc<[Process]>>,
}

impl Members {
    /// `len` processes: `first`, `first + stride`, and so on.
    pub fn range(first: Process, stride: i32, len: usize) -> Self {
        Members { len: len as u32, first: first.0, stride: if len > 1 { stride } else { 1 }, listed: None }
    }

    #[inline(always)]
    pub fn len(&self) -> usize {
        self.len as usize
    }

    /// The first process and the stride, if these are a progression.
    pub fn as_range(&self) -> Option<(Process, i32)> {
        self.listed.is_none().then_some((Process(self.first), self.stride))
    }

    /// The process of `rank`, which is below `len`.
    #[inline(always)]
    pub fn process(&self, rank: usize) -> Process {
        match &self.listed {
            None => Process(self.first.wrapping_add((self.stride as u32).wrapping_mul(rank as u32))),
            Some(listed) => listed[rank],
        }
    }

    pub fn iter(&self) -> impl ExactSizeIterator<Item = Process> + Clone + '_ {
        (0..self.len()).map(|rank| self.process(rank))
    }
}

impl FromIterator<Process> for Members {
    /// Spends no memory for as long as the processes are a progression.
    fn from_iter<I: IntoIterator<Item = Process>>(processes: I) -> Self {
        let mut members = Members::range(Process(0), 1, 0);
        let mut processes = processes.into_iter();
        while let Some(next) = processes.next() {
            match members.len {
                0 => members.first = next.0,
                1 => members.stride = next.0.wrapping_sub(members.first) as i32,
                _ if members.process(members.len()) == next => {}
                _ => {
                    let listed: Arc<[Process]> = members.iter().chain([next]).chain(processes).collect();
                    return Members { len: listed.len() as u32, listed: Some(listed), ..members };
                }
            }
            members.len += 1;
        }
        members
    }
}
