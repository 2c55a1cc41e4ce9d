//! What `mpiexec` tells the ranks on other hosts, as arguments that hold only letters, digits, commas and %.

use std::env;
use std::ffi::OsString;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::PathBuf;

use percent_encoding::{NON_ALPHANUMERIC, percent_decode, percent_encode};

use crate::Result;
use crate::mpiexec::layout::Layout;
use crate::mpiexec::options::Options;

/// Linux allows an argument or a variable 128 KiB.
pub const LONGEST_ARGUMENT: usize = 1 << 16;

pub struct Order {
    /// The variable in which the launcher gives each process its rank.
    pub rank_variable: String,
    pub folder: PathBuf,
    /// As [`Layout::cycle`] gives it.
    pub cycle: Vec<(usize, usize)>,
    /// A command line of `mpiexec`, without hosts.
    pub line: Vec<OsString>,
}

impl Order {
    pub fn new(options: &Options, layout: &Layout, rank_variable: &str) -> Result<Order> {
        let mut line = options.remote.for_ranks.clone();
        line.extend(options.universe_size.map(|size| format!("-usize={size}").into()));
        line.push(format!("--stdin={}", options.readers).into());
        let joined = |parts: &[&[u8]]| OsString::from_vec(parts.concat());
        for program in &options.programs {
            line.push(format!("-n={}", program.ranks).into());
            line.extend(program.folder.iter().map(|folder| joined(&[b"-wdir=", folder.as_os_str().as_bytes()])));
            line.extend(program.search.iter().map(|search| joined(&[b"-path=", search.as_bytes()])));
            line.extend(program.unset.iter().map(|name| joined(&[b"-envunset=", name.as_bytes()])));
            let variables = program.variables.iter();
            line.extend(variables.map(|(name, value)| joined(&[b"-env=", name.as_bytes(), b"=", value.as_bytes()])));
            line.push(program.name.clone());
            line.extend(program.arguments.iter().cloned().chain([":".into()]));
        }
        line.pop();
        Ok(Order { rank_variable: rank_variable.into(), folder: env::current_dir()?, cycle: layout.cycle(), line })
    }

    pub fn encode(self) -> Vec<OsString> {
        let cycle = Vec::from_iter(self.cycle.iter().map(|(host, ranks)| format!("{host}x{ranks}"))).join("y");
        let words = [self.rank_variable.into(), self.folder.into(), cycle.into()].into_iter().chain(self.line);
        let words = words.map(|word: OsString| percent_encode(word.as_bytes(), NON_ALPHANUMERIC).to_string());
        let text = Vec::from_iter(words).join(",");
        text.as_bytes().chunks(LONGEST_ARGUMENT).map(|chunk| OsString::from_vec(chunk.into())).collect()
    }

    pub fn decode(arguments: &[OsString]) -> Option<Order> {
        let text = Vec::from_iter(arguments.iter().flat_map(|argument| argument.as_bytes()).copied());
        let mut words = text.split(|&byte| byte == b',').map(|word| OsString::from_vec(percent_decode(word).collect()));
        let (rank_variable, folder, cycle) = (words.next()?.into_string().ok()?, words.next()?.into(), words.next()?);
        let runs = cycle.to_str()?.split('y').map(|run| {
            let (host, ranks) = run.split_once('x')?;
            Some((host.parse().ok()?, ranks.parse().ok().filter(|&ranks| ranks > 0)?))
        });
        Some(Order { rank_variable, folder, cycle: runs.collect::<Option<_>>()?, line: words.collect() })
    }
}
