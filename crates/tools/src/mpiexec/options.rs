//! The command line of `mpiexec`. It takes the spellings of both Hydra and Open MPI, with one dash or two.

use std::collections::VecDeque;
use std::env;
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use super::placement::{self, Directives, Machine, Placement, Setting};
use super::{hosts, text_file};
use crate::{Result, paths};

pub const HELP: &str = "\
Usage: mpiexec [OPTION...] PROGRAM [ARGUMENT...] [: [OPTION...] PROGRAM [ARGUMENT...]]...
Runs an MPI job on this machine. Standard input goes to rank 0.

For the next program:
  -n, -np COUNT       its number of ranks (default 1)
  -wdir FOLDER        its working folder
  -path FOLDERS       where to look for it before PATH
  -env NAME VALUE     a variable for its ranks
For the whole job:
  -x NAME[=VALUE]     a variable for all ranks (also -genv NAME VALUE); they inherit the others
  --timeout SECONDS   end the job after this long (default: MPIEXEC_TIMEOUT)
  -l, --tag-output    start each line of output with its rank
  -usize COUNT        the value of MPI_UNIVERSE_SIZE
  -configfile FILE    read the rest from a file, a program a line
  -h, --help, -V, --version
Placement, as in Open MPI or Hydra. An OBJECT is hwthread, core, l1cache, l2cache, l3cache, numa or socket.
  --bind-to WHAT      none (default), OBJECT, OBJECT:COUNT, rr or user:0+1,2+3
  --map-by HOW        OBJECT, slot or ppr:COUNT:OBJECT; add :PE=COUNT for that many cores a rank
  --rank-by HOW       slot, fill, span or OBJECT
  --cpu-set LIST      the cores that all ranks share
  --rankfile FILE     the cores of each rank
  --report-bindings   print each rank's CPUs";

/// Options of other launchers that change nothing here, by their number of values.
const IGNORED: [&[&str]; 2] = [
    &["allow-run-as-root", "envall", "genvall", "localonly", "q", "quiet"],
    &["bootstrap", "envlist", "genvlist", "iface", "launcher", "prefix", "topolib"],
];

pub enum Request {
    Help,
    Version,
    Launch(Box<Options>),
}

type Variable = (OsString, OsString);

#[derive(Default)]
pub struct Options {
    pub programs: Vec<Program>,
    /// `None` if no option asks for one.
    pub placement: Option<(Placement, Machine)>,
    pub report_bindings: bool,
    pub timeout: Option<Duration>,
    pub tag_output: bool,
    pub universe_size: Option<usize>,
}

pub struct Program {
    pub ranks: usize,
    /// As the user wrote it.
    pub name: OsString,
    pub arguments: Vec<OsString>,
    pub folder: Option<PathBuf>,
    search: Option<OsString>,
    /// The value of the last `--library` before it, which is an option of `volley run`.
    pub library: Option<OsString>,
    /// A later one beats an earlier one.
    pub variables: Vec<Variable>,
}

impl Program {
    /// The value that its ranks see.
    pub fn variable(&self, name: &str) -> Option<OsString> {
        let given = self.variables.iter().rfind(|(other, _)| other == name);
        given.map(|(_, value)| value.clone()).or_else(|| env::var_os(name))
    }

    /// The file to run. A bare name is looked for in `-path`, `PATH`, and lastly the working folder.
    pub fn file(&self) -> Result<PathBuf> {
        let mut searches = [self.search.clone(), self.variable("PATH")].into_iter().flatten();
        let is_bare = !self.name.as_bytes().contains(&b'/');
        let found = searches.find_map(|search| paths::find_program(&self.name, &search).filter(|_| is_bare));
        let here = || self.folder.as_deref().unwrap_or(Path::new(".")).join(&self.name);
        Ok(std::path::absolute(found.unwrap_or_else(here))?)
    }
}

