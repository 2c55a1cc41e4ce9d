//! `fortran ABI FOLDER` writes both forms of `mpif.h`, the source of the modules and the aliases for `scripts/link`.
//! `ABI` is a module of `src/abi`. Run in the repository's root.

use std::path::{Path, PathBuf};
use std::{env, fs};

use volley_generator::{Abi, Api, Result, fortran};

fn main() -> Result<()> {
    let (module, folder) = env::args().nth(1).zip(env::args_os().nth(2)).ok_or("expected an ABI and a folder")?;
    let folder = PathBuf::from(folder);
    let (api, abi) = (Api::read(Path::new("src/capi"))?, Abi::read(Path::new("src/abi"), &module)?);
    fs::create_dir_all(&folder)?;
    let files = [
        ("mpif.h", fortran::include_file(&api, &abi)?),
        ("mpif-interfaces.h", fortran::include_file_with_interfaces(&api, &abi)?),
        ("modules.f90", fortran::modules(&api, &abi)?),
        ("aliases", fortran::aliases(&api, &abi)?),
    ];
    for (name, text) in files {
        // A file that keeps its time is not compiled again.
        if !fs::read_to_string(folder.join(name)).is_ok_and(|former| former == text) {
            fs::write(folder.join(name), text)?;
        }
    }
    Ok(())
}
