#!/usr/bin/env python3
"""Volley's headers compile in every dialect, and agree with the headers of the libraries whose ABIs they have."""

import os
import re
import subprocess
import sys
import sysconfig
import tempfile
from pathlib import Path

DEBIAN = Path("/usr/include") / sysconfig.get_config_var("MULTIARCH")
ROOT = Path(__file__).resolve().parents[1]
PEERS = Path(os.environ.get("PEERS", Path(tempfile.gettempdir()) / "peers"))
DIALECTS = ["c89", "c99", "c11", "c17", "c++98", "c++11", "c++20"]
WARNINGS = "-Werror -Wpedantic -Wall -Wextra -Wconversion -Wsign-conversion -Wcast-qual -Wshadow -Wundef"
C_WARNINGS = "-Wstrict-prototypes -Wbad-function-cast -Wc++-compat"
CXX_WARNINGS = "-Wold-style-cast -Wuseless-cast -Wzero-as-null-pointer-constant -Wconditionally-supported"
# What each library says of itself, and what only its own tools use.
OWN = re.compile(r"MPI_(VERSION|SUBVERSION|INCLUDED|H_ABI|FILE_DEFINED|PROTO_H_INCLUDED|T_\w+_INVALID|\w+_FMT_\w+)$")
OPEN_MPIS_OWN = {"MPI_ATTR_PREDEFINED_KEY_MAX", "MPI_FT", "MPI_INFO_KEY_SESSION_PSET_SIZE"}
TYPES = "Aint Count Offset Comm Datatype Errhandler File Group Info Message Op Request Status Win T_enum"
LAYOUTS = [f"sizeof(MPI_{name})" for name in TYPES.split()]
LAYOUTS += [f"offsetof(MPI_Status, MPI_{field})" for field in ("SOURCE", "TAG", "ERROR")]


def compile_with(header: Path, source: str, *flags: str) -> subprocess.CompletedProcess[str]:
    command = ["cc", f"-I{header.parent}", "-include", str(header), "-x", "c", *flags, "-"]
    return subprocess.run(command, input=source, capture_output=True, text=True, check=False)


def names(header: Path) -> set[str]:
    """The constants: macros with no parameters, and enumerators."""
    macros = re.findall(r"#define (MPI_[A-Z0-9_]+) (?!.*REMOVED)", compile_with(header, "", "-E", "-dM").stdout)
    enums = " ".join(re.findall(r"\benum\b[^{;(]*\{([^}]*)\}", compile_with(header, "", "-E", "-P").stdout))
    enums = re.sub(r"\w+_T\b", "", enums)  # MPICH numbers its functions, for its own tool interface.
    return {name for name in macros + re.findall(r"\bMPI_[A-Z0-9_]+\b", enums) if not OWN.match(name)}


def values(header: Path, expressions: list[str]) -> list[str]:
    """Each value as the assembler sees it: a number, or the name of a symbol."""
    source = "".join(f"long value{n} = (long)({text});\n" for n, text in enumerate(expressions))
    done = compile_with(header, f"#include <stddef.h>\n{source}", "-S", "-o", "-", "-w", "-fno-zero-initialized-in-bss")
    assert done.returncode == 0, done.stderr
    return re.findall(r"^value\d+:\n\s*(.*)", done.stdout, re.MULTILINE)


def compare(ours: Path, theirs: Path) -> list[str]:
    our_names, their_names = names(ours), names(theirs)
    is_open_mpi = ours.parent.name == "ompi"
    if is_open_mpi:
        # Its callbacks that do nothing are functions. Volley exports those too, and its own header has null pointers.
        their_names = {name for name in their_names - OPEN_MPIS_OWN if not re.search("NULL_(COPY|DELETE)_FN", name)}
    assert len(our_names & their_names) > 250, f"the constants of {theirs} were not found"
    faults = [f"{name} is missing" for name in sorted(their_names - our_names)]
    shared = sorted(our_names & their_names) + LAYOUTS
    (absent,) = values(theirs, ["MPI_DATATYPE_NULL"])
    pairs = zip(shared, values(ours, shared), values(theirs, shared), strict=True)
    faults += [f"{name} is {mine}, not {other}" for name, mine, other in pairs if mine != other and other != absent]

    # A second declaration of a function or a type compiles only if it agrees with the first.
    declared = set(re.findall(r"\bMPI_\w+", compile_with(theirs, "", "-E", "-P").stdout))
    lines = re.findall(r"^((?:typedef )?\w+ (MPI_\w+)\(.*)", ours.read_text(), re.MULTILINE)
    declared -= {"MPI_Type_hindexed", "MPI_Type_struct"}  # They left the standard before it had const.
    declared -= {"MPI_Pready_list"} if is_open_mpi or theirs.is_relative_to(DEBIAN) else set()  # It lacks const.
    source = "".join(f"{line.replace(name, f'({name})', 1)}\n" for line, name in lines if name in declared)
    done = compile_with(theirs, source, "-fsyntax-only", "-w")
    print(f"compared with {theirs}: {len(shared)} values, {source.count(';')} declarations")
    return faults + [line for line in done.stderr.splitlines() if "error" in line]


def check_dialects(header: Path) -> None:
    """No constant draws a warning, and those that are integers suit a switch."""
    variables = {"MPI_UNWEIGHTED", "MPI_WEIGHTS_EMPTY", "MPI_T_PVAR_ALL_HANDLES"}
    constants = sorted(names(header) - variables)
    lines = [f'#include "{header.resolve()}"']
    lines += [f"__typeof__({name}) value{n} = {name};" for n, name in enumerate(constants) if name != "MPI_DUP_FN"]
    lines += ["MPI_Copy_function *copy = MPI_DUP_FN;", "int main(void) {"]
    lines += [f"if (!{name}) return 1;" for name in sorted(variables)]
    cases = ["MPI_ANY_SOURCE", "MPI_UNDEFINED", "MPI_SUCCESS"]
    if "typedef int MPI_Datatype" in header.read_text():
        cases += ["MPI_INT", "MPI_DOUBLE_INT", "MPI_COMM_WORLD"]
    labels = " ".join(f"case {name}:" for name in cases)
    lines += [f"switch (MPI_Barrier(MPI_COMM_WORLD)) {{ {labels} return 0; default: return 1; }}", "}"]
    for dialect in DIALECTS:
        language, own = ("c++", CXX_WARNINGS) if "++" in dialect else ("c", C_WARNINGS)
        command = ["cc", f"-std={dialect}", *WARNINGS.split(), *own.split(), "-fsyntax-only", "-x", language, "-"]
        subprocess.run(command, input="\n".join(lines) + "\n", text=True, check=True)


def main() -> int:
    mpich, standard, open_mpi = (ROOT / "include" / name for name in ("mpi.h", "mpi_abi/mpi.h", "ompi/mpi.h"))
    for header in (mpich, standard, open_mpi):
        check_dialects(header)
    faults = []
    for ours, theirs in [
        (mpich, DEBIAN / "mpich/mpi.h"),
        (mpich, PEERS / "mpich/include/mpi.h"),
        (standard, PEERS / "mpich/include/mpi_abi.h"),
        (open_mpi, DEBIAN / "openmpi/mpi.h"),
        (open_mpi, PEERS / "openmpi/include/mpi.h"),
    ]:
        if theirs.exists():
            faults += [f"FAIL {theirs}: {fault}" for fault in compare(ours, theirs)]
        else:
            print(f"skip {theirs}: not installed")
    print(*faults, sep="\n")
    return int(bool(faults))


if __name__ == "__main__":
    sys.exit(main())
