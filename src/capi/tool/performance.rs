//! Performance variables: the counts of this process's messages, and the depths of its queues.
//!
//! The engine keeps the numbers whether or not a tool looks. A counter's handle remembers where it started, so
//! sessions do not disturb each other. A level is continuous and read-only.

use std::ffi::c_void;

use super::*;
use crate::abi::{
    MPI_T_ERR_INVALID_HANDLE, MPI_T_ERR_INVALID_SESSION, MPI_T_ERR_PVAR_NO_STARTSTOP, MPI_T_ERR_PVAR_NO_WRITE,
    MPI_T_PVAR_CLASS_COUNTER, MPI_T_PVAR_CLASS_LEVEL, MPI_T_enum, MPI_T_pvar_handle, MPI_T_pvar_session,
};
use crate::datatype::{Datatype, Predefined};
use crate::engine;
use crate::protocol::Statistics;

pub(super) struct Variable {
    name: &'static str,
    meaning: &'static str,
    pub class: i32,
    pick: fn(&Statistics) -> u64,
}

pub(super) const VARIABLES: &[Variable] = &[
    Variable {
        name: "messages_sent",
        meaning: "The messages that this process has sent, with those that the library sends for it.",
        class: MPI_T_PVAR_CLASS_COUNTER,
        pick: |now| now.sent,
    },
    Variable {
        name: "messages_received",
        meaning: "The messages that have arrived at this process, with those that the library receives for it.",
        class: MPI_T_PVAR_CLASS_COUNTER,
        pick: |now| now.received,
    },
    Variable {
        name: "posted_receives",
        meaning: "The receives that wait for a message.",
        class: MPI_T_PVAR_CLASS_LEVEL,
        pick: |now| now.posted as u64,
    },
    Variable {
        name: "unexpected_messages",
        meaning: "The messages that wait for a receive.",
        class: MPI_T_PVAR_CLASS_LEVEL,
        pick: |now| now.unexpected as u64,
    },
    Variable {
        name: "unexpected_bytes",
        meaning: "The bytes that are buffered for messages that wait for a receive.",
        class: MPI_T_PVAR_CLASS_LEVEL,
        pick: |now| now.unexpected_bytes as u64,
    },
];

impl Variable {
    fn is_continuous(&self) -> bool {
        self.class == MPI_T_PVAR_CLASS_LEVEL
    }

    /// Zero while MPI is not running.
    fn now(&self) -> u64 {
        engine::get().map_or(0, |engine| (self.pick)(&engine.statistics()))
    }
}

/// What a handle knows of its variable.
pub(super) struct Gauge {
    variable: &'static Variable,
    /// The handle's value when it was last started, stopped or written.
    value: u64,
    /// While it runs, the variable's value at that moment.
    since: Option<u64>,
}

impl Gauge {
    /// Gives the handle's value, and then sets it to `next`, if there is one.
    fn exchange(&mut self, next: Option<u64>) -> u64 {
        let now = self.variable.now();
        let value = self.value.wrapping_add(self.since.map_or(0, |since| now.saturating_sub(since)));
        if let Some(next) = next {
            (self.value, self.since) = (next, self.since.and(Some(now)));
        }
        value
    }

    fn run(&mut self, running: bool) {
        self.value = self.exchange(None);
        self.since = running.then(|| self.variable.now());
    }
}

fn with_gauge<T>(session: Word, handle: Word, action: impl FnOnce(&mut Gauge) -> ToolOutcome<T>) -> ToolOutcome<T> {
    let mut state = state()?;
    let gauges = state.sessions.get_mut(&session).ok_or(MPI_T_ERR_INVALID_SESSION)?;
    action(gauges.get_mut(&handle).ok_or(MPI_T_ERR_INVALID_HANDLE)?)
}

/// Applies `action` to a counter. A level gives `refusal`.
fn with_counter<T>(session: Word, handle: Word, refusal: i32, action: impl FnOnce(&mut Gauge) -> T) -> ToolOutcome<T> {
    with_gauge(session, handle, |gauge| if gauge.variable.is_continuous() { Err(refusal) } else { Ok(action(gauge)) })
}

/// The same where `handle` may be `MPI_T_PVAR_ALL_HANDLES`, which passes over the levels.
fn with_counters(session: Word, handle: Word, refusal: i32, action: impl FnMut(&mut Gauge)) -> ToolResult {
    if handle != abi::PVAR_ALL_HANDLES {
        return with_counter(session, handle, refusal, action);
    }
    let mut state = state()?;
    let gauges = state.sessions.get_mut(&session).ok_or(MPI_T_ERR_INVALID_SESSION)?;
    gauges.values_mut().filter(|gauge| !gauge.variable.is_continuous()).for_each(action);
    Ok(())
}

/// Gives the number of performance variables.
pub fn MPI_T_pvar_get_num(num_pvar: Out<usize>) -> ToolResult {
    put_count(num_pvar, VARIABLES.len())
}

/// Finds a performance variable by its name and class.
pub fn MPI_T_pvar_get_index(name: String, var_class: i32, pvar_index: Out<usize>) -> ToolResult {
    put_index(pvar_index, VARIABLES, |variable| variable.name == name && variable.class == var_class)
}

