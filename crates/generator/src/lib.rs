//! Derives all that is written once per MPI function from the entry points in `src/capi`.
//!
//! [`Api`] and [`Abi`] are the model, read from Volley's source. The other modules each turn it into one kind of text.

mod abi;
mod api;
pub mod exports;
pub mod fortran;
pub mod header;
pub mod list;
mod parameter;

pub use abi::{Abi, Callback, Constant};
pub use api::{Api, Body, Form, Function, Returns};
pub use parameter::{Element, HANDLES, Parameter, Shape};

pub type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

fn parse(path: &std::path::Path) -> Result<syn::File> {
    let parsed = std::fs::read_to_string(path).map_err(|error| error.to_string());
    let parsed = parsed.and_then(|text| syn::parse_file(&text).map_err(|error| error.to_string()));
    Ok(parsed.map_err(|error| format!("{}: {error}", path.display()))?)
}

/// The source text of a piece of syntax, with no spaces but those after `mut` and `const`.
fn spell(syntax: &impl quote::ToTokens) -> String {
    let text = syntax.to_token_stream().to_string();
    let words = text.split(' ').filter(|word| !word.starts_with('\''));
    words.map(|word| if matches!(word, "mut" | "const") { format!("{word} ") } else { word.into() }).collect()
}
