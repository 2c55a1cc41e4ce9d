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
    /// A literal that C and Rust both read. For a handle of Open MPI's it is the name of an object.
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

    pub fn is_open_mpi(&self) -> bool {
        self.folder.ends_with("open_mpi")
    }

    /// Each predefined handle with its kind, and Fortran's number for it.
    pub fn fortran_handles(&self) -> Result<Vec<(&str, &str, i32)>> {
        let mut numbered = Vec::new();
        for (kind, handles) in &self.handles {
            for (position, handle) in (0..).zip(handles) {
                // As `numbered` has it in `src/abi/open_mpi/mod.rs`.
                let number = match self.is_open_mpi() {
                    true if kind == "Comm" => (position + 2) % 3,
                    true => position,
                    false => handle.number()?,
                };
                numbered.push((kind.as_str(), handle.name.as_str(), number));
            }
        }
        Ok(numbered)
    }
}

fn constants(path: &Path) -> Result<Vec<Constant>> {
    let mut constants: Vec<Constant> = Vec::new();
    for item in parse(path)?.items {
        let syn::Item::Const(item) = item else { continue };
        let (name, value) = (item.ident.to_string(), spell(&item.expr));
        let synonym = constants.iter().find(|earlier| earlier.name == value);
        if name.starts_with("MPI_") || name.starts_with("MPIX_") {
            constants.push(Constant { name, value: synonym.map_or(value, |earlier| earlier.value.clone()) });
        }
    }
    Ok(constants)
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
