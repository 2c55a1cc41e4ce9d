//! Writes the Fortran bindings: `mpif.h`, the modules `mpi` and `mpi_f08`, and the procedures behind all three.
//!
//! The Fortran text only declares. Every procedure is a Rust function in `crates/fortran` that takes its arguments as
//! gfortran passes them and calls the C function of the same name.

mod argument;
mod constants;
mod procedure;
mod sizeof;

use std::collections::{BTreeMap, BTreeSet};

use procedure::Procedure;

use crate::{Abi, Api, Constant, HANDLES, Result};

#[derive(Clone, Copy, PartialEq)]
enum Binding {
    /// `mpif.h` and `use mpi`, whose handles are integers.
    Classic,
    F08,
}

/// The Rust source of all procedures and of C's sentinels, for `crates/fortran` to include.
pub fn procedures(api: &Api, abi: &Abi) -> Result<String> {
    let all = [Procedure::all(api, Binding::Classic)?, Procedure::all(api, Binding::F08)?];
    let imports: BTreeSet<_> = all.iter().flatten().map(Procedure::import).collect();
    let definitions: String = all.iter().flatten().map(Procedure::definition).collect();
    let sentinels =
        abi.sentinels.iter().map(|Constant { name, value }| format!("pub const {name}: isize = {value};\n"));
    let (sentinels, imports) = (String::from_iter(sentinels), String::from_iter(imports));
    Ok(format!("{sentinels}unsafe extern \"C\" {{\n{imports}}}\n{definitions}{}", sizeof::definitions()))
}

/// The source of `mpif.h`, which is valid in fixed and in free form.
pub fn include_file(api: &Api, abi: &Abi) -> Result<String> {
    let results: String = Procedure::all(api, Binding::Classic)?.iter().map(Procedure::external).collect();
    let parts = [
        "! Volley's mpif.h, generated from the C interface.\n",
        &constants::integers(abi)?,
        include_str!("sentinels.inc"),
        &constants::own(abi, Binding::Classic)?,
        &results,
        &sizeof::interface(),
    ];
    Ok(parts.concat())
}

/// The same with an interface for each procedure that takes a buffer, so that gfortran needs no flag to accept buffers
/// of several types. It is not the only `mpif.h` because a program cannot declare or define those names beside it.
pub fn include_file_with_interfaces(api: &Api, abi: &Abi) -> Result<String> {
    let bodies: String = Procedure::all(api, Binding::Classic)?.iter().map(Procedure::unchecked_interface).collect();
    let plain = include_file(api, abi)?;
    Ok(format!("{plain}      INTERFACE\n{bodies}      END INTERFACE\n"))
}

/// The source of the modules.
pub fn modules(api: &Api, abi: &Abi) -> Result<String> {
    let parts = [
        ("INTEGERS", constants::integers(abi)?),
        ("SENTINELS", include_str!("sentinels.inc").into()),
        ("HANDLE TYPES", HANDLES.map(handle_type).concat() + STATUS_TYPE),
        ("COMPARISONS", HANDLES.map(comparisons).concat()),
        ("CLASSIC CONSTANTS", constants::own(abi, Binding::Classic)?),
        ("CLASSIC INTERFACES", interfaces(api, Binding::Classic)?),
        ("F08 CONSTANTS", constants::own(abi, Binding::F08)?),
        ("F08 INTERFACES", interfaces(api, Binding::F08)?),
    ];
    let fill = |text: String, (mark, part): &(&str, String)| text.replace(&format!("! @{mark}@\n"), part);
    Ok(parts.iter().fold(include_str!("modules.f90").into(), fill))
}

const STATUS_TYPE: &str = "type, bind(C) :: MPI_Status\n\
    integer(kind=4) :: count_lo, count_hi_and_cancelled, MPI_SOURCE, MPI_TAG, MPI_ERROR\nend type\n";

const OPERATORS: [(&str, &str); 2] = [("==", "same"), ("/=", "other")];

fn handle_type(kind: &str) -> String {
    let operators = OPERATORS.map(|(operator, name)| {
        let name = format!("{name}_{kind}");
        format!("interface operator({operator})\nmodule procedure {name}\nend interface\nprivate :: {name}\n")
    });
    format!("type, bind(C) :: MPI_{kind}\ninteger(kind=4) :: MPI_VAL\nend type\n{}", operators.concat())
}

fn comparisons(kind: &str) -> String {
    let functions = OPERATORS.map(|(operator, name)| {
        format!(
            "elemental logical function {name}_{kind}(a, b)\ntype(MPI_{kind}), intent(in) :: a, b\n\
             {name}_{kind} = a%MPI_VAL {operator} b%MPI_VAL\nend function\n"
        )
    });
    functions.concat()
}

/// An interface block for each name that programs call, and for its `PMPI_` name.
fn interfaces(api: &Api, binding: Binding) -> Result<String> {
    let procedures = Procedure::all(api, binding)?;
    let mut generics: BTreeMap<&str, Vec<&Procedure>> = BTreeMap::new();
    for procedure in procedures.iter().filter(|procedure| !procedure.removed) {
        generics.entry(&procedure.generic).or_default().push(procedure);
    }
    let mut text = String::new();
    for prefix in ["", "P"] {
        for (generic, specifics) in &generics {
            // Only a specific interface accepts an array of any rank, as older programs expect.
            let overloaded = binding == Binding::F08 || specifics.len() > 1;
            let name = if overloaded { format!(" {prefix}{generic}") } else { String::new() };
            let bodies: String = specifics.iter().map(|procedure| procedure.interface(prefix)).collect();
            text += &format!("interface{name}\n{bodies}end interface\n");
        }
    }
    Ok(text)
}
