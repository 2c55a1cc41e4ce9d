//! Places in the program, as reports name them. A frame is cheap to note, and any process of the node can resolve it later.
//!
//! The `volley` command compiles this file too.

use std::fmt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use volley_profile::words::printable;

use super::source_lines::{Source, SourceLines};

/// The names of C++ templates can fill a screen.
const LONGEST_FUNCTION: usize = 60;

/// An instruction in the program or in one of its libraries.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Frame {
    pub object: PathBuf,
    /// The address as the file itself has it, which is what `addr2line` takes.
    pub offset: u64,
    /// As from [`version`]. A file that has been rebuilt since would give wrong lines.
    pub version: i64,
}

/// When a file was last written, or 0 if there is none.
pub fn version(file: &Path) -> i64 {
    file.metadata().map_or(0, |file| file.mtime().wrapping_mul(1_000_000_000).wrapping_add(file.mtime_nsec()))
}

/// It displays as `solver.c:42 in exchange`, and without debug information as `solver+0x11a9 in exchange`.
pub struct Place {
    frame: Frame,
    source: Source,
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let name = |path: &Path| printable(&path.file_name().unwrap_or_default().to_string_lossy());
        match (&self.source.file, self.source.line) {
            (Some(file), Some(line)) => write!(f, "{}:{line}", name(file.as_ref()))?,
            _ => write!(f, "{}+{:#x}", name(&self.frame.object), self.frame.offset)?,
        }
        let Some(function) = self.source.function.as_deref().map(printable) else { return Ok(()) };
        match function.char_indices().nth(LONGEST_FUNCTION) {
            Some((end, _)) => write!(f, " in {}...", &function[..end]),
            None => write!(f, " in {function}"),
        }
    }
}

/// Without source lines it reads no file, and gives only objects and offsets.
pub struct Resolver(pub Option<SourceLines>);

impl Resolver {
    /// The innermost first. A frame has several places if functions were inlined in it.
    pub fn places(&mut self, frames: &[Frame]) -> Vec<Place> {
        let mut places = Vec::new();
        for frame in frames {
            let lines = self.0.as_mut().filter(|_| version(&frame.object) == frame.version);
            let sources =
                lines.map_or(vec![Source::default()], |lines| lines.find_inlined(&frame.object, frame.offset));
            places.extend(sources.into_iter().map(|source| Place { frame: frame.clone(), source }));
        }
        places
    }

    /// A clause that says where the program has made `call`, given the frames above the library. It is empty if none is known.
    pub fn clause(&mut self, call: &str, frames: &[Frame]) -> String {
        let places = self.places(frames);
        let is_wrapper = |place: &Place| place.source.function.as_deref().is_some_and(|name| wraps(name, call));
        let caller = places.iter().rposition(is_wrapper).map_or(0, |outermost| outermost + 1);
        places.get(caller).or(places.last()).map_or(String::new(), |place| format!(", at {place}"))
    }
}

/// Whether `function` is `call` as a PMPI tool or a language binding defines it.
fn wraps(function: &str, call: &str) -> bool {
    let (name, call) = (function.to_lowercase(), call.to_lowercase());
    let name = name.trim_start_matches("__wrap_").trim_start_matches('p');
    let is_binding = |suffix: &str| suffix.split('_').all(|part| ["", "c", "f", "fts", "f08", "f08ts"].contains(&part));
    let suffix = name.strip_prefix(call.trim_end_matches("_c"));
    function.trim_start_matches('P').starts_with("MPI::") || suffix.is_some_and(is_binding)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_wrapper_has_the_name_of_the_call() {
        let wrappers = ["MPI_Recv", "PMPI_Recv_c", "mpi_recv__", "MPI_RECV", "mpi_recv_f08ts_", "MPI::Comm::Recv(int)"];
        assert!(wrappers.iter().all(|name| wraps(name, "MPI_Recv") && wraps(name, "MPI_Recv_c")));
        assert!(
            !["main", "mpi_recv_halo_", "MPI_Recv_init", "Mpi::receive()"].iter().any(|name| wraps(name, "MPI_Recv"))
        );
    }
}
