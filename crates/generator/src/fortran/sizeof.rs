//! `MPI_SIZEOF` for `mpif.h`, which must be Fortran 90: a generic name, with a procedure for each type and rank.

use std::ops::RangeInclusive;

const RANKS: RangeInclusive<usize> = 0..=7;

/// Each type's name in Fortran and in its procedures' names, and its size as Rust computes it.
const TYPES: &[(&str, &str, &str)] = &[
    ("INTEGER(1)", "I1", "1"),
    ("INTEGER(2)", "I2", "2"),
    ("INTEGER(4)", "I4", "4"),
    ("INTEGER(8)", "I8", "8"),
    ("REAL(4)", "R4", "4"),
    ("REAL(8)", "R8", "8"),
    #[cfg(target_arch = "x86_64")]
    ("REAL(10)", "R10", "16"),
    ("REAL(16)", "R16", "16"),
    ("COMPLEX(4)", "C4", "8"),
    ("COMPLEX(8)", "C8", "16"),
    #[cfg(target_arch = "x86_64")]
    ("COMPLEX(10)", "C10", "32"),
    ("COMPLEX(16)", "C16", "32"),
    ("LOGICAL(4)", "L4", "4"),
    ("CHARACTER(LEN=*)", "A", "chars as i32"),
];

/// Stops a compilation with eight-byte integers, with an error that shows these names. gfortran reports only the last
/// ambiguity of a generic name.
const INTEGER_CHECK: &str = "\
! These two are ambiguous if a flag has widened INTEGER.
      SUBROUTINE MPI_NEEDS_INTEGER_OF_4_BYTES(X)
      INTEGER X
      END SUBROUTINE
      SUBROUTINE MPI_FOUND_INTEGER_OF_8_BYTES(X)
      INTEGER(8) X
      END SUBROUTINE
";

pub fn interface() -> String {
    let mut text = String::from("      INTERFACE MPI_SIZEOF\n");
    for (of_type, name, _) in TYPES {
        // -freal-4-real-8 and its kin make two of the types one. Another kind for SIZE then keeps the procedures apart.
        let size =
            if matches!(*name, "R4" | "C4") { "INTEGER(16/KIND(X)) SIZE\n      INTEGER" } else { "INTEGER SIZE," };
        for rank in RANKS {
            let bounds = if rank == 0 { String::new() } else { format!("({}*)", "1,".repeat(rank - 1)) };
            text += &format!("      SUBROUTINE MPI_SIZEOF_{name}_{rank}(X, SIZE, IERROR)\n");
            text += &format!("      {of_type} X{bounds}\n      {size} IERROR\n      END SUBROUTINE\n");
        }
    }
    text + INTEGER_CHECK + "      END INTERFACE\n"
}

pub fn definitions() -> String {
    let definition = |&(_, name, size): &(&str, &str, &str), rank| {
        let chars = if size.contains("chars") { "chars: usize" } else { "" };
        format!(
            "#[unsafe(no_mangle)]\nunsafe extern \"C\" fn pmpi_sizeof_{}_{rank}_\
             (_: Pointer, size: Pointer, ierror: Pointer, {chars}) {{ write::<i32>(size, {size}); \
             finish(ierror, MPI_SUCCESS) }}\n",
            name.to_lowercase()
        )
    };
    TYPES.iter().flat_map(|of_type| RANKS.map(move |rank| definition(of_type, rank))).collect()
}
