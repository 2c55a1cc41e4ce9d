//! Error codes. A code is its class plus a serial number, under which the detailed message is kept for a while.
//!
//! An ABI whose `MPI_ERR_LASTCODE` leaves no room for serial numbers gets bare classes.

use std::collections::VecDeque;

use parking_lot::Mutex;

use super::*;
use crate::error::{Class, Error};

include!(concat!(env!("OUT_DIR"), "/classes.rs"));

const CLASSES: i32 = 128;
/// Above every class and every code of the tool interface.
const FIRST_DETAILED: i32 = 16 * CLASSES;
const SERIALS: i32 = (MPI_ERR_LASTCODE - FIRST_DETAILED) / CLASSES;
const KEPT: usize = 100;

/// The latest codes and their messages, the newest first.
static RECENT: Mutex<VecDeque<(i32, String)>> = Mutex::new(VecDeque::new());

/// The constant of a class.
pub fn class_code(class: Class) -> i32 {
    CODES.iter().find(|&&(name, _)| name == class.name()).map_or(MPI_ERR_OTHER, |&(_, code)| code)
}

/// The code that tells the program of an error in `call`.
pub fn error_code(error: &Error, call: &str) -> i32 {
    if let Some(code) = error.callback_code() {
        return code;
    }
    // The standard has programs compare these two with the codes themselves.
    if SERIALS <= 0 || matches!(error.class(), Class::InStatus | Class::Pending) {
        return class_code(error.class());
    }
    let mut recent = RECENT.lock();
    let serial = recent.front().map_or(0, |&(code, _)| (code - FIRST_DETAILED) / CLASSES + 1);
    let code = FIRST_DETAILED + serial % SERIALS * CLASSES + class_code(error.class());
    recent.truncate(KEPT - 1);
    recent.push_front((code, format!("{call}: {error}")));
    code
}

/// The class and the text of one of the library's codes.
pub fn explain(code: i32) -> Option<(i32, String)> {
    if code == MPI_SUCCESS {
        return Some((code, "no error (MPI_SUCCESS)".into()));
    }
    let class = if (FIRST_DETAILED..MPI_ERR_LASTCODE).contains(&code) { code % CLASSES } else { code };
    let &(name, _) = CODES.iter().find(|&&(_, known)| known == class)?;
    let detailed = RECENT.lock().iter().find(|&&(known, _)| known == code).map(|(_, message)| message.clone());
    let general = || match Class::ALL.iter().find(|class| class.name() == name) {
        Some(class) => format!("{} ({name})", class.meaning()),
        None => name.into(),
    };
    Some((class, detailed.unwrap_or_else(general)))
}
