//! What `mpiexec` tells the ranks on other hosts, as arguments that hold only letters, digits, commas and %.

use std::env;
use std::ffi::OsString;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::PathBuf;

use percent_encoding::{NON_ALPHANUMERIC, percent_decode, percent_encode};

use super::folders::{self, Folder};
use crate::Result;
use crate::mpiexec::layout::Layout;
use crate::mpiexec::options::Options;

/// Linux allows an argument or a variable 128 KiB.
pub const LONGEST_ARGUMENT: usize = 1 << 16;

pub struct Order {
    /// The variable in which the launcher gives each process its rank.
    pub rank_variable: String,
    pub job_name: String,
    pub folder: PathBuf,
    pub open_folders: Vec<Folder>,
    /// As [`Layout::cycle`] gives it.
    pub cycle: Vec<(usize, usize)>,
    /// A command line of `mpiexec`, without hosts.
    pub line: Vec<OsString>,
}

impl Order {
    pub fn new(options: &Options, layout: &Layout, rank_variable: &str, job_name: &str) -> Result<Order> {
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
        Ok(Order {
            rank_variable: rank_variable.into(),
            job_name: job_name.into(),
            folder: env::current_dir()?,
            open_folders: folders::named_by(&options.programs)?,
            cycle: layout.cycle(),
            line,
        })
    }

    pub fn encode(self) -> Vec<OsString> {
        let cycle = Vec::from_iter(self.cycle.iter().map(|(host, ranks)| format!("{host}x{ranks}"))).join("y");
        let count = self.open_folders.len().to_string();
        let start = [self.rank_variable.into(), self.job_name.into(), self.folder.into(), cycle.into(), count.into()];
        let open_folders = self.open_folders.into_iter().flat_map(|folder| [folder.name.into(), folder.path.into()]);
        let words = start.into_iter().chain(open_folders).chain(self.line);
        let words = words.map(|word: OsString| percent_encode(word.as_bytes(), NON_ALPHANUMERIC).to_string());
        let text = Vec::from_iter(words).join(",");
        text.as_bytes().chunks(LONGEST_ARGUMENT).map(|chunk| OsString::from_vec(chunk.into())).collect()
    }

    pub fn decode(arguments: &[OsString]) -> Option<Order> {
        let text = Vec::from_iter(arguments.iter().flat_map(|argument| argument.as_bytes()).copied());
        let mut words = text.split(|&byte| byte == b',').map(|word| OsString::from_vec(percent_decode(word).collect()));
        let (rank_variable, job_name) = (words.next()?.into_string().ok()?, words.next()?.into_string().ok()?);
        let (folder, cycle) = (words.next()?.into(), words.next()?);
        let count: usize = words.next()?.to_str()?.parse().ok()?;
        let open_folder = |_| Some(Folder { name: words.next()?.into_string().ok()?, path: words.next()?.into() });
        let open_folders = (0..count).map(open_folder).collect::<Option<_>>()?;
        let runs = cycle.to_str()?.split('y').map(|run| {
            let (host, ranks) = run.split_once('x')?;
            Some((host.parse().ok()?, ranks.parse().ok().filter(|&ranks| ranks > 0)?))
        });
        Some(Order {
            rank_variable,
            job_name,
            folder,
            open_folders,
            cycle: runs.collect::<Option<_>>()?,
            line: words.collect(),
        })
    }
}
