//! The profile file: a line that names the format and its version, and then a [`Profile`] as JSON, compressed by gzip.

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, BufWriter, ErrorKind, Read, Write};
use std::path::{Path, PathBuf};

use flate2::Compression;
use flate2::bufread::GzDecoder;
use flate2::write::GzEncoder;

use crate::record::Profile;

const MAGIC: &str = "volley-profile ";
/// It changes only when an older release would misread the file. A new field does not change it.
const VERSION: u32 = 1;
pub const EXTENSION: &str = "volley";

pub fn encode(profile: &Profile, mut to: impl Write) -> io::Result<()> {
    writeln!(to, "{MAGIC}{VERSION}")?;
    let mut json = BufWriter::new(GzEncoder::new(to, Compression::fast()));
    serde_json::to_writer(&mut json, profile)?;
    json.into_inner()?.finish()?.flush()
}

/// An error completes a sentence that begins with the file's name.
pub fn decode(mut from: impl BufRead) -> Result<Profile, String> {
    const CUT: &str = "is cut short: the job may have been killed while it wrote the profile, or the disk was full";
    let mut line = Vec::new();
    from.by_ref().take(32).read_until(b'\n', &mut line).map_err(|cause| format!("cannot be read: {cause}"))?;
    let version = str::from_utf8(&line).ok().and_then(|line| line.strip_prefix(MAGIC)?.strip_suffix('\n'));
    match version.and_then(|version| version.parse::<u32>().ok()) {
        Some(VERSION) => {}
        Some(newer) if newer > VERSION => {
            return Err(format!(
                "has version {newer} of the format, and this Volley reads up to {VERSION}: upgrade it"
            ));
        }
        _ if line.is_empty() => return Err("is empty".into()),
        _ if format!("{MAGIC}{VERSION}").as_bytes().starts_with(&line) => return Err(CUT.into()),
        _ if line.starts_with(MAGIC.as_bytes()) && line.ends_with(b"\r\n") => {
            return Err("has been converted as text, which damages a profile: copy it as a binary file".into());
        }
        _ => return Err("is not a profile of Volley's".into()),
    }
    let mut json = Vec::new();
    GzDecoder::new(&mut from).read_to_end(&mut json).map_err(|cause| match cause.kind() {
        ErrorKind::UnexpectedEof => CUT.to_string(),
        _ => format!("is damaged: {cause}"),
    })?;
    if from.fill_buf().is_ok_and(|rest| !rest.is_empty()) {
        return Err("has more data after its end: to join profiles, name each of them".into());
    }
    let profile: Profile = serde_json::from_slice(&json).map_err(|cause| format!("is damaged: {cause}"))?;
    profile.check().map(|()| profile).map_err(|fault| format!("is damaged: {fault}"))
}

pub fn read(path: &Path) -> Result<Profile, String> {
    let file = File::open(path).map_err(|cause| format!("cannot be read: {cause}"));
    file.and_then(|file| decode(BufReader::new(file))).map_err(|fault| format!("{} {fault}", path.display()))
}

/// Whether there is a profile at `path`, whole or not.
pub fn is_profile(path: &Path) -> bool {
    let mut start = [0; MAGIC.len()];
    path.is_file()
        && File::open(path).and_then(|mut file| file.read_exact(&mut start)).is_ok()
        && start == MAGIC.as_bytes()
}

/// Has `fill` write a new file, and returns its path. If `a.b` exists, that is the first free one of `a.2.b`, `a.3.b` and so on.
pub fn create(wanted: &Path, fill: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> io::Result<PathBuf> {
    let (mut path, mut number) = (wanted.to_path_buf(), 1);
    loop {
        match File::create_new(&path) {
            Ok(file) => {
                let mut file = BufWriter::new(file);
                let written = fill(&mut file).and_then(|()| file.flush());
                return written.inspect_err(|_| _ = fs::remove_file(&path)).map(|()| path);
            }
            Err(cause) if cause.kind() == ErrorKind::AlreadyExists => number += 1,
            Err(cause) => return Err(cause),
        }
        path = wanted.with_extension(number.to_string()).with_added_extension(wanted.extension().unwrap_or_default());
    }
}
