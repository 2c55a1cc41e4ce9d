//! Generates the exported functions from the entry points in `src/capi`.

use std::path::{Path, PathBuf};
use std::{env, fs};

use volley_generator::{Abi, Api, exports};

fn main() -> volley_generator::Result<()> {
    println!("cargo::rerun-if-changed=src/capi");
    println!("cargo::rerun-if-changed=src/abi");
    let out = PathBuf::from(env::var("OUT_DIR")?);
    let abi = Abi::read(Path::new("src/abi"), "mpich")?;
    let api = Api::read(Path::new("src/capi"))?;
    fs::write(out.join("exports.rs"), exports::wrappers(&api))?;
    fs::write(out.join("classes.rs"), exports::classes(&abi))?;
    Ok(())
}
