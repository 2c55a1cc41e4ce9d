//! `volley info`: what this installation has, what it finds on this machine, and the settings in force.

use std::path::Path;
use std::process::Command;

use super::warn;
use crate::base::settings::{self, DECLARED, Declaration, Settings, Transport};
use crate::libraries::LIBRARIES;
use crate::survey::{Survey, survey};
use crate::{Result, VERSION, paths, say};

/// Programs by which other launchers are recognized.
const LAUNCHERS: [(&str, &[&str]); 3] =
    [("Hydra", &["mpiexec.hydra"]), ("Open MPI", &["prterun", "orterun"]), ("Slurm", &["srun"])];

const SETTINGS_PAGE: &str = "\
# Settings

Volley is meant to need no tuning. These environment variables are all that it has, and `volley info` prints the
values in force. Give every rank the same values.

Spaces around a value and the case of a word do not matter, and an empty value means the default. A bad value is an
error that lists the good ones. A `VOLLEY_` name that is no setting gets a warning.

`make header` generates this page from `src/base/settings.rs`.

| Name | Default | Values | Meaning |
| --- | --- | --- | --- |";

pub fn run() -> Result<()> {
    settings::warnings().for_each(|warning| warn(&warning));
    let values = settings::get()?;
    let row = |name: &str, text: &str| format!("  {name:<18}{text}");
    let mut lines = vec![format!("Volley {VERSION} in {}", paths::prefix()?.display()), "\nLibraries".into()];
    let present = LIBRARIES.into_iter().filter(|library| paths::library(library.soname).is_ok());
    lines.extend(present.map(|library| row(library.soname, &format!("{} ABI", library.abi))));

    lines.extend(["\nTransports".into(), row("shm", "built in"), row("tcp", "built in")]);
    lines.extend([Transport::Ucx, Transport::Ofi].map(|it| row(&it.to_string(), &library(library_of(it, values)))));
    lines.push(row("between nodes", &choice(values)));

    lines.extend(["\nLaunchers".into(), row("PMI-1", "built in"), row("PMIx", &library(&values.pmix_library))]);
    for (name, programs) in LAUNCHERS {
        let path = programs.iter().find_map(paths::find_on_path);
        lines.push(row(name, &path.map_or("not found".into(), |path| path.display().to_string())));
    }

    lines.push("\nSettings".into());
    for setting in DECLARED {
        let (name, value, default) = (setting.name, (setting.value)(values), setting.default);
        lines.push(format!("  {name}={value}  ({}; default {default})", (setting.values)()));
        lines.push(format!("      {}", setting.meaning()));
    }
    say(lines.join("\n"))
}

fn library_of(transport: Transport, settings: &Settings) -> &str {
    if transport == Transport::Ucx { &settings.ucx_library } else { &settings.ofi_library }
}

/// The network that a job would take if all its nodes were like this one, and why.
fn choice(settings: &Settings) -> String {
    let Survey { libraries, reason } = survey(settings, Path::new("/sys/class"));
    match (settings.transport, libraries.iter().find(|&&it| locate(library_of(it, settings)).is_some())) {
        (Transport::Shm, _) => "none, since VOLLEY_TRANSPORT is shm".into(),
        (Transport::Auto, Some(library)) => format!("{library}, since {reason}; tcp if {library} cannot use it"),
        (Transport::Auto, None) if libraries.is_empty() => format!("tcp, since {reason}"),
        (Transport::Auto, None) => format!("tcp: {reason}, but no library for it"),
        (named, _) => format!("{named}, since VOLLEY_TRANSPORT says so"),
    }
}

fn library(name: &str) -> String {
    locate(name).unwrap_or_else(|| format!("not found ({name})"))
}

/// Where the system's loader finds a library. It is asked in a process of its own, and runs none of the library's code.
fn locate(name: &str) -> Option<String> {
    let mut command = Command::new("/proc/self/exe");
    let listed = command.env("LD_TRACE_LOADED_OBJECTS", "1").env("LD_PRELOAD", name).output();
    let listed = listed.map(|output| String::from_utf8_lossy(&output.stdout).into_owned()).unwrap_or_default();
    let line = listed.lines().find(|line| line.trim_start().starts_with(name));
    let path = line.and_then(|line| line.rsplit(" => ").next()?.rsplit_once(" (0x"));
    path.map(|(path, _)| path.trim_start().to_string())
}

/// The manual's page of settings.
pub fn markdown() -> String {
    let row = |setting: &Declaration| {
        format!("\n| `{}` | `{}` | {} | {} |", setting.name, setting.default, (setting.values)(), setting.meaning())
    };
    SETTINGS_PAGE.to_string() + &DECLARED.iter().map(row).collect::<String>()
}

#[test]
fn the_page_of_settings_is_current() {
    let page = std::fs::read_to_string(concat!(env!("CARGO_MANIFEST_DIR"), "/../../docs/settings.md")).unwrap();
    assert!(page.trim_end() == markdown(), "docs/settings.md is stale: run `make header`");
}
