#!/usr/bin/env python3
"""The C tests pass on the other two ABIs, compiled against the headers of the libraries that define those ABIs.

What such a header lacks of MPI-5.0 is added to it from Volley's own, so that no test is left out for that.
Arguments go to `c-tests/run`, after `standard` or `open-mpi` to pick one ABI.
"""

import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

from headers import PEERS, ROOT, compile_with

ABIS = {
    "standard": ("libmpi_abi.so.1", PEERS / "mpich/include/mpi_abi.h", "standard"),
    "open-mpi": ("libmpi.so.40", PEERS / "openmpi/include/mpi.h", "open_mpi"),
}


def completed(header: Path, module: str) -> str:
    """A header that includes the given one, and adds the functions, types and constants that it lacks."""
    known = set(re.findall(r"\bP?MPIX?_\w+", compile_with(header, "", "-E", "-P", "-dD").stdout))
    lines = [f'#include "{header}"']
    for line in (ROOT / "include/mpi_abi/mpi.h").read_text().splitlines():
        declared = re.match(r"(?:typedef [\w ]+? \*?|\w+ )(P?MPIX?_\w+)[(;]", line)
        if declared and declared[1] not in known:
            lines.append(line)
    source = "".join((ROOT / "src/abi" / module / name).read_text() for name in ("constants.rs", "mod.rs"))
    for name, value in re.findall(r"pub const (MPIX?_\w+): \w+ = (.*);", source):
        if name not in known:
            lines.append(f"#define {name} {'(void *)' * (name == 'MPI_BUFFER_AUTOMATIC')}{value}")
    return "\n".join(["#pragma once", *lines, ""])


def main() -> int:
    chosen = [name for name in sys.argv[1:] if name in ABIS]
    failures = 0
    for name in chosen or ABIS:
        soname, header, module = ABIS[name]
        library = ROOT / "build/lib" / soname
        if not (library.exists() and header.exists()):
            print(f"skip {name}: it needs {library} and {header}")
            continue
        folder = ROOT / "build/tests" / name
        folder.mkdir(parents=True, exist_ok=True)
        (folder / "mpi.h").write_text(completed(header, module))
        (folder / "mpi-ext.h").write_text("/* The extensions are in mpi.h. */\n")
        flags = ["-isystem", str(folder), "-w"]
        compiler = [os.environ.get("CC", "cc"), *flags, str(library), f"-Wl,-rpath,{library.parent}"]
        others = [argument for argument in sys.argv[1:] if argument not in ABIS]
        command = [str(ROOT / "c-tests/run"), "--other-abi", "--once", "--cc", shlex.join(compiler)]
        # These take long, and use nothing of an ABI that others do not.
        command += others or ["--but", "progress/idle", "--but", "progress/messages", "--but", "p2p/over_2_gib"]
        failures += subprocess.run(command, check=False).returncode
    return failures


if __name__ == "__main__":
    sys.exit(main())
