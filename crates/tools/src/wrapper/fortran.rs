//! The flags that gfortran needs for the sources on a command line.
//!
//! Without an interface, gfortran refuses a file that passes buffers of two types to one MPI procedure. The flag that
//! allows this also excuses the program's own mismatches, so only a file that can need it gets it.

use std::collections::HashSet;
use std::ffi::{OsStr, OsString};
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use crate::Result;

const SUFFIXES: [&str; 9] = ["f", "for", "ftn", "fpp", "f77", "f90", "f95", "f03", "f08"];
/// A file may include itself, behind a guard.
const DEEPEST_INCLUDE: usize = 6;

/// They go before `arguments`, which can then overrule them.
pub fn flags(arguments: &[OsString]) -> Result<Vec<OsString>> {
    let has = |flag: &str| arguments.iter().any(|argument| argument == flag);
    let any_suffix = arguments.iter().any(|argument| argument.as_bytes().starts_with(b"-x"));
    let is_source = |path: &&Path| {
        let suffix = path.extension().unwrap_or_default();
        (any_suffix || SUFFIXES.iter().any(|known| suffix.eq_ignore_ascii_case(known))) && path.is_file()
    };
    let folders = include_folders(arguments);
    // Standard input and a file of arguments are left for the compiler to read.
    let mut mismatches = has("-") || arguments.iter().any(|argument| argument.as_bytes().starts_with(b"@"));
    for path in arguments.iter().map(Path::new).filter(is_source) {
        let mut usage = Usage::default();
        usage.read(path, &folders, 0);
        mismatches |= usage.may_mismatch();
        if let Some((name, reason)) = conflicts(has).find(|(name, _)| usage.named.contains(&name.to_lowercase())) {
            return Err(format!("{} uses {name}, which {reason}", path.display()).into());
        }
    }
    let mut flags = Vec::new();
    if mismatches {
        flags.push("-fallow-argument-mismatch".into());
    }
    if has("-static-libgfortran") {
        // MPI_Abort looks this up to write out buffered output.
        flags.push("-Wl,-u,_gfortran_flush_i4,--export-dynamic-symbol=_gfortran_flush_i4".into());
    }
    Ok(flags)
}

/// The names that would give wrong results under the flags, each with the reason.
fn conflicts(has: impl Fn(&str) -> bool) -> impl Iterator<Item = (&'static str, String)> {
    let wide = ["-fdefault-integer-8", "-finteger-4-integer-8"].into_iter().find(|flag| has(flag));
    let datatypes = wide.into_iter().flat_map(|flag| {
        let reason = format!("is for values of four bytes, but {flag} gives them eight");
        ["MPI_INTEGER", "MPI_2INTEGER", "MPI_LOGICAL"].map(|name| (name, reason.clone()))
    });
    // Under -ff2c a function of the default real kind returns DOUBLE PRECISION.
    let quadruple = has("-ff2c") && has("-fdefault-real-8") && !has("-fdefault-double-8");
    let reason = "returns eight bytes, but -ff2c with -fdefault-real-8 expects sixteen";
    datatypes.chain(["MPI_Wtime", "MPI_Wtick"].into_iter().filter(move |_| quadruple).map(|name| (name, reason.into())))
}

fn include_folders(arguments: &[OsString]) -> Vec<&Path> {
    let folder = |(at, argument): (usize, &OsString)| match argument.as_bytes().strip_prefix(b"-I")? {
        b"" => arguments.get(at + 1).map(Path::new),
        _ => Some(Path::new(OsStr::from_bytes(&arguments[at].as_bytes()[2..]))),
    };
    arguments.iter().enumerate().filter_map(folder).collect()
}

/// How a source file and those that it includes use MPI, as far as their words tell.
#[derive(Default)]
struct Usage {
    named: HashSet<String>,
    called: HashSet<String>,
    called_again: HashSet<String>,
    includes_mpif: bool,
    has_interfaces: bool,
}

impl Usage {
    /// The `mpi` module has no interface for `MPI_Address`, which has left the standard.
    fn may_mismatch(&self) -> bool {
        let unchecked = self.includes_mpif || !self.has_interfaces;
        self.called_again.iter().any(|name| unchecked || name == "mpi_address")
    }

    /// The compiler will report a file that cannot be read.
    fn read(&mut self, path: &Path, folders: &[&Path], depth: usize) {
        let Ok(bytes) = fs::read(path) else { return };
        let (mut after_call, mut in_macro) = (false, false);
        for line in String::from_utf8_lossy(&bytes).lines() {
            // `!$` starts a line that OpenMP compiles.
            let line = line.trim().trim_start_matches("!$");
            let code = without_comment(line).to_ascii_lowercase();
            let words: Vec<_> =
                code.split(|c: char| !c.is_ascii_alphanumeric() && c != '_').filter(|word| !word.is_empty()).collect();
            match words[..] {
                ["include", "mpif", "h"] => self.includes_mpif = true,
                ["include", ..] if depth < DEEPEST_INCLUDE => {
                    let name = line.split(['\'', '"', '<', '>']).nth(1).unwrap_or_default();
                    let mut places = path.parent().into_iter().chain(folders.iter().copied()).map(|at| at.join(name));
                    places.find(|place| place.is_file()).inspect(|place| self.read(place, folders, depth + 1));
                }
                ["use", "mpi"] | ["use", "mpi_f08", ..] => self.has_interfaces = true,
                ["define", ..] => in_macro = true,
                _ => {}
            }
            for word in words {
                let is_mpi = word.strip_prefix('p').unwrap_or(word).starts_with("mpi_");
                // A macro stands for any number of calls.
                if is_mpi && (in_macro || after_call && !self.called.insert(word.into())) {
                    self.called_again.insert(word.into());
                }
                self.named.extend(is_mpi.then(|| word.into()));
                // One character may mark a continuation line.
                after_call = word == "call" || after_call && word.len() == 1;
            }
            in_macro &= line.ends_with('\\');
        }
    }
}

/// A `!` within a string starts no comment.
fn without_comment(line: &str) -> &str {
    let mut quote = None;
    let starts_comment = |c| {
        match quote {
            None if c == '\'' || c == '"' => quote = Some(c),
            Some(open) if c == open => quote = None,
            _ => {}
        }
        c == '!' && quote.is_none()
    };
    line.split(starts_comment).next().unwrap_or_default()
}
