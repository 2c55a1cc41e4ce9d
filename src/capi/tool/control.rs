//! Control variables: the settings. They can be written until MPI starts, and then take the environment's place.
//!
//! A setting that is one of a few words is an int with an enumeration, whose handle follows from the setting's index.

use std::ffi::{c_char, c_void};

use super::*;
use crate::abi::{MPI_T_ERR_CVAR_SET_NEVER, MPI_T_ERR_INVALID_HANDLE, MPI_T_cvar_handle, MPI_T_enum};
use crate::base::settings::{DECLARED, Declaration, Form};
use crate::datatype::{Datatype, Predefined};

/// The room for a text, with its terminator.
const TEXT_CAPACITY: usize = 1024;

fn setting_of(handle: Word) -> ToolOutcome<&'static Declaration> {
    state()?.controls.get(&handle).map(|&index| &DECLARED[index]).ok_or(MPI_T_ERR_INVALID_HANDLE)
}

/// The name and the items of an enumeration.
fn enumeration(enumtype: Word) -> ToolOutcome<(&'static str, Vec<String>)> {
    initialized()?;
    let setting = DECLARED.get(enumtype.wrapping_sub(FIRST_HANDLE) as usize).ok_or(MPI_T_ERR_INVALID_HANDLE)?;
    if let Form::Words(words) = (setting.form)() { Ok((setting.name, words)) } else { Err(MPI_T_ERR_INVALID_HANDLE) }
}

/// Gives the name of an enumeration and its number of items.
pub fn MPI_T_enum_get_info(
    enumtype: MPI_T_enum,
    num: Option<Out<usize>>,
    name: TextOut,
    name_len: Option<InOut<usize>>,
) -> ToolResult {
    let (title, words) = enumeration(enumtype)?;
    put(num, words.len())?;
    put_text(name, name_len, title)
}

/// Gives the name and the value of an item of an enumeration.
pub fn MPI_T_enum_get_item(
    enumtype: MPI_T_enum,
    index: i32,
    value: Option<Out<i32>>,
    name: TextOut,
    name_len: Option<InOut<usize>>,
) -> ToolResult {
    put_text(name, name_len, entry(&enumeration(enumtype)?.1, index)?)?;
    put(value, index)
}

/// Gives the number of control variables.
pub fn MPI_T_cvar_get_num(num_cvar: Out<usize>) -> ToolResult {
    put_count(num_cvar, DECLARED.len())
}

/// Finds a control variable by its name.
pub fn MPI_T_cvar_get_index(name: String, cvar_index: Out<usize>) -> ToolResult {
    put_index(cvar_index, DECLARED, |setting| setting.name == name)
}

/// Describes a control variable.
pub fn MPI_T_cvar_get_info(
    cvar_index: i32,
    name: TextOut,
    name_len: Option<InOut<usize>>,
    verbosity: Option<Out<i32>>,
    datatype: Option<Out<Arc<Datatype>>>,
    enumtype: Option<Out<MPI_T_enum>>,
    desc: TextOut,
    desc_len: Option<InOut<usize>>,
    bind: Option<Out<i32>>,
    scope: Option<Out<i32>>,
) -> ToolResult {
    let setting = entry(DECLARED, cvar_index)?;
    let (element, enumeration) = match (setting.form)() {
        Form::Words(_) => (Predefined::Int, FIRST_HANDLE + cvar_index as Word),
        Form::Number => (Predefined::UnsignedLongLong, 0),
        Form::Text => (Predefined::Char, 0),
    };
    put_text(name, name_len, setting.name)?;
    put_text(desc, desc_len, setting.meaning())?;
    put(verbosity, abi::MPI_T_VERBOSITY_USER_BASIC)?;
    put(datatype, element.datatype().clone())?;
    put(enumtype, enumeration)?;
    put(bind, abi::MPI_T_BIND_NO_OBJECT)?;
    put(scope, abi::MPI_T_SCOPE_ALL_EQ)
}

/// Makes a handle for a control variable.
pub fn MPI_T_cvar_handle_alloc(
    cvar_index: i32,
    _obj_handle: *mut c_void,
    handle: Out<MPI_T_cvar_handle>,
    count: Out<usize>,
) -> ToolResult {
    put(count, if matches!((entry(DECLARED, cvar_index)?.form)(), Form::Text) { TEXT_CAPACITY } else { 1 })?;
    let mut state = state()?;
    let new = state.new_handle();
    state.controls.insert(new, cvar_index as usize);
    put(handle, new)
}

/// Frees the handle of a control variable.
pub fn MPI_T_cvar_handle_free(handle: InOut<MPI_T_cvar_handle>) -> ToolResult {
    state()?.controls.remove(&valid(handle.get())?).ok_or(MPI_T_ERR_INVALID_HANDLE)?;
    put(handle, 0)
}

/// Reads a control variable.
pub fn MPI_T_cvar_read(handle: MPI_T_cvar_handle, buf: Address) -> ToolResult {
    let setting = setting_of(handle)?;
    let value = valid(setting.current())?;
    let bytes = match (setting.form)() {
        Form::Words(words) => words.iter().position(|word| *word == value).map(|at| (at as i32).to_ne_bytes().to_vec()),
        Form::Number => value.parse::<u64>().ok().map(|number| number.to_ne_bytes().to_vec()),
        Form::Text => Some(value.bytes().take(TEXT_CAPACITY - 1).chain([0]).collect()),
    };
    put_bytes(buf, &bytes.ok_or(MPI_T_ERR_INVALID)?)
}

/// Writes a control variable, before MPI starts.
pub fn MPI_T_cvar_write(handle: MPI_T_cvar_handle, buf: ConstAddress) -> ToolResult {
    let setting = setting_of(handle)?;
    let value = match (setting.form)() {
        Form::Words(words) => words.get(i32::from_ne_bytes(get_bytes(buf)?) as usize).ok_or(MPI_T_ERR_INVALID)?.clone(),
        Form::Number => u64::from_ne_bytes(get_bytes(buf)?).to_string(),
        // SAFETY: the value of a variable of characters is a C string.
        Form::Text => valid(unsafe { String::from_c(buf.as_ptr().cast_const().cast::<c_char>(), "buf") })?,
    };
    if valid(setting.choose(value))? { Ok(()) } else { Err(MPI_T_ERR_CVAR_SET_NEVER) }
}
