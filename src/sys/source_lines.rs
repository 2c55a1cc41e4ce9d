//! From an address in a program or a library to the function and the source line, by its debug information or its symbols.
//!
//! The look-up may be in another process. The `volley` command compiles this file too.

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
        self.find_inlined(object, address).swap_remove(0)
    }

    /// The same, followed by the call of each function that was inlined there, from the innermost.
    pub fn find_inlined(&mut self, object: &Path, address: u64) -> Vec<Source> {
        let Some(loader) = self.0.entry(object.into()).or_insert_with(|| Loader::new(object).ok()) else {
            return vec![Source::default()];
        };
        let mut frames = loader.find_frames(address).ok();
        let sources = std::iter::from_fn(|| frames.as_mut()?.next().ok()?).map(|frame| Source {
            function: frame.function.and_then(|name| Some(name.demangle().ok()?.into_owned())),
            file: frame.location.as_ref().and_then(|location| location.file).map(String::from),
            line: frame.location.and_then(|location| location.line),
        });
        let mut sources = Vec::from_iter(sources);
        let mut outermost = sources.pop().unwrap_or_default();
        let symbol = || Some(addr2line::demangle_auto(loader.find_symbol(address)?.into(), None).into_owned());
        outermost.function = outermost.function.or_else(symbol);
        sources.push(outermost);
        sources
    }
}
