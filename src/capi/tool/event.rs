//! Events and their sources. Volley has none, as the standard allows, so no index, name or handle of one is valid.

use std::ffi::c_void;

use super::*;
use crate::abi::*;

fn no_such(code: i32) -> ToolResult {
    initialized().and(Err(code))
}

/// Gives the number of sources of events.
pub fn MPI_T_source_get_num(num_sources: Out<usize>) -> ToolResult {
    put_count(num_sources, 0)
}

/// Gives the number of types of event.
pub fn MPI_T_event_get_num(num_events: Out<usize>) -> ToolResult {
    put_count(num_events, 0)
}

/// Describes a source of events.
pub fn MPI_T_source_get_info(
    _source_index: i32,
    _name: TextOut,
    _name_len: Option<InOut<usize>>,
    _desc: TextOut,
    _desc_len: Option<InOut<usize>>,
    _ordering: Option<Out<MPI_T_source_order>>,
    _ticks_per_second: Option<Out<LargeCount>>,
    _max_ticks: Option<Out<LargeCount>>,
    _info: Option<Out<MPI_Info>>,
) -> ToolResult {
    no_such(MPI_T_ERR_INVALID_INDEX)
}

/// Gives the time at a source of events.
pub fn MPI_T_source_get_timestamp(_source_index: i32, _timestamp: Out<LargeCount>) -> ToolResult {
    no_such(MPI_T_ERR_INVALID_INDEX)
}

/// Finds a type of event by its name.
pub fn MPI_T_event_get_index(_name: &CStr, _event_index: Out<usize>) -> ToolResult {
    no_such(MPI_T_ERR_INVALID_NAME)
}

/// Describes a type of event.
pub fn MPI_T_event_get_info(
    _event_index: i32,
    _name: TextOut,
    _name_len: Option<InOut<usize>>,
    _verbosity: Option<Out<i32>>,
    _array_of_datatypes: ArrayOut<MPI_Datatype>,
    _array_of_displacements: ArrayOut<Aint>,
    _num_elements: Option<InOut<usize>>,
    _enumtype: Option<Out<MPI_T_enum>>,
    _info: Option<Out<MPI_Info>>,
    _desc: TextOut,
    _desc_len: Option<InOut<usize>>,
    _bind: Option<Out<i32>>,
) -> ToolResult {
    no_such(MPI_T_ERR_INVALID_INDEX)
}

/// Registers for a type of event.
pub fn MPI_T_event_handle_alloc(
    _event_index: i32,
    _obj_handle: *mut c_void,
    _info: MPI_Info,
    _event_registration: Out<MPI_T_event_registration>,
) -> ToolResult {
    no_such(MPI_T_ERR_INVALID_INDEX)
}

/// Changes the hints of a registration.
pub fn MPI_T_event_handle_set_info(_event_registration: MPI_T_event_registration, _info: MPI_Info) -> ToolResult {
    no_such(MPI_T_ERR_INVALID_HANDLE)
}

/// Gives the hints of a registration.
pub fn MPI_T_event_handle_get_info(
    _event_registration: MPI_T_event_registration,
    _info_used: Out<MPI_Info>,
) -> ToolResult {
    no_such(MPI_T_ERR_INVALID_HANDLE)
}

/// Ends a registration.
pub fn MPI_T_event_handle_free(
    _event_registration: MPI_T_event_registration,
    _user_data: Opaque,
    _free_cb_function: Option<MPI_T_event_free_cb_function>,
) -> ToolResult {
    no_such(MPI_T_ERR_INVALID_HANDLE)
}

/// Gives a registration a callback.
pub fn MPI_T_event_register_callback(
    _event_registration: MPI_T_event_registration,
    _cb_safety: MPI_T_cb_safety,
    _info: MPI_Info,
    _user_data: Opaque,
    _event_cb_function: Option<MPI_T_event_cb_function>,
) -> ToolResult {
    no_such(MPI_T_ERR_INVALID_HANDLE)
}

/// Changes the hints of a callback.
pub fn MPI_T_event_callback_set_info(
    _event_registration: MPI_T_event_registration,
    _cb_safety: MPI_T_cb_safety,
    _info: MPI_Info,
) -> ToolResult {
    no_such(MPI_T_ERR_INVALID_HANDLE)
}

/// Gives the hints of a callback.
pub fn MPI_T_event_callback_get_info(
    _event_registration: MPI_T_event_registration,
    _cb_safety: MPI_T_cb_safety,
    _info_used: Out<MPI_Info>,
) -> ToolResult {
    no_such(MPI_T_ERR_INVALID_HANDLE)
}

/// Gives a registration a callback for lost events.
pub fn MPI_T_event_set_dropped_handler(
    _event_registration: MPI_T_event_registration,
    _dropped_cb_function: Option<MPI_T_event_dropped_cb_function>,
) -> ToolResult {
    no_such(MPI_T_ERR_INVALID_HANDLE)
}

/// Reads one element of an event.
pub fn MPI_T_event_read(_event_instance: MPI_T_event_instance, _element_index: i32, _buffer: Address) -> ToolResult {
    no_such(MPI_T_ERR_INVALID_HANDLE)
}

/// Reads all of an event.
pub fn MPI_T_event_copy(_event_instance: MPI_T_event_instance, _buffer: Address) -> ToolResult {
    no_such(MPI_T_ERR_INVALID_HANDLE)
}

/// Gives the time of an event.
pub fn MPI_T_event_get_timestamp(
    _event_instance: MPI_T_event_instance,
    _event_timestamp: Out<LargeCount>,
) -> ToolResult {
    no_such(MPI_T_ERR_INVALID_HANDLE)
}

/// Gives the source of an event.
pub fn MPI_T_event_get_source(_event_instance: MPI_T_event_instance, _source_index: Out<usize>) -> ToolResult {
    no_such(MPI_T_ERR_INVALID_HANDLE)
}
