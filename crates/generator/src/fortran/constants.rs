//! Fortran's named constants, in statements that fit fixed form.

use super::Binding;
use crate::{Abi, Result};

const SYNONYMS: [(&str, &str); 2] = [("MPI_LONG_LONG", "MPI_LONG_LONG_INT"), ("MPI_C_FLOAT_COMPLEX", "MPI_C_COMPLEX")];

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
    for (kind, handles) in &abi.handles {
        for handle in handles.iter().filter(|handle| handle.name.starts_with("MPI_")) {
            let synonyms = SYNONYMS.iter().filter(|&&(_, name)| name == handle.name).map(|&(synonym, _)| synonym);
            let value = handle.number()?;
            text.extend(synonyms.chain([handle.name.as_str()]).map(|name| match binding {
                Binding::Classic => parameter("INTEGER", name, value),
                Binding::F08 => parameter(&format!("TYPE(MPI_{kind})"), name, format!("MPI_{kind}({value})")),
            }));
        }
    }
    let promised = if binding == Binding::F08 { ".TRUE." } else { ".FALSE." };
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
