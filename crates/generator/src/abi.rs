//! Reads one module of `src/abi`: its constants, its predefined handles and the types of callbacks.

use std::path::{Path, PathBuf};

use crate::{Result, parse, spell};

pub struct Abi {
    /// The module's folder.
    pub folder: PathBuf,
    pub integers: Vec<Constant>,
    /// Pointers with special meanings, such as `MPI_IN_PLACE`.
    pub sentinels: Vec<Constant>,
    /// The predefined handles of each kind, the null handle first.
    pub handles: Vec<(String, Vec<Constant>)>,
    pub callbacks: Vec<Callback>,
}

pub struct Constant {
    pub name: String,
    /// A literal that C and Rust both read.
    pub value: String,
}

impl Constant {
    /// Its value as a C `int`.
    pub fn number(&self) -> Result<i32> {
        Ok(match self.value.strip_prefix("0x") {
            Some(digits) => u32::from_str_radix(digits, 16)? as i32,
            None => self.value.parse()?,
        })
    }
}

/// The type of a callback, with C types as Rust spells them.
#[derive(Clone)]
pub struct Callback {
    pub name: String,
    pub parameters: Vec<String>,
    pub variadic: bool,
    pub returns_code: bool,
}

impl Abi {
    /// `abi` is the folder of all ABIs.
    pub fn read(abi: &Path, module: &str) -> Result<Self> {
        let folder = abi.join(module);
        Ok(Abi {
            integers: constants(&folder.join("constants.rs"))?,
            sentinels: constants(&folder.join("mod.rs"))?,
            handles: handles(&folder.join("handles.rs"))?,
            callbacks: callbacks(&abi.join("callbacks.rs"))?,
            folder,
        })
    }
}

fn constants(path: &Path) -> Result<Vec<Constant>> {
    let constants = parse(path)?.items.into_iter().filter_map(|item| match item {
        syn::Item::Const(item) => Some(Constant { name: item.ident.to_string(), value: spell(&item.expr) }),
        _ => None,
    });
    Ok(constants.filter(|constant| constant.name.starts_with("MPI_")).collect())
}

fn handles(path: &Path) -> Result<Vec<(String, Vec<Constant>)>> {
    let [syn::Item::Macro(item)] = &parse(path)?.items[..] else { return Err("expected only `handles!`".into()) };
    let text = spell(&item.mac.tokens);
    let constant = |(name, value): (&str, &str)| Constant { name: name.into(), value: value.into() };
    let list = |entries: &str| entries.split(',').filter_map(|entry| entry.split_once('=')).map(constant).collect();
    Ok(text
        .split('}')
        .filter_map(|kind| kind.split_once('{'))
        .map(|(kind, entries)| (kind.into(), list(entries)))
        .collect())
}

fn callbacks(path: &Path) -> Result<Vec<Callback>> {
    let mut callbacks: Vec<Callback> = Vec::new();
    for item in parse(path)?.items {
        let syn::Item::Type(item) = item else { continue };
        let name = item.ident.to_string();
        callbacks.push(match &*item.ty {
            syn::Type::BareFn(function) => Callback {
                name,
                parameters: function.inputs.iter().map(|input| spell(&input.ty)).collect(),
                variadic: function.variadic.is_some(),
                returns_code: matches!(function.output, syn::ReturnType::Type(..)),
            },
            alias => {
                let original = callbacks.iter().find(|callback| callback.name == spell(alias));
                Callback { name, ..original.ok_or("an alias comes before its callback")?.clone() }
            }
        });
    }
    Ok(callbacks)
}
