//! Writes the Rust source that the library includes: the `PMPI_` wrappers, and the table of error classes.
//!
//! The `MPI_` names are aliases, which the linker adds.

use crate::{Abi, Api, Body, Element, Form, Function, Parameter, Returns, Shape};

const IMPORTS: &str = "use std::ffi::*;
use crate::abi::*;
use crate::base::error::Result;
use super::{Ending, FromC, FromHandle, Handle, Load, lifetime, null_pointer, report};
";

/// The source of `capi::ffi::exports`.
pub fn wrappers(api: &Api) -> String {
    let mut text = String::from(IMPORTS);
    text.extend(api.functions.iter().map(wrapper));
    for name in &api.missing {
        let body = match name.starts_with("MPI_T_") {
            true => "MPI_T_ERR_NOT_SUPPORTED".into(),
            false => format!(
                "report(crate::error!(UnsupportedOperation, \"Volley lacks this function\"), {name:?}, Kind::Comm, 0)"
            ),
        };
        text += &format!("#[unsafe(no_mangle)]\nextern \"C\" fn P{name}() -> c_int {{ {body} }}\n");
    }
    text
}

/// The source of `CODES`: the name and the value of each error class.
pub fn classes(abi: &Abi) -> String {
    let names = abi.integers.iter().map(|constant| &constant.name).filter(|name| name.contains("_ERR_"));
    let entries: String = names.map(|name| format!("({name:?}, {name}),")).collect();
    format!("const CODES: &[(&str, i32)] = &[{entries}];\n")
}

fn wrapper(function: &Function) -> String {
    let declare = |Parameter { name, shape }: &Parameter| match shape {
        Shape::Callback { name: callback, .. } => format!("{name}: Option<{callback}>, "),
        _ => format!("{name}: {}, ", shape.c_type(function.large)),
    };
    let parameters: String = function.parameters.iter().map(declare).collect();
    let names: Vec<_> = function.parameters.iter().map(|parameter| parameter.name.as_str()).collect();
    let (name, arguments) = (&function.name, names.join(", "));
    let body = match (&function.body, &function.returns) {
        (Body::ToInt(kind), _) => format!("to_int(Kind::{kind}, {arguments} as Word)"),
        (Body::FromInt(kind), _) => format!("from_int(Kind::{kind}, {arguments}) as _"),
        (Body::Call { path, .. }, Returns::Value(_)) => format!("crate::capi::{path}({arguments})"),
        (Body::Call { path, .. }, Returns::ToolCode) => format!(
            "let run = || -> Result<_> {{ {} Ok(crate::capi::{path}({arguments})) }};
             crate::sys::thread_sanitizer::hide(run).unwrap_or(Err(MPI_T_ERR_INVALID)).err().unwrap_or(MPI_SUCCESS)",
            conversions(function)
        ),
        (Body::Call { path, hot, form, .. }, Returns::Code) => {
            let check = if *hot || function.anytime() { "" } else { "lifetime::require_running()?;" };
            let (conversions, launched) = (conversions(function), launched(&names, *form));
            let (kind, handle) = culprit(function);
            let run = match hot {
                true => format!("run({arguments})"),
                false => format!("crate::base::call::on({name:?}, {handle}, || run({arguments}))"),
            };
            format!(
                "#[inline(always)]
                 fn run({parameters}) -> Result<()> {{ {check} {conversions} crate::capi::{path}({launched}) }}
                 let result = crate::sys::thread_sanitizer::hide(|| {run});
                 match result {{ Ok(()) => MPI_SUCCESS, Err(error) => report(error, {name:?}, Kind::{kind}, {handle}) }}"
            )
        }
    };
    let returns = if let Returns::Value(returns) = &function.returns { returns } else { "c_int" };
    let body = match &function.body {
        Body::Call { fast_paths, .. } if !function.large => fast_paths.iter().rfold(body, |rest, fast_path| {
            let (kind, handle) = culprit(function);
            format!(
                "#[inline(never)]
                 unsafe extern \"C\" fn otherwise({parameters}) -> {returns} {{ {rest} }}
                 unsafe {{
                     if crate::sys::thread_sanitizer::is_present() {{ return otherwise({arguments}); }}
                     match crate::capi::{fast_path}({arguments}).map(Ending::result) {{
                         Some(Ok(())) => MPI_SUCCESS,
                         Some(Err(error)) => report(error, {name:?}, Kind::{kind}, {handle}),
                         None => otherwise({arguments}),
                     }}
                 }}"
            )
        }),
        _ => body,
    };
    format!("#[unsafe(no_mangle)]\npub unsafe extern \"C\" fn P{name}({parameters}) -> {returns} {{\n{body}\n}}\n")
}

