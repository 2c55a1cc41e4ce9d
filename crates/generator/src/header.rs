//! Writes what cbindgen needs to make a C header: the declarations of the functions, and the text before them.

use std::fs;

use crate::{Abi, Api, Callback, Constant, Function, Result, Returns};

/// Rust source that declares every function under both of its names.
pub fn declarations(api: &Api) -> String {
    let documented = api.functions.iter().map(|function| {
        let summary = function.summary.replace('`', "");
        format!("/// {summary}\n{}", declaration(function, ""))
    });
    documented.chain(api.functions.iter().map(|function| declaration(function, "P"))).collect()
}

fn declaration(function: &Function, prefix: &str) -> String {
    let parameters = function.parameters.iter();
    let parameters: String = parameters.map(|p| format!("{}: {}, ", p.name, p.shape.c_type(function.large))).collect();
    let rest = if function.name == "MPI_Pcontrol" { "_: ..." } else { "" };
    let returns = if let Returns::Value(returns) = &function.returns { returns } else { "c_int" };
    format!("#[no_mangle] pub unsafe extern \"C\" fn {prefix}{}({parameters}{rest}) -> {returns} {{}}\n", function.name)
}

/// The types and constants. cbindgen can write neither casts in constants nor typedefs of function types.
pub fn preamble(abi: &Abi) -> Result<String> {
    let sentinel = |constant: &Constant| {
        pointer(if constant.name == "MPI_STATUS_IGNORE" { "MPI_Status *" } else { "void *" }, constant)
    };
    let types = fs::read_to_string(abi.folder.join("types.h"))?;
    let mut parts = vec![
        types.clone(),
        fs::read_to_string(abi.folder.with_file_name("common.h"))?,
        abi.sentinels.iter().map(sentinel).collect(),
        abi.callbacks.iter().map(typedef).collect(),
        abi.integers.iter().map(integer).collect::<Result<_>>()?,
    ];
    for (kind, handles) in &abi.handles {
        parts.push(match types.contains(&format!("typedef int MPI_{kind};")) {
            true => handles.iter().map(integer).collect::<Result<_>>()?,
            false if abi.is_open_mpi() => {
                let typedef = types.lines().find_map(|line| line.strip_suffix(&format!(" *MPI_{kind};")));
                let of_type = typedef.ok_or(format!("types.h lacks MPI_{kind}"))?.trim_start_matches("typedef ");
                handles.iter().map(|handle| object(of_type, handle)).collect()
            }
            false => handles.iter().map(|handle| pointer(&format!("MPI_{kind}"), handle)).collect(),
        });
    }
    Ok(format!("\n#ifdef __cplusplus\nextern \"C\" {{\n#endif\n\n{}\n#ifdef __cplusplus\n}}\n#endif", parts.join("\n")))
}

/// An `int` needs no cast, unless it is written in hexadecimal and has its top bit set.
fn integer(constant: &Constant) -> Result<String> {
    let Constant { name, value } = constant;
    Ok(match constant.number()? {
        negative @ ..0 => format!("#define {name} ({negative})\n"),
        _ => format!("#define {name} {value}\n"),
    })
}

/// The macros are those of `common.h`.
fn pointer(of_type: &str, constant: &Constant) -> String {
    let Constant { name, value } = constant;
    match constant.number() {
        Ok(0) => format!("#define {name} VOLLEY_NULL({of_type})\n"),
        _ => format!("#define {name} VOLLEY_POINTER({of_type}, {value})\n"),
    }
}

/// The address of an object of the library's.
fn object(of_type: &str, Constant { name, value }: &Constant) -> String {
    format!("extern {of_type} {value};\n#define {name} (&{value})\n")
}

fn typedef(callback: &Callback) -> String {
    let in_c = |rust: &String| match rust.strip_prefix("*mut ") {
        Some(target) => format!("{} *", target.trim_start_matches("c_")),
        None => rust.trim_start_matches("c_").into(),
    };
    let parameters = callback.parameters.iter().map(in_c).chain(callback.variadic.then(|| "...".into()));
    let returns = if callback.returns_code { "int" } else { "void" };
    format!("typedef {returns} {}({});\n", callback.name, parameters.collect::<Vec<_>>().join(", "))
}
