//! Waiting for and testing arrays of requests. A call that finds what it wants passes over the array once.

use super::{HeldRequest, conclude, deliver_empty, inspect, uninterrupted};
use crate::base::call;
use crate::base::error::Class;
use crate::capi::prelude::*;
use crate::request::{AnyOf, Readiness};

pub(super) const ELEMENT: &str = "an element of array_of_requests";

/// An array of requests, and what is to become of those that are complete.
enum Requests<'a> {
    ToConclude(&'a mut [RequestHandle]),
    ToInspect(&'a [RequestHandle]),
}

impl Requests<'_> {
    #[inline(always)]
    fn handles(&self) -> &[RequestHandle] {
        match self {
            Requests::ToConclude(handles) => handles,
            Requests::ToInspect(handles) => handles,
        }
    }

    #[inline(always)]
    fn get(&self, index: usize) -> Result<Option<HeldRequest>> {
        self.handles()[index].held_or_null(ELEMENT)
    }

    #[inline(always)]
    fn readiness(&self, index: usize, pending: &mut AnyOf) -> Result<Readiness> {
        Ok(self.get(index)?.map_or(Readiness::Inactive, |request| pending.consider(index, &request)))
    }

    /// Reports on the request at `index`. One that is to be concluded need not be complete yet.
    #[inline(always)]
    fn report(&mut self, index: usize, status: Option<&mut MPI_Status>) -> Result<()> {
        let Some(request) = self.get(index)? else { return deliver_empty(status) };
        match self {
            Requests::ToConclude(handles) => conclude(request, &mut handles[index], status),
            Requests::ToInspect(_) => inspect(&request, status),
        }
    }

    /// Reports on each of `indices` in the next status. The error fields are written only if some request failed.
    #[inline(always)]
    fn report_each(&mut self, indices: impl Iterator<Item = usize> + Clone, statuses: &mut [MPI_Status]) -> Result<()> {
        self.note_conclusions(&indices);
        let mut indices = indices.enumerate();
        while let Some((place, index)) = indices.next() {
            if let Err(error) = self.report(index, statuses.get_mut(place)) {
                return self.report_after(error, (place, index), indices, statuses);
            }
        }
        Ok(())
    }

    /// Tells observers of the receives that are about to be concluded. With none, that costs one test for the whole array.
    #[inline(always)]
    fn note_conclusions(&self, indices: &(impl Iterator<Item = usize> + Clone)) {
        if call::is_observed()
            && let Requests::ToConclude(handles) = self
        {
            std::hint::cold_path();
            let requests = indices.clone().map_while(|index| handles[index].held_or_null(ELEMENT).ok());
            requests.flatten().for_each(|request| request.note_conclusion());
        }
    }

    /// Goes on after the first request that `failed`. A handle that names no request ends the call.
    #[cold]
    fn report_after(
        &mut self,
        error: Error,
        failed: (usize, usize),
        rest: impl Iterator<Item = (usize, usize)>,
        statuses: &mut [MPI_Status],
    ) -> Result<()> {
        for (place, index) in std::iter::once(failed).chain(rest) {
            self.handles()[index].held_or_null(&format!("array_of_requests[{index}]"))?;
            let result = if place == failed.0 {
                statuses.iter_mut().take(place).for_each(|status| status.MPI_ERROR = abi::MPI_SUCCESS);
                Err(error.clone())
            } else if error.class() == Class::ProcFailedPending && self.get(index)?.is_some_and(|it| !it.is_complete())
            {
                // The program has to act on the failure, so the call waits for nothing more.
                self.get(index)?.map_or(Ok(()), |it| it.interruption()).and(Err(error!(Pending, "it is not complete")))
            } else {
                self.report(index, statuses.get_mut(place))
            };
            if let Some(status) = statuses.get_mut(place) {
                status.MPI_ERROR =
                    result.err().map_or(abi::MPI_SUCCESS, |error| abi::error_code(&error, call::current()));
            }
        }
        Err(error!(InStatus, "array_of_requests[{}] failed: {error}", failed.1).with_origin_of(&error))
    }

    /// Leaves all requests as they are, and says in the statuses which are interrupted. The `first` of those is known.
    #[cold]
    fn report_interruption(&self, first: usize, statuses: &mut [MPI_Status]) -> Result<()> {
        let state = |index| {
            self.get(index)?.map_or(Ok(()), |it| uninterrupted(&it).and(Err(error!(Pending, "it has not ended"))))
        };
        for (index, status) in statuses.iter_mut().enumerate() {
            status.MPI_ERROR =
                state(index).err().map_or(abi::MPI_SUCCESS, |error| abi::error_code(&error, call::current()));
        }
        state(first).map_err(|error| error!(InStatus, "array_of_requests[{first}]: {error}").with_origin_of(&error))
    }

    fn test_all(&mut self, flag: Out<bool>, statuses: &mut [MPI_Status]) -> Result<()> {
        let (count, mut pending) = (self.handles().len(), AnyOf::default());
        (0..count).try_for_each(|index| self.readiness(index, &mut pending).map(drop))?;
        pending.advance(false);
        let complete = pending.all_completed();
        flag.set(complete)?;
        match pending.interrupted().next() {
            _ if complete => self.report_each(0..count, statuses),
            Some(index) => self.report_interruption(index, statuses),
            None => Ok(()),
        }
    }

    /// Reports on the first request that is complete. `flag` tells whether there was one, or none is active.
    fn any(&mut self, index: Out<Index>, flag: Option<Out<bool>>, status: Option<&mut MPI_Status>) -> Result<()> {
        let (mut pending, mut found) = (AnyOf::default(), None);
        for candidate in 0..self.handles().len() {
            if self.readiness(candidate, &mut pending)? == Readiness::Complete {
                found = Some(candidate);
                break;
            }
        }
        if found.is_none() {
            pending.advance(flag.is_none());
            found = pending.completed().next();
        }
        flag.map_or(Ok(()), |flag| flag.set(found.is_some() || pending.is_empty()))?;
        let found = found.or_else(|| pending.interrupted().next());
        index.set(found)?;
        match found {
            Some(found) => {
                self.note_conclusions(&std::iter::once(found));
                self.report(found, status)
            }
            None if pending.is_empty() => deliver_empty(status),
            None => Ok(()),
        }
    }

    /// Reports on all requests that are complete. With `block`, on one at least.
    fn some(
        &mut self,
        block: bool,
        outcount: Out<i32>,
        indices: ArrayOut<Index>,
        statuses: &mut [MPI_Status],
    ) -> Result<()> {
        let (mut pending, mut found) = (AnyOf::default(), Vec::new());
        for index in 0..self.handles().len() {
            if self.readiness(index, &mut pending)? == Readiness::Complete {
                found.push(index);
            }
        }
        if found.is_empty() && pending.is_empty() {
            return outcount.set(abi::MPI_UNDEFINED);
        }
        pending.advance(block && found.is_empty());
        found.extend(pending.completed());
        found.extend(pending.interrupted());
        found.sort();
        found.dedup();
        indices.write(found.iter().copied().map(Some))?;
        outcount.set(found.len() as i32)?;
        self.report_each(found.into_iter(), statuses)
    }
}

