//! The options that change the ranks' environment.

use std::env;
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;

use super::parser::{Parser, split_at_equals};
use crate::Result;
use crate::mpiexec::Program;
use crate::mpiexec::placement::keyword;

#[derive(Clone)]
pub enum Change {
    Set(OsString, OsString),
    /// A `*` at the end of the name stands for any text.
    Unset(OsString),
    Extend {
        name: String,
        separator: String,
        part: OsString,
        in_front: bool,
    },
}

impl Change {
    pub fn apply(self, program: &mut Program) {
        match self {
            Change::Set(name, value) => program.variables.push((name, value)),
            Change::Unset(pattern) => {
                let start = pattern.as_bytes().strip_suffix(b"*");
                let fits = |name: &OsString| start.map_or(*name == pattern, |start| name.as_bytes().starts_with(start));
                program.variables.retain(|(name, _)| !fits(name));
                program.unset.extend(env::vars_os().map(|(name, _)| name).filter(fits));
            }
            Change::Extend { name, separator, part, in_front } => {
                let mut parts = Vec::from_iter(program.variable(&name).filter(|before| !before.is_empty()));
                parts.insert(if in_front { 0 } else { parts.len() }, part);
                program.variables.push((name.into(), parts.join(OsStr::new(&separator))));
            }
        }
    }
}

/// The variable and the value that stand for a handler's name, such as `mpi_errors_return`.
pub fn errhandler_setting(name: &str) -> Result<(OsString, OsString)> {
    let name = name.trim().to_ascii_lowercase();
    let word = name.trim_start_matches("mpi_errors_").trim_start_matches("are_");
    Ok(("VOLLEY_INITIAL_ERRHANDLER".into(), keyword(word, &["fatal", "abort", "return"])?.into()))
}

impl Parser {
    pub(super) fn variable_option(&mut self, name: &str, flag: &str) -> Result<bool> {
        match name {
            "env" => self.assignment(flag).map(|change| self.next.changes.push(change))?,
            "genv" => self.assignment(flag).map(|change| self.for_all.push(change))?,
            "x" if self.words.front().is_some_and(|name| split_at_equals(name).1.is_none()) => {
                // Ranks on this machine inherit the variable anyway, unless an earlier option has set it.
                let name = self.value(flag)?;
                let is_set = self.for_all.iter().any(|change| matches!(change, Change::Set(set, _) if *set == name));
                if let Some(value) = env::var_os(&name).filter(|_| is_set) {
                    self.export(Change::Set(name.clone(), value));
                }
                self.options.remote.exported.push(name);
            }
            "x" | "set-env" => self.assignment(flag).map(|change| self.export(change))?,
            "unset-env" => self.value(flag).map(|name| self.export(Change::Unset(name)))?,
            "envunset" => self.value(flag).map(|name| self.next.changes.push(Change::Unset(name)))?,
            "append-env" | "prepend-env" => {
                let word = self.text(flag)?;
                let parts = word.strip_suffix(']').and_then(|word| word.split_once('['));
                let malformed = || format!("{flag} is {word:?}, but must be a name and a separator, as in PATH[:]");
                let (variable, separator) = parts.ok_or_else(malformed)?;
                let (part, in_front) = (self.value(flag)?, name == "prepend-env");
                self.export(Change::Extend { name: variable.into(), separator: separator.into(), part, in_front });
            }
            "initial-errhandler" => {
                let (name, value) = errhandler_setting(&self.text(flag)?).map_err(|cause| cause.within(flag))?;
                self.export(Change::Set(name, value));
            }
            "with-ft" | "disable-auto-cleanup" => {
                let word = if name == "with-ft" { self.text(flag)? } else { "ulfm".into() };
                let word = keyword(&word, &["ulfm", "mpi", "yes", "true", "1", "no", "false", "0"]);
                let is_off = matches!(word.map_err(|cause| cause.within(flag))?, "no" | "false" | "0");
                let value = if is_off { "off" } else { "on" };
                self.for_all.push(Change::Set("VOLLEY_FAULT_TOLERANCE".into(), value.into()));
            }
            "memory-alloc-kinds" => {
                self.value(flag).map(|kinds| self.export(Change::Set("VOLLEY_MEMORY_ALLOC_KINDS".into(), kinds)))?;
            }
            "verify" => {
                let mode = keyword(&self.text(flag)?, &["on", "off"]).map_err(|cause| cause.within(flag))?;
                self.for_all.push(Change::Set("VOLLEY_VERIFY".into(), mode.into()));
            }
            "profile" => {
                let mode = keyword(&self.text(flag)?, &["on", "off", "trace"]).map_err(|cause| cause.within(flag))?;
                self.for_all.push(Change::Set("VOLLEY_PROFILE".into(), mode.into()));
            }
            _ => return Ok(false),
        }
        Ok(true)
    }

    /// As in Open MPI 5, a change before the first program holds for all.
    fn export(&mut self, change: Change) {
        if self.sections.is_empty() { self.for_all.push(change) } else { self.next.changes.push(change) }
    }

    /// `NAME=VALUE`, or `NAME VALUE`.
    fn assignment(&mut self, flag: &str) -> Result<Change> {
        let word = self.value(flag)?;
        match split_at_equals(&word) {
            (name, _) if name.is_empty() => Err(format!("{flag} is {word:?}, but must start with a name").into()),
            (name, Some(value)) => Ok(Change::Set(name.into(), value.into())),
            (name, None) => Ok(Change::Set(name.into(), self.value(flag)?)),
        }
    }
}
