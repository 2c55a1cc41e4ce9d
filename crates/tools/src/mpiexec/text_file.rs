//! The files that options name: lists of hosts, of programs and of ranks.

use std::fs;
use std::path::Path;

use crate::Result;

pub fn read(path: &Path) -> Result<String> {
    Ok(fs::read_to_string(path).map_err(|cause| format!("cannot read {}: {cause}", path.display()))?)
}

/// The trimmed lines with their numbers from 1, without blank lines and comments.
pub fn lines(text: &str) -> impl Iterator<Item = (usize, &str)> {
    let lines = text.trim_start_matches('\u{feff}').lines().flat_map(|line| line.split('\r'));
    (1..).zip(lines.map(str::trim)).filter(|(_, line)| !line.is_empty() && !line.starts_with('#'))
}
