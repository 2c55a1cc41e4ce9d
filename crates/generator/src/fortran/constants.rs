//! Fortran's named constants, in statements that fit fixed form.

use super::Binding;
use crate::{Abi, Result};

const SYNONYMS: [(&str, &str); 3] = [
    ("MPI_LONG_LONG", "MPI_LONG_LONG_INT"),
    ("MPI_C_FLOAT_COMPLEX", "MPI_C_COMPLEX"),
    ("MPI_CXX_COMPLEX", "MPI_CXX_FLOAT_COMPLEX"),
];

/// The kind, the name and the number of each predefined handle that Fortran has.
pub fn handles(abi: &Abi) -> Result<Vec<(&str, &str, i32)>> {
    let mut handles = Vec::new();
    for (kind, name, number) in abi.fortran_handles()?.into_iter().filter(|(_, name, _)| name.starts_with("MPI_")) {
        // The last synonym is Open MPI's own.
        let synonyms = &SYNONYMS[..SYNONYMS.len() - usize::from(!abi.is_open_mpi())];
        let synonyms = synonyms.iter().filter(|&&(_, original)| original == name).map(|&(synonym, _)| synonym);
        handles.extend(synonyms.chain([name]).map(|name| (kind, name, number)));
    }
    Ok(handles)
}

fn parameter(of_type: &str, name: &str, value: impl std::fmt::Display) -> String {
    format!("      {of_type} {name}\n      PARAMETER ({name}={value})\n")
}

/// The constants that are the same in all bindings.
pub fn integers(abi: &Abi) -> Result<String> {
    let kinds = [("INTEGER", 4), ("ADDRESS", 8), ("COUNT", 8), ("OFFSET", 8)];
    let mut text = kinds.map(|(kind, bytes)| parameter("INTEGER", &format!("MPI_{kind}_KIND"), bytes)).concat();
    for constant in abi.integers.iter().filter(|constant| !constant.name.starts_with("MPI_T_")) {
        let (name, value) = (constant.name.as_str(), constant.number()?);
        text += &match name {
            "MPI_DISPLACEMENT_CURRENT" => parameter("INTEGER(KIND=MPI_OFFSET_KIND)", name, value),
            "MPI_F_STATUS_SIZE" => parameter("INTEGER", "MPI_STATUS_SIZE", value),
            // Indices into a status count from 1, and strings have no terminator.
            _ if name.starts_with("MPI_F_") => parameter("INTEGER", &name.replace("_F_", "_"), value + 1),
            _ if name.starts_with("MPI_MAX_") => parameter("INTEGER", name, value - 1),
            _ => parameter("INTEGER", name, value),
        };
    }
    Ok(text)
}

/// The predefined handles and callbacks of a binding, and what it says of its buffers.
pub fn own(abi: &Abi, binding: Binding) -> Result<String> {
    let mut text = String::new();
    for (kind, name, number) in handles(abi)? {
        text += &match binding {
            Binding::Classic => parameter("INTEGER", name, number),
            Binding::F08 => parameter(&format!("TYPE(MPI_{kind})"), name, format!("MPI_{kind}({number})")),
        };
    }
    let promised = if binding.has_descriptors(abi) { ".TRUE." } else { ".FALSE." };
    for name in ["MPI_SUBARRAYS_SUPPORTED", "MPI_ASYNC_PROTECTS_NONBLOCKING"] {
        text += &parameter("LOGICAL", name, promised);
    }
    let callbacks = [("DUP", "copy"), ("NULL_COPY", "copy"), ("NULL_DELETE", "delete")];
    for (name, role) in callbacks {
        for owner in ["COMM", "TYPE", "WIN"] {
            text += &match binding {
                Binding::Classic => format!("      EXTERNAL MPI_{owner}_{name}_FN\n"),
                Binding::F08 => format!("      PROCEDURE(MPI_{owner}_{role}_attr_function) MPI_{owner}_{name}_FN\n"),
            };
        }
    }
    if binding == Binding::Classic {
        text +=
            "      EXTERNAL MPI_DUP_FN, MPI_NULL_COPY_FN, MPI_NULL_DELETE_FN\n      EXTERNAL MPI_CONVERSION_FN_NULL\n";
    }
    Ok(text)
}
