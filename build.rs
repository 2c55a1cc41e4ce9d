//! Generates the exported functions from the entry points in `src/capi`.

use std::path::{Path, PathBuf};
use std::{env, fs};

use volley_generator::{Abi, Api, exports};

fn main() -> volley_generator::Result<()> {
    println!("cargo::rerun-if-changed=src/capi");
    println!("cargo::rerun-if-changed=src/abi");
    let out = PathBuf::from(env::var("OUT_DIR")?);
    let module = match (cfg!(feature = "standard-abi"), cfg!(feature = "open-mpi-abi")) {
        (false, false) => "mpich",
        (true, false) => "standard",
        (false, true) => "open_mpi",
        (true, true) => return Err("a library has one ABI: pick at most one feature".into()),
    };
    let abi = Abi::read(Path::new("src/abi"), module)?;
    let api = Api::read(Path::new("src/capi"))?;
    fs::write(out.join("exports.rs"), exports::wrappers(&api))?;
    fs::write(out.join("classes.rs"), exports::classes(&abi))?;
    Ok(())
}
