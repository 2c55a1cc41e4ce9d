//! PMI-1's request for a new job, as Hydra reads it: for each program a block of lines from `mcmd=spawn` to `endcmd`.

use std::path::Path;

use super::messages::Command;
use crate::base::error::Result;
use crate::error;

/// Hydra reads a request into a buffer of 64 KiB, and one that does not fit ends the job.
const LONGEST_REQUEST: usize = 60_000;

/// `values` are the pairs that the new job can get from the start.
pub fn request(volley: &Path, commands: &[Command], values: &[(String, String)]) -> Result<String> {
    let volley = volley.to_str().filter(|path| !path.contains(['\n', '\\'])).ok_or_else(|| {
        error!(Spawn, "Hydra cannot run {volley:?}: install Volley under a path with no backslash or line break")
    })?;
    let mut lines = Vec::new();
    for (number, command) in (1..).zip(commands) {
        let (count, total) = (command.count, commands.len());
        lines.push(format!("mcmd=spawn\nnprocs={count}\nexecname={volley}\ntotspawns={total}\nspawnssofar={number}"));
        lines.extend((1..).zip(&command.arguments).map(|(index, argument)| format!("arg{index}={argument}")));
        lines.push(format!("argcnt={}", command.arguments.len()));
        lines.extend(pairs("preput", values));
        // Hydra has one list of hosts for the whole job.
        lines.extend(pairs("info", hosts(commands).filter(|_| number == 1).as_slice()));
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

/// The hint that places all ranks, if any has a host. Then they all have one.
fn hosts(commands: &[Command]) -> Option<(String, String)> {
    let runs = commands.iter().flat_map(|command| &command.hosts).map(|(host, ranks)| format!("{host}:{ranks}"));
    Some(Vec::from_iter(runs).join(",")).filter(|list| !list.is_empty()).map(|list| ("hosts".into(), list))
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
