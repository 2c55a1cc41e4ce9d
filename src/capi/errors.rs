//! Error classes, codes and strings, the program's own among them.

use std::collections::BTreeMap;
use std::sync::LazyLock;
use std::sync::atomic::{AtomicI32, Ordering::Relaxed};

use parking_lot::Mutex;

use super::prelude::*;

/// A class or code that the program added. A class is its own class.
struct Added {
    class: i32,
    text: Option<String>,
}

static ADDED: Mutex<BTreeMap<i32, Added>> = Mutex::new(BTreeMap::new());

/// The largest error class. The attribute `MPI_LASTUSEDCODE` points here.
pub static LAST_USED_CODE: LazyLock<Arc<AtomicI32>> = LazyLock::new(|| Arc::new(abi::MPI_ERR_LASTCODE.into()));

/// The class and the text of any code.
pub fn explain(code: i32) -> Result<(i32, String)> {
    let added = || ADDED.lock().get(&code).map(|added| (added.class, added.text.clone().unwrap_or_default()));
    abi::explain(code).or_else(added).ok_or_else(|| error!(Arg, "errorcode is {code}, which is no error code"))
}

/// Adds a code of this class, or else a class.
fn add(class: Option<i32>) -> i32 {
    let mut added = ADDED.lock();
    let code = added.last_key_value().map_or(abi::MPI_ERR_LASTCODE, |(&last, _)| last) + 1;
    added.insert(code, Added { class: class.unwrap_or(code), text: None });
    LAST_USED_CODE.fetch_max(class.unwrap_or(code), Relaxed);
    code
}

fn remove(name: &str, code: i32, is_class: bool) -> Result<()> {
    let mut added = ADDED.lock();
    let entry =
        added.get(&code).filter(|entry| (entry.class == code) == is_class).ok_or_else(|| not_added(name, code))?;
    if entry.text.is_some() {
        return Err(error!(Arg, "{name} is {code}, which still has a string"));
    }
    if is_class && added.iter().any(|(&other, entry)| other != code && entry.class == code) {
        return Err(error!(Arg, "{name} is {code}, which still has codes"));
    }
    added.remove(&code);
    let last = added.iter().rev().find(|&(&code, entry)| entry.class == code);
    LAST_USED_CODE.store(last.map_or(abi::MPI_ERR_LASTCODE, |(&class, _)| class), Relaxed);
    Ok(())
}

fn not_added(name: &str, code: i32) -> Error {
    error!(Arg, "{name} is {code}, but must be one that the program added")
}

/// Gets the class of an error code.
pub fn MPI_Error_class(errorcode: i32, errorclass: Out<i32>) -> Result<()> {
    errorclass.set(explain(errorcode)?.0)
}

/// Gets the message of an error code.
pub fn MPI_Error_string(errorcode: i32, string: TextOut, resultlen: Out<usize>) -> Result<()> {
    resultlen.set(string.set(&explain(errorcode)?.1, abi::MPI_MAX_ERROR_STRING)?)
}

/// Adds an error class.
pub fn MPI_Add_error_class(errorclass: Out<i32>) -> Result<()> {
    errorclass.set(add(None))
}

/// Adds an error code to a class.
pub fn MPI_Add_error_code(errorclass: i32, errorcode: Out<i32>) -> Result<()> {
    if !explain(errorclass).is_ok_and(|(class, _)| class == errorclass) {
        return Err(error!(Arg, "errorclass is {errorclass}, which is no error class"));
    }
    errorcode.set(add(Some(errorclass)))
}

/// Sets the message of an added class or code.
pub fn MPI_Add_error_string(errorcode: i32, string: String) -> Result<()> {
    if string.len() >= abi::MPI_MAX_ERROR_STRING {
        return Err(error!(
            Arg,
            "string has {} characters, but may have {}",
            string.len(),
            abi::MPI_MAX_ERROR_STRING - 1
        ));
    }
    ADDED.lock().get_mut(&errorcode).ok_or_else(|| not_added("errorcode", errorcode))?.text = Some(string);
    Ok(())
}

/// Removes an added class that has no codes and no message.
pub fn MPI_Remove_error_class(errorclass: i32) -> Result<()> {
    remove("errorclass", errorclass, true)
}

/// Removes an added code that has no message.
pub fn MPI_Remove_error_code(errorcode: i32) -> Result<()> {
    remove("errorcode", errorcode, false)
}

/// Removes the message of an added class or code.
pub fn MPI_Remove_error_string(errorcode: i32) -> Result<()> {
    let text = ADDED.lock().get_mut(&errorcode).ok_or_else(|| not_added("errorcode", errorcode))?.text.take();
    text.map(drop).ok_or_else(|| error!(Arg, "errorcode is {errorcode}, which has no string"))
}