/// Describes a performance variable.
pub fn MPI_T_pvar_get_info(
    pvar_index: i32,
    name: TextOut,
    name_len: Option<InOut<usize>>,
    verbosity: Option<Out<i32>>,
    var_class: Option<Out<i32>>,
    datatype: Option<Out<Arc<Datatype>>>,
    enumtype: Option<Out<MPI_T_enum>>,
    desc: TextOut,
    desc_len: Option<InOut<usize>>,
    bind: Option<Out<i32>>,
    readonly: Option<Out<bool>>,
    continuous: Option<Out<bool>>,
    atomic: Option<Out<bool>>,
) -> ToolResult {
    let variable = entry(VARIABLES, pvar_index)?;
    put_text(name, name_len, variable.name)?;
    put_text(desc, desc_len, variable.meaning)?;
    put(verbosity, abi::MPI_T_VERBOSITY_USER_BASIC)?;
    put(var_class, variable.class)?;
    put(datatype, Predefined::UnsignedLongLong.datatype().clone())?;
    put(enumtype, 0)?;
    put(bind, abi::MPI_T_BIND_NO_OBJECT)?;
    put(readonly, variable.is_continuous())?;
    put(continuous, variable.is_continuous())?;
    put(atomic, !variable.is_continuous())
}

/// Starts a session of measurements.
pub fn MPI_T_pvar_session_create(session: Out<MPI_T_pvar_session>) -> ToolResult {
    let mut state = state()?;
    let new = state.new_handle();
    state.sessions.insert(new, BTreeMap::new());
    put(session, new)
}

/// Ends a session of measurements, and frees its handles.
pub fn MPI_T_pvar_session_free(session: InOut<MPI_T_pvar_session>) -> ToolResult {
    state()?.sessions.remove(&valid(session.get())?).ok_or(MPI_T_ERR_INVALID_SESSION)?;
    put(session, 0)
}

/// Makes a handle for a performance variable. A counter begins stopped, at zero.
pub fn MPI_T_pvar_handle_alloc(
    session: MPI_T_pvar_session,
    pvar_index: i32,
    _obj_handle: *mut c_void,
    handle: Out<MPI_T_pvar_handle>,
    count: Out<usize>,
) -> ToolResult {
    let variable = entry(VARIABLES, pvar_index)?;
    let mut state = state()?;
    let (new, gauge) = (state.new_handle(), Gauge { variable, value: 0, since: variable.is_continuous().then_some(0) });
    state.sessions.get_mut(&session).ok_or(MPI_T_ERR_INVALID_SESSION)?.insert(new, gauge);
    put(count, 1)?;
    put(handle, new)
}

/// Frees the handle of a performance variable.
pub fn MPI_T_pvar_handle_free(session: MPI_T_pvar_session, handle: InOut<MPI_T_pvar_handle>) -> ToolResult {
    let freed = state()?.sessions.get_mut(&session).ok_or(MPI_T_ERR_INVALID_SESSION)?.remove(&valid(handle.get())?);
    freed.ok_or(MPI_T_ERR_INVALID_HANDLE)?;
    put(handle, 0)
}

/// Starts a counter.
pub fn MPI_T_pvar_start(session: MPI_T_pvar_session, handle: MPI_T_pvar_handle) -> ToolResult {
    with_counters(session, handle, MPI_T_ERR_PVAR_NO_STARTSTOP, |gauge| gauge.run(true))
}

/// Stops a counter.
pub fn MPI_T_pvar_stop(session: MPI_T_pvar_session, handle: MPI_T_pvar_handle) -> ToolResult {
    with_counters(session, handle, MPI_T_ERR_PVAR_NO_STARTSTOP, |gauge| gauge.run(false))
}

/// Reads a performance variable.
pub fn MPI_T_pvar_read(session: MPI_T_pvar_session, handle: MPI_T_pvar_handle, buf: Address) -> ToolResult {
    with_gauge(session, handle, |gauge| put_bytes(buf, &gauge.exchange(None).to_ne_bytes()))
}

/// Sets a counter.
pub fn MPI_T_pvar_write(session: MPI_T_pvar_session, handle: MPI_T_pvar_handle, buf: ConstAddress) -> ToolResult {
    let write = |gauge: &mut Gauge| get_bytes(buf).map(|bytes| gauge.exchange(Some(u64::from_ne_bytes(bytes))));
    with_counter(session, handle, MPI_T_ERR_PVAR_NO_WRITE, write)?.map(drop)
}

/// Sets a counter to zero.
pub fn MPI_T_pvar_reset(session: MPI_T_pvar_session, handle: MPI_T_pvar_handle) -> ToolResult {
    with_counters(session, handle, MPI_T_ERR_PVAR_NO_WRITE, |gauge| _ = gauge.exchange(Some(0)))
}

/// Reads a counter and sets it to zero, in one step.
pub fn MPI_T_pvar_readreset(session: MPI_T_pvar_session, handle: MPI_T_pvar_handle, buf: Address) -> ToolResult {
    let value = with_counter(session, handle, MPI_T_ERR_PVAR_NO_WRITE, |gauge| gauge.exchange(Some(0)))?;
    put_bytes(buf, &value.to_ne_bytes())
}