pub fn parse(arguments: Vec<OsString>) -> Result<Request> {
    let mut parser = Parser { words: arguments.into(), ..Parser::default() };
    if let Some(text) = env::var_os("MPIEXEC_TIMEOUT").filter(|text| !text.as_bytes().trim_ascii().is_empty()) {
        parser.options.timeout = time_limit("MPIEXEC_TIMEOUT", &text)?;
    }
    loop {
        let word = parser.words.pop_front().filter(|word| word != ":");
        let word = word.ok_or_else(|| "no program to run; try mpiexec -n 4 ./app, or mpiexec --help".to_string())?;
        match word.as_bytes() {
            b"-h" | b"-help" | b"--help" => return Ok(Request::Help),
            b"-V" | b"-version" | b"--version" => return Ok(Request::Version),
            b"--" => {}
            [b'-', ..] => parser.option(&word)?,
            _ => {
                if !parser.program(word) {
                    return Ok(Request::Launch(Box::new(parser.finish()?)));
                }
            }
        }
    }
}

#[derive(Default)]
struct Parser {
    words: VecDeque<OsString>,
    options: Options,
    for_all: Vec<Variable>,
    /// The number of ranks of a program without `-n`, where a list of hosts or the like implies one.
    slots: Option<usize>,
    /// Whether a program has no `-n`.
    lacks_count: bool,
    directives: Directives,
    has_read_file: bool,
    library: Option<OsString>,
    next: ForProgram,
}

#[derive(Default)]
struct ForProgram {
    ranks: Option<usize>,
    folder: Option<PathBuf>,
    search: Option<OsString>,
    variables: Vec<Variable>,
}

impl Parser {
    fn option(&mut self, word: &OsStr) -> Result<()> {
        let (flag, attached) = split_at_equals(word);
        let flag = &*flag.to_string_lossy();
        let unread = self.words.len();
        if let Some(value) = attached {
            self.words.push_front(value.into());
        }
        match flag.trim_start_matches('-') {
            "n" | "np" | "c" => self.next.ranks = Some(self.count(flag)?),
            "ppn" | "perhost" | "N" | "npernode" => self.slots = Some(self.count(flag)?),
            "pernode" => self.slots = Some(1),
            "usize" => self.options.universe_size = Some(self.count(flag)?),
            "wdir" | "wd" => self.next.folder = Some(folder(flag, self.value(flag)?.into())?),
            "path" => self.next.search = Some(self.value(flag)?),
            "library" => self.library = Some(self.value(flag)?),
            "env" => self.variable(flag).map(|variable| self.next.variables.push(variable))?,
            "genv" => self.variable(flag).map(|variable| self.for_all.push(variable))?,
            "x" if self.words.front().is_some_and(|name| split_at_equals(name).1.is_none()) => drop(self.value(flag)),
            "x" => self.variable(flag).map(|variable| self.for_all.push(variable))?,
            "report-bindings" | "display-map" => self.options.report_bindings = true,
            "gmca" | "mca" | "pmixmca" | "prtemca" => self.parameter(flag)?,
            "timeout" => self.options.timeout = time_limit(flag, &self.value(flag)?)?,
            "l" | "prepend-rank" | "tag-output" => self.options.tag_output = true,
            "host" | "hosts" | "H" => {
                let slots = hosts::local_slots(self.value(flag)?.to_string_lossy().split(','))?;
                self.slots.get_or_insert(slots);
            }
            "f" | "hostfile" | "machinefile" => {
                let slots = hosts::local_slots(self.lines_of_file(flag)?.iter().map(String::as_str))?;
                self.slots.get_or_insert(slots);
            }
            "configfile" | "app" => return self.insert_file(flag),
            name if let Some((setting, implied)) = Setting::of_option(name) => match implied {
                Some(value) => self.directives.set(setting, value).map_err(|cause| cause.within(flag))?,
                None => self.place(setting, flag)?,
            },
            name => {
                let values = IGNORED.iter().position(|names| names.contains(&name));
                for _ in 0..values.ok_or_else(|| format!("{flag} is no option; mpiexec --help lists them"))? {
                    self.value(flag)?;
                }
            }
        }
        if self.words.len() > unread { Err(format!("{flag} takes no value").into()) } else { Ok(()) }
    }

    /// Takes the value of a placement option.
    fn place(&mut self, setting: Setting, flag: &str) -> Result<()> {
        let value = self.value(flag)?.to_string_lossy().into_owned();
        self.directives.set(setting, &value).map_err(|cause| cause.within(format!("{flag} {value}")))
    }

    /// Takes the name and the value of an MCA parameter. Only those of placement mean anything here.
    fn parameter(&mut self, flag: &str) -> Result<()> {
        let name = self.value(flag)?.to_string_lossy().into_owned();
        match Setting::of_parameter(&name)? {
            Some(setting) => self.place(setting, &format!("{flag} {name}")),
            None => self.value(flag).map(drop),
        }
    }

