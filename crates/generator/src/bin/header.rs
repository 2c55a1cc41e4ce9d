//! Regenerates the committed headers and the list of functions. Run in the repository's root.

use std::path::Path;
use std::{env, fs, process};

use volley_generator::{Abi, Api, Result, header, list};

fn main() -> Result<()> {
    let api = Api::read(Path::new("src/capi"))?;
    fs::write("docs/functions.md", list::markdown(&api))?;
    write_header(&api, "mpich", "include/mpi.h")?;
    write_header(&api, "open_mpi", "include/ompi/mpi.h")?;
    write_header(&api, "standard", "include/mpi_abi/mpi.h")
}

fn write_header(api: &Api, module: &str, path: &str) -> Result<()> {
    let mut config = cbindgen::Config::from_file("cbindgen.toml")?;
    config.after_includes = Some(header::preamble(&Abi::read(Path::new("src/abi"), module)?)?);
    let source = env::temp_dir().join(format!("volley-header-{}.rs", process::id()));
    fs::write(&source, header::declarations(api))?;
    let bindings = cbindgen::Builder::new().with_config(config).with_src(&source).generate();
    fs::remove_file(source)?;
    let mut text = Vec::new();
    bindings?.write(&mut text);
    // cbindgen's own comments are C99's, and it parts all declarations with blank lines.
    let text = String::from_utf8(text)?
        .replace("  // __cplusplus", "")
        .replace(" // __cplusplus", "")
        .replace("  // extern \"C\"", "");
    let lines = text.lines().map(|line| match line.strip_prefix("// ") {
        Some(comment) => format!("/* {comment} */\n"),
        None => format!("{line}\n"),
    });
    Ok(fs::write(path, lines.collect::<String>().replace(";\n\nint PMPI", ";\nint PMPI"))?)
}
