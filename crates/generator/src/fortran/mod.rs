//! Writes the Fortran bindings: `mpif.h`, the modules `mpi` and `mpi_f08`, and the procedures behind all three.
//!
//! The Fortran text only declares. Every procedure is a Rust function in `crates/fortran` that takes its arguments as
//! gfortran passes them and calls the C function of the same name. The same text serves MPICH's ABI and Open MPI's,
//! but for the frames in the folders of those names, and the further names in [`open_mpi`].

mod argument;
mod constants;
mod open_mpi;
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

impl Binding {
    /// Whether a buffer comes as the descriptor of an array. Open MPI's `mpi_f08` passes its address.
    fn has_descriptors(self, abi: &Abi) -> bool {
        self == Binding::F08 && !abi.is_open_mpi()
    }
}

/// The Rust source of all procedures and of C's sentinels, for `crates/fortran` to include.
pub fn procedures(api: &Api, abi: &Abi) -> Result<String> {
    let all = Procedure::of_all_bindings(api, abi)?;
    let imports = all.iter().map(Procedure::import);
    let converted = HANDLES.into_iter().filter(|kind| argument::is_converted(abi, kind));
    let imports: BTreeSet<_> = imports.chain(converted.map(conversion_imports)).collect();
    let defined = originals(&all).filter(|(procedure, original)| procedure.symbol() == *original);
    let mut definitions: String = defined.map(|(procedure, _)| procedure.definition()).collect();
    if abi.is_open_mpi() {
        definitions += &open_mpi::definitions(abi)?;
    }
    let sentinels =
        abi.sentinels.iter().map(|Constant { name, value }| format!("pub const {name}: isize = {value};\n"));
    let (sentinels, imports) = (String::from_iter(sentinels), String::from_iter(imports));
    Ok(format!("{sentinels}unsafe extern \"C\" {{\n{imports}}}\n{definitions}{}", sizeof::definitions()))
}

/// The names that only the linker defines: on each line a name, and the symbol that it stands for.
pub fn aliases(api: &Api, abi: &Abi) -> Result<String> {
    let all = Procedure::of_all_bindings(api, abi)?;
    let mut aliases: Vec<_> = originals(&all).map(|(procedure, original)| (procedure.symbol(), original)).collect();
    if abi.is_open_mpi() {
        aliases.extend(open_mpi::aliases(&aliases));
    }
    Ok(aliases
        .iter()
        .filter(|(name, symbol)| name != symbol)
        .map(|(name, symbol)| format!("{name} {symbol}\n"))
        .collect())
}

/// Each procedure with the symbol of the first one that has the same code, as many of `mpi_f08` have.
fn originals<'a>(all: &'a [Procedure<'a>]) -> impl Iterator<Item = (&'a Procedure<'a>, String)> {
    let mut symbols = BTreeMap::new();
    all.iter().map(move |procedure| (procedure, symbols.entry(procedure.code()).or_insert(procedure.symbol()).clone()))
}

/// The Rust declarations of the C functions that convert a kind of handle.
fn conversion_imports(kind: &str) -> String {
    let [to_c, to_fortran] = argument::conversions(kind);
    format!("pub safe fn {to_c}(_: i32) -> isize;\npub safe fn {to_fortran}(_: isize) -> i32;\n")
}

fn sentinels(abi: &Abi) -> &'static str {
    if abi.is_open_mpi() { include_str!("open_mpi/sentinels.inc") } else { include_str!("mpich/sentinels.inc") }
}

/// The source of `mpif.h`, which is valid in fixed and in free form.
pub fn include_file(api: &Api, abi: &Abi) -> Result<String> {
    let results: String = Procedure::all(api, abi, Binding::Classic)?.iter().map(Procedure::external).collect();
    let parts = [
        "! Volley's mpif.h, generated from the C interface.\n",
        &constants::integers(abi)?,
        sentinels(abi),
        &constants::own(abi, Binding::Classic)?,
        &results,
        &sizeof::interface(),
    ];
    Ok(parts.concat())
}

