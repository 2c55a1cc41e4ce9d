//! Error classes, codes and strings, the program's own among them.

use std::collections::BTreeMap;
use std::sync::LazyLock;
use std::sync::atomic::{AtomicI32, Ordering::Relaxed};

use parking_lot::Mutex;

use super::prelude::*;

/// What the program has added.
struct Added {
    /// The class and the text of each code. A class is a code of its own class.
    codes: BTreeMap<i32, (i32, Option<String>)>,
    /// How many other codes each added class has.
    classes: BTreeMap<i32, usize>,
}

static ADDED: Mutex<Added> = Mutex::new(Added { codes: BTreeMap::new(), classes: BTreeMap::new() });

/// The largest error class. The attribute `MPI_LASTUSEDCODE` points here.
pub static LAST_USED_CODE: LazyLock<Arc<AtomicI32>> = LazyLock::new(|| Arc::new(abi::MPI_ERR_LASTCODE.into()));

/// The class and the text of any code.
pub fn explain(code: i32) -> Result<(i32, String)> {
    let added = || ADDED.lock().codes.get(&code).map(|(class, text)| (*class, text.clone().unwrap_or_default()));
    abi::explain(code).or_else(added).ok_or_else(|| error!(Arg, "errorcode is {code}, which is no error code"))
}

fn last_key<T>(map: &BTreeMap<i32, T>) -> i32 {
    map.last_key_value().map_or(abi::MPI_ERR_LASTCODE, |(&last, _)| last)
}

impl Added {
    /// Adds a code of this class, or else a class.
    fn add(&mut self, class: Option<i32>) -> i32 {
        let code = last_key(&self.codes) + 1;
        self.codes.insert(code, (class.unwrap_or(code), None));
        if let Some(class) = class {
            self.classes.entry(class).and_modify(|codes| *codes += 1);
        } else {
            self.classes.insert(code, 0);
            LAST_USED_CODE.store(code, Relaxed);
        }
        code
    }

    fn remove(&mut self, name: &str, code: i32, is_class: bool) -> Result<()> {
        let entry = self.codes.get(&code).filter(|&&(class, _)| (class == code) == is_class);
        let &(class, ref text) = entry.ok_or_else(|| not_added(name, code))?;
        if text.is_some() {
            return Err(error!(Arg, "{name} is {code}, which still has a string"));
        }
        if self.classes.get(&code).is_some_and(|&codes| codes > 0) {
            return Err(error!(Arg, "{name} is {code}, which still has codes"));
        }
        self.codes.remove(&code);
        self.classes.remove(&code);
        self.classes.entry(class).and_modify(|codes| *codes -= 1);
        LAST_USED_CODE.store(last_key(&self.classes), Relaxed);
        Ok(())
    }

    fn text(&mut self, errorcode: i32) -> Result<&mut Option<String>> {
        self.codes.get_mut(&errorcode).map(|(_, text)| text).ok_or_else(|| not_added("errorcode", errorcode))
    }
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
    errorclass.set(ADDED.lock().add(None))
}

/// Adds an error code to a class.
pub fn MPI_Add_error_code(errorclass: i32, errorcode: Out<i32>) -> Result<()> {
    if !explain(errorclass).is_ok_and(|(class, _)| class == errorclass) {
        return Err(error!(Arg, "errorclass is {errorclass}, which is no error class"));
    }
    errorcode.set(ADDED.lock().add(Some(errorclass)))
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
    *ADDED.lock().text(errorcode)? = Some(string);
    Ok(())
}

/// Removes an added class that has no codes and no message.
pub fn MPI_Remove_error_class(errorclass: i32) -> Result<()> {
    ADDED.lock().remove("errorclass", errorclass, true)
}

/// Removes an added code that has no message.
pub fn MPI_Remove_error_code(errorcode: i32) -> Result<()> {
    ADDED.lock().remove("errorcode", errorcode, false)
}

/// Removes the message of an added class or code.
pub fn MPI_Remove_error_string(errorcode: i32) -> Result<()> {
    let text = ADDED.lock().text(errorcode)?.take();
    text.map(drop).ok_or_else(|| error!(Arg, "errorcode is {errorcode}, which has no string"))
}
