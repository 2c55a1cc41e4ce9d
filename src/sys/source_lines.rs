//! From an address in a program or a library to the function and the source line, by its debug information or its symbols.
//!
//! [`super::loader::object_and_offset`] gives the file and the address in it. The look-up may be in another process.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use addr2line::Loader;

#[derive(Debug, Default)]
pub struct Source {
    /// Demangled. If the code was inlined, it is the function in whose source the line is.
    pub function: Option<String>,
    pub file: Option<String>,
    pub line: Option<u32>,
}

/// Keeps the files that it has read.
#[derive(Default)]
pub struct SourceLines(HashMap<PathBuf, Option<Loader>>);

impl SourceLines {
    /// Leaves out what cannot be found. For a call, give an address within the instruction, not the return address.
    pub fn find(&mut self, object: &Path, address: u64) -> Source {
        let Some(loader) = self.0.entry(object.into()).or_insert_with(|| Loader::new(object).ok()) else {
            return Source::default();
        };
        let frame = loader.find_frames(address).ok().and_then(|mut frames| frames.next().ok()?);
        let (function, location) = frame.map_or((None, None), |frame| (frame.function, frame.location));
        let symbol = || Some(addr2line::demangle_auto(loader.find_symbol(address)?.into(), None).into_owned());
        Source {
            function: function.and_then(|name| Some(name.demangle().ok()?.into_owned())).or_else(symbol),
            file: location.as_ref().and_then(|location| location.file).map(String::from),
            line: location.and_then(|location| location.line),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::sys::loader;

    #[test]
    fn a_function_is_found_with_its_line() {
        #[rustfmt::skip]
        fn own_line() -> u32 { line!() }
        let (function, line) = (own_line as fn() -> u32, own_line());
        let (path, address) = loader::object_and_offset(function as usize).unwrap();
        let source = SourceLines::default().find(&path, address);
        assert!(source.file.unwrap().ends_with(file!()) && source.function.is_some());
        assert_eq!(source.line, Some(line));
        assert!(SourceLines::default().find("/no/such/file".as_ref(), 1).function.is_none());
    }
}