/// The same with an interface for each procedure that takes a buffer, so that gfortran needs no flag to accept buffers
/// of several types. It is not the only `mpif.h` because a program cannot declare or define those names beside it.
pub fn include_file_with_interfaces(api: &Api, abi: &Abi) -> Result<String> {
    let bodies: String =
        Procedure::all(api, abi, Binding::Classic)?.iter().map(Procedure::unchecked_interface).collect();
    let plain = include_file(api, abi)?;
    Ok(format!("{plain}      INTERFACE\n{bodies}      END INTERFACE\n"))
}

/// The source of the modules.
pub fn modules(api: &Api, abi: &Abi) -> Result<String> {
    let parts = [
        ("INTEGERS", constants::integers(abi)?),
        ("SENTINELS", sentinels(abi).into()),
        ("STATUS TYPE", status_type(abi)),
        ("HANDLE TYPES", HANDLES.map(|kind| handle_type(abi, kind)).concat() + &status_type(abi)),
        ("COMPARISONS", HANDLES.map(|kind| comparisons(abi, kind)).concat()),
        ("ANY RANK", include_str!("any_rank.inc").into()),
        ("CALLBACKS", include_str!("callbacks.inc").into()),
        ("CLASSIC CONSTANTS", constants::own(abi, Binding::Classic)?),
        ("CLASSIC INTERFACES", interfaces(api, abi, Binding::Classic)?),
        ("F08 CONSTANTS", constants::own(abi, Binding::F08)?),
        ("F08 INTERFACES", interfaces(api, abi, Binding::F08)?),
    ];
    let fill = |text: String, (mark, part): &(&str, String)| text.replace(&format!("! @{mark}@\n"), part);
    let frame =
        if abi.is_open_mpi() { include_str!("open_mpi/modules.f90") } else { include_str!("mpich/modules.f90") };
    Ok(parts.iter().fold(frame.into(), fill) + &extensions(api, abi, "mpi") + &extensions(api, abi, "mpi_f08"))
}

/// The module in which programs for Open MPI look for fault tolerance. `module` has those names too.
fn extensions(api: &Api, abi: &Abi, module: &str) -> String {
    let functions = api.functions.iter().filter(|function| function.topic == "recovery").map(|function| &function.name);
    let functions = functions.flat_map(|name| [name.clone(), format!("P{name}")]);
    let constants = abi.integers.iter().map(|constant| constant.name.clone()).filter(|name| name.starts_with("MPIX_"));
    let imports: String = functions.chain(constants).map(|name| format!("use {module}, only: {name}\n")).collect();
    format!("module {module}_ext\n{imports}include 'mpif-ext.h'\nend module\n")
}

fn status_type(abi: &Abi) -> String {
    let components = match abi.is_open_mpi() {
        true => "MPI_SOURCE, MPI_TAG, MPI_ERROR, internal(3)",
        false => "count_lo, count_hi_and_cancelled, MPI_SOURCE, MPI_TAG, MPI_ERROR",
    };
    format!("type, bind(C) :: MPI_Status\ninteger(kind=4) :: {components}\nend type\n")
}

/// The comparisons of a kind of handle, with the names of their functions. Programs import those.
fn operators(abi: &Abi, kind: &str) -> [(&'static str, String); 2] {
    match abi.is_open_mpi() {
        true => [("==", format!("ompi_{kind}_op_eq")), ("/=", format!("ompi_{kind}_op_ne"))],
        false => [("==", format!("same_{kind}")), ("/=", format!("other_{kind}"))],
    }
}

fn handle_type(abi: &Abi, kind: &str) -> String {
    let operators = operators(abi, kind).map(|(operator, name)| {
        format!("interface operator({operator})\nmodule procedure {name}\nend interface\nprivate :: {name}\n")
    });
    format!("type, bind(C) :: MPI_{kind}\ninteger(kind=4) :: MPI_VAL\nend type\n{}", operators.concat())
}

fn comparisons(abi: &Abi, kind: &str) -> String {
    let functions = operators(abi, kind).map(|(operator, name)| {
        format!(
            "elemental logical function {name}(a, b)\ntype(MPI_{kind}), intent(in) :: a, b\n\
             {name} = a%MPI_VAL {operator} b%MPI_VAL\nend function\n"
        )
    });
    functions.concat()
}

/// An interface block for each name that programs call, and for its `PMPI_` name.
fn interfaces(api: &Api, abi: &Abi, binding: Binding) -> Result<String> {
    let procedures = Procedure::all(api, abi, binding)?;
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
