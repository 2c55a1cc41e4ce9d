//! What `startup.c` calls as a program or a plugin is loaded and unloaded, and the record of their common blocks.
//!
//! The record is a list for each block. Nodes are reused but never freed, so a reader takes no lock.

use std::iter;
use std::ptr::null_mut;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicPtr, Ordering::Relaxed};

use crate::blocks::Block;
use crate::linkage::Sentinel;
use crate::{Pointer, text};

type List = OnceLock<Box<Node>>;

#[derive(Default)]
struct Node {
    /// Null in a free node. The loader orders a change before any call from the object concerned.
    address: AtomicPtr<std::ffi::c_void>,
    next: List,
}

/// The copies of each block besides the one that this library is bound to. Most programs have none.
static COPIES: [List; Block::ALL.len()] = [const { OnceLock::new() }; _];

fn copies(block: Block) -> impl Iterator<Item = &'static Node> {
    iter::successors(COPIES[block as usize].get(), |node| node.next.get()).map(Box::as_ref)
}

/// Whether `argument` is that variable, in any copy of its block.
#[inline]
pub fn is(sentinel: Sentinel, argument: Pointer) -> bool {
    let (block, offset) = sentinel.place();
    let start = argument.wrapping_byte_sub(offset);
    start == block.address() || copies(block).any(|node| node.address.load(Relaxed) == start && !start.is_null())
}

/// The addresses of one object's blocks, under each spelling of their names. Those that nobody defines are null.
type Table = [[Pointer; Block::ALL.len()]; 2];

fn own_copies(table: &Table) -> impl Iterator<Item = (Block, Pointer)> {
    let all = table.iter().flat_map(|addresses| iter::zip(Block::ALL, *addresses));
    all.filter(|&(block, address)| !address.is_null() && address != block.address())
}

#[unsafe(no_mangle)]
extern "C" fn mpifort_add_blocks(table: &Table) {
    for (block, address) in own_copies(table) {
        let mut node = COPIES[block as usize].get_or_init(Box::default);
        while node.address.compare_exchange(null_mut(), address, Relaxed, Relaxed).is_err() {
            node = node.next.get_or_init(Box::default);
        }
    }
}

/// A buffer may later lie where a block was.
#[unsafe(no_mangle)]
extern "C" fn mpifort_remove_blocks(table: &Table) {
    for (block, address) in own_copies(table) {
        copies(block).any(|node| node.address.compare_exchange(address, null_mut(), Relaxed, Relaxed).is_ok());
    }
}

/// Ends the process if the loader has bound the object's MPI calls to another library.
#[unsafe(no_mangle)]
unsafe extern "C" fn mpifort_check_library(get_version: unsafe extern "C" fn(*mut u8, &mut i32) -> i32) {
    let (mut text, mut length) = (vec![0; text::LONGEST], 0);
    // SAFETY: this is `MPI_Get_library_version`, which may be called at any time, and no library's text is longer.
    unsafe { get_version(text.as_mut_ptr(), &mut length) };
    if !text.starts_with(b"Volley") {
        let text = String::from_utf8_lossy(&text);
        let name = text.split(['\0', '\n', ',']).next().unwrap_or_default();
        eprintln!(
            "volley: this program was linked with Volley's Fortran library, but its MPI calls would go to {name}. \
             Take that library off the link line, or start the program with `volley run`."
        );
        std::process::exit(1);
    }
}
