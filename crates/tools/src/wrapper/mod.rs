//! The compiler wrappers: they run a compiler with the flags that find this installation, or print those flags.
//!
//! They answer the queries of both MPICH's and Open MPI's wrappers, since build systems know only those.

mod fortran;

use std::env;
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::Command;

use crate::base::settings::{self, Settings};
use crate::{Failure, Result, VERSION, paths, say};

const QUERIES: &str = "\
Other arguments go to the compiler. These print an answer and run nothing:
  -show, -showme                    the whole command
  -compile-info, -link-info         the whole command, for compiling only or for linking
  -showme:compile, -showme:link     the flags alone (also -show-compile-info, -show-link-info)
  -showme:command                   the compiler
  -showme:incdirs, :libdirs, :libs  the folders, and the names of the libraries
  -showme:version                   Volley's version";

/// With one of these, the compiler stops before linking.
const NO_LINK: [&str; 6] = ["-c", "-S", "-E", "-M", "-MM", "-fsyntax-only"];

/// The folders for Open MPI's ABI, below the prefix. In the second, `-lmpi` and its kin mean that ABI's libraries.
const OPEN_MPI_INCLUDE: &str = "include/ompi";
const OPEN_MPI_LIB: &str = "lib/ompi";

struct Language {
    name: &'static str,
    /// Flags that choose the compiler. They beat the environment.
    flags: &'static [&'static str],
    setting: (&'static str, fn(&Settings) -> &str),
    /// What other MPI libraries call the setting. Ours beats them.
    synonyms: &'static [&'static str],
}

const C: Language = Language {
    name: "C",
    flags: &["-cc="],
    setting: ("VOLLEY_CC", |settings| &settings.cc),
    synonyms: &["MPICH_CC", "OMPI_CC"],
};
const CXX: Language = Language {
    name: "C++",
    flags: &["-cxx=", "-CC="],
    setting: ("VOLLEY_CXX", |settings| &settings.cxx),
    synonyms: &["MPICH_CXX", "OMPI_CXX"],
};
const FORTRAN: Language = Language {
    name: "Fortran",
    flags: &["-fc=", "-f90=", "-f77="],
    setting: ("VOLLEY_FC", |settings| &settings.fc),
    synonyms: &["MPICH_FC", "MPICH_F90", "MPICH_F77", "OMPI_FC"],
};

pub struct Wrapper {
    language: &'static Language,
    /// The folder of its headers, below the prefix.
    include: &'static str,
    libraries: &'static [&'static str],
}

impl Wrapper {
    pub fn called(name: &str) -> Option<Wrapper> {
        let (language, include, libraries): (_, _, &[&str]) = match name {
            "mpicc" => (&C, "include", &["mpi"]),
            "mpicxx" | "mpic++" | "mpiCC" => (&CXX, "include", &["mpi"]),
            "mpifort" | "mpif90" | "mpif77" => (&FORTRAN, "include", &["mpifort", "mpi"]),
            "mpicc_abi" => (&C, "include/mpi_abi", &["mpi_abi"]),
            "mpicxx_abi" => (&CXX, "include/mpi_abi", &["mpi_abi"]),
            "mpicc_ompi" => (&C, OPEN_MPI_INCLUDE, &["mpi"]),
            "mpicxx_ompi" => (&CXX, OPEN_MPI_INCLUDE, &["mpi"]),
            "mpifort_ompi" => (&FORTRAN, OPEN_MPI_INCLUDE, &["mpi"]),
            _ => return None,
        };
        Some(Wrapper { language, include, libraries })
    }

