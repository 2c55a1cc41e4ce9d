//! What one ELF file says about MPI, and about how it is loaded.

use std::collections::BTreeSet;
use std::ffi::CStr;
use std::fs::File;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use elf::ElfStream;
use elf::abi::{DF_STATIC_TLS, DT_FLAGS, DT_NEEDED, DT_SONAME, PT_INTERP, PT_TLS};
use elf::endian::AnyEndian;

use crate::{Failure, Result};

#[derive(Default)]
pub struct ElfFile {
    /// Of the dynamic symbols, those whose names have to do with MPI.
    pub imported: BTreeSet<String>,
    pub defined: BTreeSet<String>,
    pub soname: Option<String>,
    /// It needs no shared library.
    pub is_static: bool,
    /// An MPI library is linked into the file.
    pub contains_mpi: bool,
    /// The bytes of thread-local storage that must lie in each thread's static block.
    pub static_tls: u64,
}

impl ElfFile {
    /// `None` for a file that is no ELF file, such as a script.
    pub fn read(path: &Path) -> Result<Option<ElfFile>> {
        let file = File::open(path).map_err(|cause| format!("cannot read {}: {cause}", path.display()))?;
        let Ok(mut elf) = ElfStream::<AnyEndian, _>::open_stream(file) else { return Ok(None) };
        let damaged = |cause| Failure::from(format!("{} is damaged: {cause}", path.display()));
        let dynamic: Vec<_> = elf.dynamic().map_err(damaged)?.into_iter().flatten().collect();
        let mut read = ElfFile { is_static: !dynamic.iter().any(|it| it.d_tag == DT_NEEDED), ..ElfFile::default() };
        if dynamic.iter().any(|it| it.d_tag == DT_FLAGS && it.d_val() & DF_STATIC_TLS as u64 != 0) {
            let tls = elf.segments().iter().find(|segment| segment.p_type == PT_TLS);
            read.static_tls = tls.map_or(0, |segment| segment.p_memsz.saturating_add(segment.p_align));
        }
        if let Some((table, names)) = elf.dynamic_symbol_table().map_err(damaged)? {
            let soname = dynamic.iter().find(|it| it.d_tag == DT_SONAME);
            read.soname = soname.and_then(|it| Some(names.get(it.d_val() as usize).ok()?.into()));
            for symbol in table.iter() {
                let name = names.get(symbol.st_name as usize).map_err(damaged)?;
                if ["mpi", "pmpi", "ompi_"].iter().any(|start| name.to_ascii_lowercase().starts_with(start)) {
                    if symbol.is_undefined() { &mut read.imported } else { &mut read.defined }.insert(name.into());
                }
            }
        }
        if let Some((table, names)) = elf.symbol_table().map_err(damaged)? {
            let mut defined = table.iter().filter(|symbol| !symbol.is_undefined());
            read.contains_mpi = defined.any(|symbol| matches!(names.get(symbol.st_name as usize), Ok("PMPI_Init")));
        }
        Ok(Some(read))
    }
}

fn open(path: &Path) -> Option<ElfStream<AnyEndian, File>> {
    ElfStream::open_stream(File::open(path).ok()?).ok()
}

/// The loader that a program asks for. A script, a static program and most libraries have none.
pub fn interpreter(path: &Path) -> Option<PathBuf> {
    let segment = *open(path)?.segments().iter().find(|segment| segment.p_type == PT_INTERP)?;
    let mut name = vec![0; segment.p_filesz.min(4096) as usize];
    File::open(path).ok()?.read_exact_at(&mut name, segment.p_offset).ok()?;
    Some(CStr::from_bytes_until_nul(&name).ok()?.to_str().ok()?.into())
}

/// Whether a library is some installation's Volley, as the names of its settings show. `None` if it cannot be read.
pub fn is_volley(path: &Path) -> Option<bool> {
    has_text(path, b"VOLLEY_TRANSPORT")
}

/// Whether this is a static program with no sign of an MPI library in it, as `pixi` or `busybox` may be.
pub fn is_static_without_mpi(path: &Path) -> bool {
    let is_static = matches!(ElfFile::read(path), Ok(Some(ElfFile { is_static: true, contains_mpi: false, .. })));
    // Even a stripped library has the name of this communicator.
    is_static && has_text(path, b"MPI_COMM_WORLD") == Some(false)
}

fn has_text(path: &Path, text: &[u8]) -> Option<bool> {
    let mut elf = open(path)?;
    let constants = *elf.section_header_by_name(".rodata").ok()??;
    Some(elf.section_data(&constants).ok()?.0.windows(text.len()).any(|bytes| bytes == text))
}