/// Waits until all requests are complete.
pub fn MPI_Waitall(
    count: usize,
    mut array_of_requests: ArrayOut<RequestHandle>,
    mut array_of_statuses: Statuses,
) -> Result<()> {
    let mut requests = Requests::ToConclude(array_of_requests.slice_mut(count)?);
    match array_of_statuses.slice_mut(count)? {
        // Compiled apart, this takes fewer instructions.
        [] => requests.report_each(0..count, &mut []),
        statuses => requests.report_each(0..count, statuses),
    }
}

/// Waits until one of the requests is complete.
pub fn MPI_Waitany(
    count: usize,
    mut array_of_requests: ArrayOut<RequestHandle>,
    index: Out<Index>,
    status: Option<&mut MPI_Status>,
) -> Result<()> {
    Requests::ToConclude(array_of_requests.slice_mut(count)?).any(index, None, status)
}

/// Waits until some of the requests are complete, and ends all that are.
pub fn MPI_Waitsome(
    incount: usize,
    mut array_of_requests: ArrayOut<RequestHandle>,
    outcount: Out<i32>,
    array_of_indices: ArrayOut<Index>,
    mut array_of_statuses: Statuses,
) -> Result<()> {
    let statuses = array_of_statuses.slice_mut(incount)?;
    Requests::ToConclude(array_of_requests.slice_mut(incount)?).some(true, outcount, array_of_indices, statuses)
}

/// Tells whether all requests are complete, and ends them if so.
pub fn MPI_Testall(
    count: usize,
    mut array_of_requests: ArrayOut<RequestHandle>,
    flag: Out<bool>,
    mut array_of_statuses: Statuses,
) -> Result<()> {
    Requests::ToConclude(array_of_requests.slice_mut(count)?).test_all(flag, array_of_statuses.slice_mut(count)?)
}

/// Ends one of the requests, if one is complete.
pub fn MPI_Testany(
    count: usize,
    mut array_of_requests: ArrayOut<RequestHandle>,
    index: Out<Index>,
    flag: Out<bool>,
    status: Option<&mut MPI_Status>,
) -> Result<()> {
    Requests::ToConclude(array_of_requests.slice_mut(count)?).any(index, Some(flag), status)
}

/// Ends those of the requests that are complete.
pub fn MPI_Testsome(
    incount: usize,
    mut array_of_requests: ArrayOut<RequestHandle>,
    outcount: Out<i32>,
    array_of_indices: ArrayOut<Index>,
    mut array_of_statuses: Statuses,
) -> Result<()> {
    let statuses = array_of_statuses.slice_mut(incount)?;
    Requests::ToConclude(array_of_requests.slice_mut(incount)?).some(false, outcount, array_of_indices, statuses)
}

/// Tells whether all requests are complete, and leaves them as they are.
pub fn MPI_Request_get_status_all(
    count: usize,
    array_of_requests: Array<RequestHandle>,
    flag: Out<bool>,
    mut array_of_statuses: Statuses,
) -> Result<()> {
    Requests::ToInspect(array_of_requests.slice(count)?).test_all(flag, array_of_statuses.slice_mut(count)?)
}

/// Finds a request that is complete, and leaves it as it is.
pub fn MPI_Request_get_status_any(
    count: usize,
    array_of_requests: Array<RequestHandle>,
    index: Out<Index>,
    flag: Out<bool>,
    status: Option<&mut MPI_Status>,
) -> Result<()> {
    Requests::ToInspect(array_of_requests.slice(count)?).any(index, Some(flag), status)
}

/// Finds the requests that are complete, and leaves them as they are.
pub fn MPI_Request_get_status_some(
    incount: usize,
    array_of_requests: Array<RequestHandle>,
    outcount: Out<i32>,
    array_of_indices: ArrayOut<Index>,
    mut array_of_statuses: Statuses,
) -> Result<()> {
    let statuses = array_of_statuses.slice_mut(incount)?;
    Requests::ToInspect(array_of_requests.slice(incount)?).some(false, outcount, array_of_indices, statuses)
}
