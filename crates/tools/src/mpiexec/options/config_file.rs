//! The file of `-configfile` and `--app`: a program a line, with the shell's quotes, comments and continued lines.

use std::ffi::OsString;
use std::os::unix::ffi::OsStringExt;
use std::path::Path;

use crate::Result;
use crate::mpiexec::text_file;

/// The command line that the file stands for, with colons between the lines.
pub fn words(path: &Path) -> Result<Vec<OsString>> {
    let bytes = text_file::read_bytes(path)?;
    let lines = bytes.split(|&byte| byte == b'\n');
    let lines = lines.flat_map(|line| line.strip_suffix(b"\r").unwrap_or(line).split(|&byte| byte == b'\r'));
    let (mut words, mut command) = (Vec::new(), Vec::new());
    // The empty line ends a last line that has a backslash.
    for (number, line) in (1..).zip(lines.chain([&b""[..]]).map(<[u8]>::trim_ascii_end)) {
        if matches!(line.trim_ascii_start(), [b'#', ..] | [b'/', b'/'] | [b'/', b'/', b' ', ..]) {
            continue;
        }
        command.extend(line);
        if line.iter().rev().take_while(|&&byte| byte == b'\\').count() % 2 == 1 {
            command.pop();
            continue;
        }
        let open_quote = || format!("{}, line {number}: a quote is left open", path.display());
        let split = shlex::bytes::split(&std::mem::take(&mut command)).ok_or_else(open_quote)?;
        words.extend(split.into_iter().map(OsString::from_vec).chain([":".into()]));
    }
    while words.pop_if(|word| word == ":").is_some() {}
    Ok(words)
}
