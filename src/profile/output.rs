//! Writes a profile's files, and prints its summary.

use std::collections::BTreeSet;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};
use std::{env, fs, thread};

use volley_profile::words::{self, printable};
use volley_profile::{Profile, Report, file, perfetto, summary};

use super::run::Run;
use crate::launch::fatal;
use crate::sys::source_lines::{Source, SourceLines};

/// How long rank 0's node looks out for the parts that other nodes write. Launchers soon go on to SIGKILL.
const WAIT_FOR_PARTS: Duration = Duration::from_millis(500);

/// Whether the ranks that a profile lacks are writing their own parts of it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Others {
    Never,
    /// They will if the launcher gives them time.
    Maybe,
    Too,
}

pub fn deliver(run: &Run, mut profile: Profile, others: Others) {
    let Some(first) = profile.ranks.first().map(|rank| rank.rank) else { return };
    find_sources(&mut profile);
    let is_part = !profile.is_whole() && (others != Others::Never || first != 0);
    let run_name = run.path.with_extension(format!("{:08x}", profile.started as u32));
    let part = |name: &str| run_name.with_added_extension(name).with_added_extension(file::EXTENSION);
    let wanted = if is_part { part(&first.to_string()) } else { run.path.clone() };
    let path = create(&wanted, |to| file::encode(&profile, to));
    let mut notes = match &path {
        Ok(_) if is_part => {
            vec![format!(
                "To join the nodes' parts of the profile: volley report {}.*.{}",
                short(&run_name),
                file::EXTENSION
            )]
        }
        Ok(path) => vec![format!("The profile is {0}. For a page: volley report --html {0}", short(path))],
        Err(cause) => vec![format!("The profile could not be written to {}: {cause}", short(&wanted))],
    };
    if is_part && others != Others::Maybe && first != 0 {
        let ranks = words::ranks(&Vec::from_iter(profile.ranks.iter().map(|rank| rank.rank)));
        return fatal::report(format_args!("{ranks} wrote a part of the profile. {}", notes[0]));
    }
    if is_part && others == Others::Too {
        join_parts(&mut profile, &run_name);
    }
    if let Some(path) = path.ok().filter(|_| profile.has_timeline() && !is_part) {
        notes.push(match create(&path.with_extension("trace.json"), |to| perfetto::write(&profile, to)) {
            Ok(path) => format!("The timeline, for Perfetto, is {}", short(&path)),
            Err(cause) => format!("The timeline could not be written: {cause}"),
        });
    }
    fatal::report(format_args!("{}\n\n{}", summary::render(&Report::of(&profile)), notes.join("\n")));
}

fn find_sources(profile: &mut Profile) {
    let mut lines = SourceLines::default();
    for site in &mut profile.sites {
        let Source { function, file, line } = lines.find(site.object.as_ref(), site.address);
        (site.caller, site.file, site.line) = (function, file, line);
    }
}

/// A job's whole run would be lost with its profile, so that goes to the temporary folder if it must.
fn create(wanted: &Path, fill: impl Fn(&mut dyn Write) -> io::Result<()>) -> io::Result<PathBuf> {
    let elsewhere = env::temp_dir().join(wanted.file_name().unwrap_or_default());
    file::create(wanted, &fill).or_else(|cause| file::create(&elsewhere, &fill).map_err(|_| cause))
}

/// As a user would type it.
fn short(path: &Path) -> String {
    let relative = env::current_dir().ok().and_then(|here| path.strip_prefix(here).ok());
    let name = printable(&relative.unwrap_or(path).to_string_lossy());
    shlex::try_quote(&name).map_or_else(|_| name.clone(), String::from)
}

/// Adds the parts whose paths begin with `run_name`, as they appear on a shared file system.
fn join_parts(profile: &mut Profile, run_name: &Path) {
    let (began, mut joined) = (Instant::now(), BTreeSet::new());
    let is_part = |path: &PathBuf| path.with_extension("").with_extension("") == run_name;
    while !profile.is_whole() && began.elapsed() < WAIT_FOR_PARTS {
        thread::sleep(WAIT_FOR_PARTS / 20);
        let entries = run_name.parent().into_iter().flat_map(fs::read_dir).flatten().flatten();
        let paths =
            Vec::from_iter(entries.map(|entry| entry.path()).filter(|path| is_part(path) && !joined.contains(path)));
        let parts = paths.into_iter().filter_map(|path| file::read(&path).ok().inspect(|_| _ = joined.insert(path)));
        let _others_are_left_out = profile.join(parts.take_while(|_| began.elapsed() < 2 * WAIT_FOR_PARTS));
    }
}
