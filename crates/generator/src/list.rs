//! Writes the manual's list of functions.

use std::collections::BTreeMap;

use crate::Api;

const INTRODUCTION: &str = "# Functions

`make header` generates this page from the code. Each function is exported as `MPI_` and as `PMPI_`.
A mark in the second column means that the function also has a large-count form, whose name ends in `_c`.
Every function of MPI-5.0 is here, and works. The sections are named after the modules of `src/capi`.
";

pub fn markdown(api: &Api) -> String {
    let mut topics: BTreeMap<&str, String> = BTreeMap::new();
    for function in api.functions.iter().filter(|function| !function.large) {
        let large_name = format!("{}_c", function.name);
        let large = if api.functions.iter().any(|other| other.name == large_name) { "✓" } else { "" };
        let summary = function.summary.replace('|', "\\|");
        *topics.entry(&function.topic).or_default() += &format!("| `{}` | {large} | {summary} |\n", function.name);
    }
    let mut text = String::from(INTRODUCTION);
    for (topic, rows) in topics {
        text += &format!("\n## {topic}\n\n| Function | `_c` | What it does |\n| --- | --- | --- |\n{rows}");
    }
    text
}
