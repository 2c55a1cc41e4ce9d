//! PMI-1's request for a new job, as Hydra reads it: for each program a block of lines from `mcmd=spawn` to `endcmd`.

use std::path::Path;
use std::slice;

use super::messages::Command;
use crate::base::error::Result;
use crate::error;
use crate::launch::variable;

/// Hydra reads a request into a buffer of 64 KiB, and one that does not fit ends the job.
const LONGEST_REQUEST: usize = 60_000;

/// `values` are the pairs that the new job can get from the start.
pub fn request(volley: &Path, commands: &[Command], values: &[(String, String)]) -> Result<String> {
    let volley = volley.to_str().filter(|path| !path.contains(['\n', '\\'])).ok_or_else(|| {
        error!(Spawn, "Hydra cannot run {volley:?}: install Volley under a path with no backslash or line break")
    })?;
    let (mut lines, is_intels) = (Vec::new(), variable("I_MPI_HYDRA_UUID").is_some());
    for (number, command) in (1..).zip(commands) {
        let (count, total) = (command.count, commands.len());
        lines.push(format!("mcmd=spawn\nnprocs={count}\nexecname={volley}\ntotspawns={total}\nspawnssofar={number}"));
        lines.extend((1..).zip(&command.arguments).map(|(index, argument)| format!("arg{index}={argument}")));
        lines.push(format!("argcnt={}", command.arguments.len()));
        lines.extend(pairs("preput", values));
        // MPICH's Hydra has one list of hosts for the whole job, and Intel's has one for each program.
        let placed = if is_intels { hosts(slice::from_ref(command)) } else { hosts(commands).filter(|_| number == 1) };
        lines.extend(pairs("info", placed.as_slice()));
        lines.push("endcmd".into());
    }
    let request = lines.join("\n") + "\n";
    if request.len() > LONGEST_REQUEST {
        let len = request.len();
        return Err(error!(Spawn, "the arguments and variables take {len} bytes, but Hydra allows {LONGEST_REQUEST}"));
    }
    Ok(request)
}

fn pairs(kind: &str, pairs: &[(String, String)]) -> Vec<String> {
    let pair = |(index, (key, value)): (usize, &(String, String))| {
        format!("{kind}_key_{index}={key}\n{kind}_val_{index}={value}")
    };
    [format!("{kind}_num={}", pairs.len())].into_iter().chain(pairs.iter().enumerate().map(pair)).collect()
}

/// The hint that places their ranks, if they have hosts. Intel's Hydra takes no counts.
fn hosts(commands: &[Command]) -> Option<(String, String)> {
    let runs = commands.iter().flat_map(|command| &command.hosts);
    let names = Vec::from_iter(runs.flat_map(|(host, ranks)| std::iter::repeat_n(host.as_str(), *ranks)));
    (!names.is_empty()).then(|| ("host".into(), names.join(",")))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_request_that_hydra_has_no_room_for_is_refused() {
        let with = |len| [Command { count: 1, arguments: vec!["a".repeat(len)], ..Command::default() }];
        assert!(request(Path::new("/volley"), &with(50_000), &[]).is_ok());
        let error = request(Path::new("/volley"), &with(70_000), &[]).unwrap_err();
        assert!(error.message().ends_with("but Hydra allows 60000"));
    }
}
