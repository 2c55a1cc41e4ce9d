//! What a finished request reports.

use crate::base::error::{Error, Result};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Status {
    /// A rank, [`Status::ANY`] or [`Status::NOBODY`].
    pub source: i32,
    /// A tag or [`Status::ANY`].
    pub tag: i32,
    pub bytes: usize,
    pub cancelled: bool,
}

impl Status {
    pub const ANY: i32 = -1;
    /// The null process.
    pub const NOBODY: i32 = -2;
    pub const EMPTY: Status = Status { source: Self::ANY, tag: Self::ANY, bytes: 0, cancelled: false };
    pub const CANCELLED: Status = Status { cancelled: true, ..Self::EMPTY };
    /// That of a receive from the null process.
    pub const FROM_NOBODY: Status = Status { source: Self::NOBODY, ..Self::EMPTY };
}

/// A status that is meaningful even beside an error, as that of a truncated message is.
pub struct Outcome {
    pub status: Status,
    pub error: Option<Error>,
}

impl Outcome {
    #[inline(always)]
    pub fn into_result(self) -> Result<Status> {
        self.error.map_or(Ok(self.status), Err)
    }
}

impl From<Status> for Outcome {
    #[inline(always)]
    fn from(status: Status) -> Self {
        Outcome { status, error: None }
    }
}

impl From<Result<Status>> for Outcome {
    fn from(result: Result<Status>) -> Self {
        result.map_or_else(|error| Outcome { status: Status::EMPTY, error: Some(error) }, Outcome::from)
    }
}
