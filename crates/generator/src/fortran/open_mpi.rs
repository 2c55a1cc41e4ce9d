//! The further names that Open MPI's Fortran libraries have, and that programs built on them import.

use super::constants;
use crate::{Abi, Result};

/// The types that `MPI_SIZEOF` takes, as its procedures are called, and their sizes. A string counts as one character.
const SIZES: [(&str, usize); 12] = [
    ("character", 1),
    ("logical", 4),
    ("int8", 1),
    ("int16", 2),
    ("int32", 4),
    ("int64", 8),
    ("real32", 4),
    ("real64", 8),
    ("real128", 16),
    ("complex32", 8),
    ("complex64", 16),
    ("complex128", 32),
];

/// Rust source: `MPI_SIZEOF` of a scalar, and the variables that the first `mpi_f08` modules had for constant handles.
pub fn definitions(abi: &Abi) -> Result<String> {
    let sizeof = SIZES.map(|(name, size)| {
        format!(
            "#[unsafe(no_mangle)]\nunsafe extern \"C\" fn pmpi_sizeof_{name}_scalar_\
             (_: Pointer, size: Pointer, ierror: Pointer) {{ write::<i32>(size, {size}); finish(ierror, MPI_SUCCESS) }}\n"
        )
    });
    let variables = constants::handles(abi)?.into_iter().map(|(_, name, number)| {
        let name = name.trim_end_matches("_T").to_lowercase();
        format!("#[unsafe(no_mangle)]\nstatic mut ompi_f08_{name}: i32 = {number};\n")
    });
    Ok(sizeof.into_iter().chain(variables).collect())
}

/// Names and the symbols that they stand for, given the same of all generated procedures.
pub fn aliases(procedures: &[(String, String)]) -> Vec<(String, String)> {
    let mut all = procedures.to_vec();
    let sync_reg = "pmpi_f_sync_reg_";
    all.extend([sync_reg, "pmpi_f_sync_reg_f08_"].map(|name| (name.into(), sync_reg.into())));
    // Version 4.1 had persistent collectives as an extension.
    let is_persistent = |name: &str| {
        let collectives = ["all", "barrier", "bcast", "gather", "reduce", "scan", "scatter"];
        name.contains("_init_") && !name.contains("_c_") && collectives.iter().any(|word| name.contains(word))
    };
    let persistent = procedures.iter().filter(|(name, _)| is_persistent(name));
    all.extend(persistent.map(|(name, symbol)| (name.replace("pmpi_", "pmpix_"), symbol.clone())));

    let classic = all.iter().filter(|(name, _)| !name.ends_with("_f08_"));
    let in_capitals = classic.map(|(name, symbol)| (name.trim_end_matches('_').to_uppercase(), symbol.clone()));
    let mut aliases: Vec<_> = in_capitals.collect();
    aliases.extend(all.drain(procedures.len()..));

    for (name, _) in SIZES {
        let scalar = format!("pmpi_sizeof_{name}_scalar_");
        aliases.extend((1..=15).map(|rank| (format!("pmpi_sizeof_{name}_r{rank}_"), scalar.clone())));
    }
    let roles = |owner| ["dup_fn", "null_copy_fn", "null_delete_fn"].map(|role| format!("mpi_{owner}{role}"));
    for name in ["", "comm_", "type_", "win_"].into_iter().flat_map(roles).chain(["mpi_conversion_fn_null".into()]) {
        let spellings = [name.to_uppercase(), format!("__mpi_f08_callbacks_MOD_{name}")];
        aliases.extend(spellings.map(|spelling| (spelling, format!("{name}_"))));
    }
    aliases
}
