//! Generates the procedures from the entry points in `src/capi`.

use std::path::{Path, PathBuf};
use std::{env, fs};

use volley_generator::{Abi, Api, fortran};

const ENTRY_POINTS: &str = "../../src/capi";
const ABIS: &str = "../../src/abi";

fn main() -> volley_generator::Result<()> {
    println!("cargo::rerun-if-changed={ENTRY_POINTS}");
    println!("cargo::rerun-if-changed={ABIS}");
    let module = if cfg!(feature = "open-mpi-abi") { "open_mpi" } else { "mpich" };
    let (api, abi) = (Api::read(Path::new(ENTRY_POINTS))?, Abi::read(Path::new(ABIS), module)?);
    let procedures = fortran::procedures(&api, &abi)?;
    Ok(fs::write(PathBuf::from(env::var("OUT_DIR")?).join("procedures.rs"), procedures)?)
}
