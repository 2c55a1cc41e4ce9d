//! The tool information interface, `MPI_T`: its lifetime, its handles and its conventions for results.
//!
//! It works before `MPI_Init` and after `MPI_Finalize`. Its variables and categories are fixed, and are bound to no
//! object. Its handles are numbers that are never given twice, so a stale one is an error.

pub mod category;
pub mod control;
pub mod event;
pub mod performance;

use std::collections::BTreeMap;

use parking_lot::{Mutex, MutexGuard};

use super::prelude::*;
use crate::abi::{MPI_T_ERR_INVALID, MPI_T_ERR_INVALID_INDEX, MPI_T_ERR_INVALID_NAME, MPI_T_ERR_NOT_INITIALIZED, Word};

/// `Err` holds an `MPI_T_ERR_` code.
type ToolOutcome<T> = std::result::Result<T, i32>;

/// Above the predefined handles of every ABI.
const FIRST_HANDLE: Word = 1 << 12;

struct ToolState {
    /// Calls of `MPI_T_init_thread`, less those of `MPI_T_finalize`.
    users: usize,
    next_handle: Word,
    /// The index of each handle's control variable.
    controls: BTreeMap<Word, usize>,
    sessions: BTreeMap<Word, BTreeMap<Word, performance::Gauge>>,
}

static STATE: Mutex<ToolState> =
    Mutex::new(ToolState { users: 0, next_handle: FIRST_HANDLE, controls: BTreeMap::new(), sessions: BTreeMap::new() });

impl ToolState {
    fn new_handle(&mut self) -> Word {
        self.next_handle += 1;
        self.next_handle
    }
}

fn state() -> ToolOutcome<MutexGuard<'static, ToolState>> {
    Some(STATE.lock()).filter(|state| state.users > 0).ok_or(MPI_T_ERR_NOT_INITIALIZED)
}

fn initialized() -> ToolResult {
    state().map(drop)
}

/// The tool interface has one code for every bad argument.
fn valid<T>(result: Result<T>) -> ToolOutcome<T> {
    result.map_err(|_| MPI_T_ERR_INVALID)
}

/// Gives a result, if the program wants it.
fn put<T: Store>(place: impl Into<Option<Out<T>>>, value: T) -> ToolResult {
    place.into().map_or(Ok(()), |place| valid(place.set(value)))
}

/// Gives as much of `text` as `len` has room for, and then the size of all of it.
fn put_text(place: TextOut, len: Option<InOut<usize>>, text: &str) -> ToolResult {
    match len {
        Some(len) if !place.is_null() => valid(place.set_within(&len, text)),
        len => put(len, text.len() + 1),
    }
}

fn put_bytes(buf: Address, bytes: &[u8]) -> ToolResult {
    valid(buf.bytes(bytes.len())).map(|buffer| buffer.write(0, bytes))
}

fn get_bytes<const N: usize>(buf: ConstAddress) -> ToolOutcome<[u8; N]> {
    let mut bytes = [0; N];
    valid(buf.bytes(N))?.read(0, &mut bytes);
    Ok(bytes)
}

/// Gives the number of entries in one of the tables.
fn put_count(place: Out<usize>, count: usize) -> ToolResult {
    initialized()?;
    put(place, count)
}

/// Gives the index of the entry that the program named.
fn put_index<T>(place: Out<usize>, table: &[T], named: impl Fn(&T) -> bool) -> ToolResult {
    initialized()?;
    put(place, table.iter().position(named).ok_or(MPI_T_ERR_INVALID_NAME)?)
}

fn entry<T>(table: &[T], index: i32) -> ToolOutcome<&T> {
    initialized()?;
    usize::try_from(index).ok().and_then(|index| table.get(index)).ok_or(MPI_T_ERR_INVALID_INDEX)
}

/// Starts the tool interface.
pub fn MPI_T_init_thread(required: i32, provided: Out<i32>) -> ToolResult {
    put(provided, required.clamp(abi::MPI_THREAD_SINGLE, abi::MPI_THREAD_MULTIPLE))?;
    STATE.lock().users += 1;
    Ok(())
}

/// Ends one use of the tool interface. The last one frees all of its handles.
pub fn MPI_T_finalize() -> ToolResult {
    let mut state = state()?;
    state.users -= 1;
    if state.users == 0 {
        state.controls.clear();
        state.sessions.clear();
    }
    Ok(())
}