    pub fn run(&self, arguments: Vec<OsString>) -> Result<()> {
        let (mut chosen, mut query, mut passed) = (None, None, Vec::new());
        for argument in arguments {
            let text = argument.to_str().unwrap_or_default();
            if let Some(compiler) = self.language.flags.iter().find_map(|flag| text.strip_prefix(flag)) {
                chosen = Some(compiler.to_string());
            } else if let Some(asked) = query_of(text) {
                query = Some(asked);
            } else {
                passed.push(argument);
            }
        }

        let compiler = self.compiler(chosen)?;
        let prefix = paths::prefix()?;
        let for_open_mpi = self.include == OPEN_MPI_INCLUDE;
        let (include, lib) = (prefix.join(self.include), prefix.join(if for_open_mpi { OPEN_MPI_LIB } else { "lib" }));
        let has_input = passed.iter().any(|argument| argument == "-" || !argument.as_bytes().starts_with(b"-"));
        let mut compile = vec![joined("-I", &include)];
        let mut command = compiler.clone();
        if self.language.name == FORTRAN.name && compiler.iter().any(|word| word.to_string_lossy().contains("gfortran"))
        {
            command.extend(fortran::flags(&passed)?);
            // A build system gives what it is told to all of a target's sources, C's included, so it gets no flag for
            // mismatches but an `mpif.h` that needs none.
            if query.is_some() && !has_input {
                compile.insert(0, joined("-I", include.join("volley")));
            }
        }
        let search = search_flags(&lib, &prefix.join("lib"));
        let libraries: Vec<_> = self.libraries.iter().map(|library| joined("-l", library)).collect();
        let link = [&search[..], &libraries].concat();
        let whole = |links: bool| {
            let (search, libraries) = if links { (&search[..], &libraries[..]) } else { Default::default() };
            // The flags of a library that was built on Open MPI name Open MPI's folders, and ours must come before.
            match for_open_mpi {
                true => [&command[..], &compile, search, &passed, libraries].concat(),
                false => [&command[..], &passed, &compile, search, libraries].concat(),
            }
        };
        let may_link = !passed.iter().any(|argument| NO_LINK.iter().any(|flag| argument == flag));

        let Some(query) = query else {
            // `mpicc -v` has nothing to link.
            return Err(execute(&whole(may_link && has_input)));
        };
        let answer = match query.as_str() {
            "show" | "showme" => whole(may_link),
            "compile-info" => whole(false),
            "link-info" => whole(true),
            "showme:compile" | "show-compile-info" => compile.clone(),
            "showme:link" | "show-link-info" => link.clone(),
            "showme:command" => compiler.clone(),
            "showme:incdirs" => vec![include.into()],
            "showme:libdirs" => vec![lib.into()],
            "showme:libs" => self.libraries.iter().map(OsString::from).collect(),
            "showme:version" => return say(format!("Volley {VERSION} (Language: {})", self.language.name)),
            "showme:help" => return say(self.help()),
            _ => return Err(format!("-{query} is no query.\n{}", self.help()).into()),
        };
        say(answer.iter().map(|word| quoted(word)).collect::<Vec<_>>().join(&b' '))
    }

    fn help(&self) -> String {
        let Language { name, flags, setting, .. } = self.language;
        format!("Runs the {name} compiler for Volley. {}COMMAND or {} chooses it.\n{QUERIES}", flags[0], setting.0)
    }

    /// The compiler and its own arguments, such as `ccache gcc`. Never empty.
    fn compiler(&self, chosen: Option<String>) -> Result<Vec<OsString>> {
        let (setting, value) = self.language.setting;
        let variable = |name: &&str| env::var(name).ok().filter(|text| !text.trim().is_empty());
        let synonym = self.language.synonyms.iter().find_map(variable).filter(|_| variable(&setting).is_none());
        let text = match chosen.or(synonym) {
            Some(text) => text,
            None => value(settings::get()?).to_string(),
        };
        let words = if Path::new(&text).is_file() { Some(vec![text.clone()]) } else { shlex::split(&text) };
        match words {
            Some(words) if !words.is_empty() => Ok(words.into_iter().map(OsString::from).collect()),
            _ => Err(format!("the compiler is {text:?}, but must be a command").into()),
        }
    }
}

/// The flags by which the linker searches `linked`, and the loader `loaded`.
fn search_flags(linked: &Path, loaded: &Path) -> Vec<OsString> {
    let mut flags = vec![joined("-L", linked)];
    if loaded.as_os_str().as_bytes().contains(&b',') {
        flags.extend(["-Xlinker".into(), "-rpath".into(), "-Xlinker".into(), loaded.into()]);
    } else {
        flags.extend(["-Wl,-rpath".into(), joined("-Wl,", loaded)]);
    }
    flags
}

/// The query that `argument` makes, in one spelling.
fn query_of(argument: &str) -> Option<String> {
    let name = argument.strip_prefix('-')?.trim_start_matches('-').replace('_', "-");
    let known = ["show", "showme", "compile-info", "link-info", "show-compile-info", "show-link-info"];
    (known.contains(&name.as_str()) || name.starts_with("showme:")).then_some(name)
}

/// Becomes `command`, or says why not.
fn execute(command: &[OsString]) -> Failure {
    let compiler = Path::new(&command[0]);
    if paths::find_on_path(compiler).and_then(|path| path.canonicalize().ok()) == env::current_exe().ok() {
        return format!("the compiler is {}, which is this wrapper: choose a real compiler", compiler.display()).into();
    }
    Failure::cannot_run(compiler, &Command::new(compiler).args(&command[1..]).exec())
}

fn joined(flag: &str, value: impl AsRef<OsStr>) -> OsString {
    OsString::from_vec([flag.as_bytes(), value.as_ref().as_bytes()].concat())
}

/// `word` as a shell reads it. CMake understands only one form: double quotes that open after the flag, `-I"a b"`.
fn quoted(word: &OsStr) -> Vec<u8> {
    let word = word.as_bytes();
    let plain = |byte: &u8| byte.is_ascii_alphanumeric() || !byte.is_ascii() || b"%+,-./:=@_".contains(byte);
    if !word.is_empty() && word.iter().all(plain) {
        return word.to_vec();
    }
    let flag = ["-I", "-L", "-Wl,"].into_iter().find(|flag| word.starts_with(flag.as_bytes())).unwrap_or_default();
    let mut text = [flag.as_bytes(), b"\""].concat();
    for byte in &word[flag.len()..] {
        if b"\"$\\`".contains(byte) {
            text.push(b'\\');
        }
        text.push(*byte);
    }
    text.push(b'"');
    text
}
