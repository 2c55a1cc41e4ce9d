//! The files that options name: lists of hosts, of programs and of ranks.

use std::fs;
use std::path::Path;

use encoding_rs::Encoding;

use crate::Result;

/// A file with a byte order mark is decoded. Any other keeps its bytes, which may spell the name of a file.
pub fn read_bytes(path: &Path) -> Result<Vec<u8>> {
    let bytes = fs::read(path).map_err(|cause| format!("cannot read {}: {cause}", path.display()))?;
    Ok(match Encoding::for_bom(&bytes) {
        Some((encoding, _)) => encoding.decode(&bytes).0.into_owned().into_bytes(),
        None => bytes,
    })
}

/// For a file that has only ASCII outside its comments.
pub fn read(path: &Path) -> Result<String> {
    Ok(String::from_utf8_lossy(&read_bytes(path)?).into_owned())
}

/// The trimmed lines with their numbers from 1, without blank lines and comments.
pub fn lines(text: &str) -> impl Iterator<Item = (usize, &str)> {
    let lines = text.trim_start_matches('\u{feff}').lines().flat_map(|line| line.split('\r'));
    (1..).zip(lines.map(str::trim)).filter(|(_, line)| !line.is_empty() && !line.starts_with('#'))
}