/// Statements that shadow each argument with its checked value. The culprit comes first.
fn conversions(function: &Function) -> String {
    let mut parameters: Vec<_> = function.parameters.iter().collect();
    parameters.sort_by_key(|&parameter| function.culprit().is_none_or(|(culprit, _)| culprit != parameter));
    let convert = |Parameter { name, shape }: &Parameter| {
        let label = name.trim_start_matches("r#");
        match shape {
            Shape::Raw(_) | Shape::Callback { nullable: true, .. } => String::new(),
            Shape::Callback { .. } => format!("let {name} = {name}.ok_or_else(|| null_pointer({label:?}))?;\n"),
            Shape::Value(Element::Handle(_)) => {
                let word = match count_of(function, name) {
                    Some(count) => {
                        format!(
                            "if no_{count} {{ Handle::new({name} as Word).for_no_elements().0 }} else {{ {name} as Word }}"
                        )
                    }
                    None => format!("{name} as Word"),
                };
                format!("let mut pin = None;\nlet {name} = FromHandle::from_handle({word}, {label:?}, &mut pin)?;\n")
            }
            Shape::Value(_) => format!("let {name} = Load::load({name} as Word, {label:?})?;\n"),
            _ => format!("let {name} = unsafe {{ FromC::from_c({name}, {label:?}) }}?;\n"),
        }
    };
    // A count may have become a Rust value, of a type that is yet to be inferred, when its datatype's turn comes.
    let counts = function.parameters.iter().filter_map(|parameter| count_of(function, &parameter.name));
    counts.map(|count| format!("let no_{count} = {count} == 0;\n")).chain(parameters.into_iter().map(convert)).collect()
}

/// The count that goes with `datatype`, in a call that moves or measures data. Collectives, in which some ranks ignore
/// both, see to their own.
fn count_of<'a>(function: &'a Function, datatype: &str) -> Option<&'a str> {
    let is_buffer = |parameter: &Parameter| matches!(parameter.shape, Shape::Address | Shape::ConstAddress);
    let has_data = function.parameters.iter().any(is_buffer) || function.name.starts_with("MPI_Pack");
    let is_collective = matches!(function.body, Body::Call { form: Some(_), .. });
    let [count, _] = function
        .parameters
        .array_windows()
        .find(|[_, next]| next.name == datatype && next.shape == Shape::Value(Element::Handle("Datatype")))?;
    let is_count = matches!(count.shape, Shape::Value(Element::Count | Element::LargeCount));
    (has_data && is_count && !is_collective).then_some(&count.name)
}

/// The entry point's arguments, with a collective's last ones gathered in its `Launch`.
fn launched(names: &[&str], form: Option<Form>) -> String {
    let (taken, launch) = match form {
        None => (0, ""),
        Some(Form::Blocking) => (0, "super::Launch::Blocking"),
        Some(Form::Nonblocking) => (1, "super::Launch::Nonblocking(request)"),
        Some(Form::Persistent) => (2, "super::Launch::Persistent(info, request)"),
    };
    [&names[..names.len() - taken], &[launch]].concat().join(", ")
}

/// The kind of the object that answers for an error, and an expression for its handle.
fn culprit(function: &Function) -> (&'static str, String) {
    match function.culprit() {
        Some((Parameter { name, shape: Shape::Value(Element::Handle(_)) }, kind)) => (kind, format!("{name} as Word")),
        Some((Parameter { name, .. }, kind)) => {
            (kind, format!("unsafe {{ {name}.as_ref() }}.map_or(0, |&handle| handle as Word)"))
        }
        None => (if function.name.starts_with("MPI_File_") { "File" } else { "Comm" }, "0".into()),
    }
}
