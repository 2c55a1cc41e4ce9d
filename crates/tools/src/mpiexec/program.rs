//! One program of a job, with what the command line says about it alone.

use std::env;
use std::ffi::OsString;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use crate::base::settings::Switch;
use crate::{Result, paths};

#[derive(Default)]
pub struct Program {
    pub ranks: usize,
    /// As the user wrote it.
    pub name: OsString,
    pub arguments: Vec<OsString>,
    pub folder: Option<PathBuf>,
    pub(super) search: Option<OsString>,
    /// The value of the last `--library` before it, which is an option of `volley run`.
    pub library: Option<OsString>,
    /// A later one beats an earlier one.
    pub variables: Vec<(OsString, OsString)>,
    /// The variables that its ranks do not inherit.
    pub(super) unset: Vec<OsString>,
    /// Options of Hydra that concern only other hosts.
    pub(super) for_hydra: Vec<OsString>,
}

impl Program {
    /// The value that its ranks see.
    pub fn variable(&self, name: &str) -> Option<OsString> {
        let given = self.variables.iter().rfind(|(other, _)| other == name);
        let inherited = || env::var_os(name).filter(|_| !self.unset.iter().any(|other| other == name));
        given.map(|(_, value)| value.clone()).or_else(inherited)
    }

    /// Whether its ranks go on when another dies.
    pub fn tolerates_failures(&self) -> bool {
        self.is_on("VOLLEY_FAULT_TOLERANCE")
    }

    /// Whether its ranks have that setting switched on.
    pub fn is_on(&self, setting: &str) -> bool {
        let is_on = |value: OsString| value.to_string_lossy().trim().eq_ignore_ascii_case(&Switch::On.to_string());
        self.variable(setting).is_some_and(is_on)
    }

    /// Fails if a variable names a folder that this process holds open, which is of no use to another launcher's ranks.
    pub fn refuse_open_folders(&self) -> Result<()> {
        let open_folder = format!("/proc/{}/fd/", std::process::id());
        let Some((name, _)) = self.variables.iter().find(|(_, value)| value.to_string_lossy().contains(&open_folder))
        else {
            return Ok(());
        };
        let cause = "would name a folder that has a space, `:`, `;` or `$` in its path";
        let remedy = "which works only on this host: install Volley under a plain path";
        Err(format!("{} {cause}, {remedy}", name.display()).into())
    }

    /// The file to run. A bare name is looked for in `-path`, `PATH`, and lastly the working folder.
    pub fn file(&self) -> Result<PathBuf> {
        let mut searches = [self.search.clone(), self.variable("PATH")].into_iter().flatten();
        let is_bare = !self.name.as_bytes().contains(&b'/');
        let found = searches.find_map(|search| paths::find_program(&self.name, &search).filter(|_| is_bare));
        let here = || self.folder.as_deref().unwrap_or(Path::new(".")).join(&self.name);
        Ok(std::path::absolute(found.unwrap_or_else(here))?)
    }
}