    /// Takes a program's arguments, and returns whether another program follows.
    fn program(&mut self, name: OsString) -> bool {
        let end = self.words.iter().position(|word| word == ":").unwrap_or(self.words.len());
        let arguments = self.words.drain(..end).collect();
        let ForProgram { ranks, folder, search, variables } = std::mem::take(&mut self.next);
        self.lacks_count |= ranks.is_none();
        let ranks = ranks.or(self.slots).unwrap_or(1);
        let library = self.library.clone();
        self.options.programs.push(Program { ranks, name, arguments, folder, search, library, variables });
        self.words.pop_front().is_some()
    }

    fn finish(mut self) -> Result<Options> {
        for program in &mut self.options.programs {
            program.variables.splice(..0, self.for_all.iter().cloned());
        }
        let placement = self.directives.choose(self.slots, !self.lacks_count)?;
        if placement.is_requested() || self.options.report_bindings {
            let machine = placement::this_machine()?;
            if let Some(ranks) = placement.implied_ranks(&machine)?.filter(|_| self.lacks_count) {
                let [program] = &mut self.options.programs[..] else {
                    return Err("with these placement options, each of several programs needs -n".to_string().into());
                };
                program.ranks = ranks;
            }
            self.options.placement = Some((placement, machine));
        }
        Ok(self.options)
    }

    fn value(&mut self, flag: &str) -> Result<OsString> {
        Ok(self.words.pop_front().ok_or_else(|| format!("{flag} needs a value"))?)
    }

    fn count(&mut self, flag: &str) -> Result<usize> {
        let text = self.value(flag)?;
        match text.to_string_lossy().trim().parse::<i32>() {
            Ok(count @ 1..) => Ok(count as usize),
            _ => Err(format!("{flag} is {text:?}, but must be a whole number from 1 to {}", i32::MAX).into()),
        }
    }

    /// `NAME=VALUE`, or `NAME VALUE`.
    fn variable(&mut self, flag: &str) -> Result<Variable> {
        let word = self.value(flag)?;
        match split_at_equals(&word) {
            (name, _) if name.is_empty() => Err(format!("{flag} is {word:?}, but must start with a name").into()),
            (name, Some(value)) => Ok((name.into(), value.into())),
            (name, None) => Ok((name.into(), self.value(flag)?)),
        }
    }

    /// The lines of the file that the next word names, without blank lines and comments.
    fn lines_of_file(&mut self, flag: &str) -> Result<Vec<String>> {
        let text = text_file::read(self.value(flag)?.as_ref())?;
        Ok(text_file::lines(&text).map(|(_, line)| line.into()).collect())
    }

    fn insert_file(&mut self, flag: &str) -> Result<()> {
        if std::mem::replace(&mut self.has_read_file, true) {
            return Err(format!("{flag} may be given only once").into());
        }
        let split = |line: &String| shlex::split(line).ok_or_else(|| format!("a quote is left open in {line:?}"));
        let lines = self.lines_of_file(flag)?.iter().map(split).collect::<std::result::Result<Vec<_>, _>>()?;
        self.words.extend(lines.join(&":".to_string()).into_iter().map(OsString::from));
        Ok(())
    }
}

fn split_at_equals(word: &OsStr) -> (&OsStr, Option<&OsStr>) {
    let mut parts = word.as_bytes().splitn(2, |&byte| byte == b'=').map(OsStr::from_bytes);
    (parts.next().unwrap_or_default(), parts.next())
}

fn folder(flag: &str, path: PathBuf) -> Result<PathBuf> {
    if path.is_dir() { Ok(path) } else { Err(format!("{flag} is {path:?}, which is no folder").into()) }
}

/// As in Hydra, 0 or less is no limit.
fn time_limit(name: &str, text: &OsStr) -> Result<Option<Duration>> {
    match text.to_string_lossy().trim().parse::<f64>() {
        Ok(..=0.0) => Ok(None),
        Ok(seconds @ ..1e9) => Ok(Some(Duration::from_secs_f64(seconds))),
        _ => Err(format!("{name} is {text:?}, but must be a number of seconds below a billion").into()),
    }
}
