//! The first instructions of an exported function, which find its caller's address when somebody wants it.
//!
//! Rust cannot ask for a return address, and unwinding the stack takes microseconds. So the exported symbol is a stub
//! in assembly that tests one flag and jumps on, leaving the arguments and the stack as the caller made them. While the
//! flag is set it goes by way of [`trampoline`], which gives the return address to the parent module's `note_caller`.
//!
//! The Fortran library compiles this file too, and so has a flag of its own.

use std::arch::naked_asm;
use std::sync::atomic::AtomicBool;

/// Whether calls go through the trampoline. They do until MPI has started and it is known that nobody observes them.
pub static DIVERTED: AtomicBool = AtomicBool::new(true);

/// The body of a naked function that jumps to `$direct`, or to `$diverted` while [`DIVERTED`] is set.
///
/// Both must have the naked function's signature, with only integers and pointers as arguments. `entry` must name this
/// module where the macro is used.
macro_rules! stub {
    ($direct:path, $diverted:path) => {
        cfg_select! {
            target_arch = "x86_64" => {
                std::arch::naked_asm!(
                    ".hidden {flag}, {direct}, {diverted}, {trampoline}",
                    "cmp byte ptr [rip + {flag}], 0",
                    "je {direct}",
                    "lea r11, [rip + {diverted}]",
                    "jmp {trampoline}",
                    flag = sym entry::DIVERTED, trampoline = sym entry::trampoline,
                    direct = sym $direct, diverted = sym $diverted,
                )
            }
            target_arch = "aarch64" => {
                std::arch::naked_asm!(
                    ".hidden {flag}, {direct}, {diverted}, {trampoline}",
                    "adrp x9, {flag}",
                    "ldrb w9, [x9, :lo12:{flag}]",
                    "cbnz w9, 2f",
                    "b {direct}",
                    "2: adrp x9, {diverted}",
                    "add x9, x9, :lo12:{diverted}",
                    "b {trampoline}",
                    flag = sym entry::DIVERTED, trampoline = sym entry::trampoline,
                    direct = sym $direct, diverted = sym $diverted,
                )
            }
        }
    };
}
pub(crate) use stub;

/// Calls `note_caller` with the return address, and then jumps to the function in `r11` or `x9`.
///
/// # Safety
/// Only [`stub`] may jump here. The integer arguments in registers are saved around the call, and the stack is restored,
/// so the function finds everything as if the program had called it.
#[unsafe(naked)]
pub unsafe extern "C" fn trampoline() {
    cfg_select! {
        target_arch = "x86_64" => {
            // Seven words and the return address leave the stack aligned to 16 bytes.
            naked_asm!(
                ".cfi_startproc",
                ".irp register, rdi, rsi, rdx, rcx, r8, r9, r11", "push \\register", ".cfi_adjust_cfa_offset 8", ".endr",
                "mov rdi, [rsp + 56]",
                "call {note_caller}",
                ".irp register, r11, r9, r8, rcx, rdx, rsi, rdi", "pop \\register", ".cfi_adjust_cfa_offset -8", ".endr",
                "jmp r11",
                ".cfi_endproc",
                note_caller = sym super::note_caller,
            )
        }
        target_arch = "aarch64" => {
            naked_asm!(
                ".cfi_startproc",
                "stp x9, x30, [sp, #-80]!", ".cfi_def_cfa_offset 80", ".cfi_offset x30, -72",
                "stp x0, x1, [sp, #16]", "stp x2, x3, [sp, #32]", "stp x4, x5, [sp, #48]", "stp x6, x7, [sp, #64]",
                "mov x0, x30",
                "bl {note_caller}",
                "ldp x0, x1, [sp, #16]", "ldp x2, x3, [sp, #32]", "ldp x4, x5, [sp, #48]", "ldp x6, x7, [sp, #64]",
                "ldp x16, x30, [sp], #80", ".cfi_def_cfa_offset 0", ".cfi_restore x30",
                "br x16",
                ".cfi_endproc",
                note_caller = sym super::note_caller,
            )
        }
    }
}
