#!/usr/bin/env python3
"""Calls every function of the header with bad handles and null pointers, one at a time and then all at once.

Each call must return an error, unless the standard has it ignore the argument. None may crash or hang.
"""

import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path

GOOD = {
    "MPI_Comm": "MPI_COMM_SELF",
    "MPI_Datatype": "MPI_INT",
    "MPI_Errhandler": "MPI_ERRORS_RETURN",
    "MPI_File": "file",
    "MPI_Group": "group",
    "MPI_Info": "info",
    "MPI_Op": "MPI_SUM",
    "MPI_Request": "MPI_REQUEST_NULL",
    "MPI_Session": "session",
    "MPI_Win": "win",
}
# These end the job, or return no error code.
LEFT_OUT = re.compile(r"MPI_(Abort|Init|Init_thread|Finalize|(?!Status)\w+_(c2f|f2c|toint|fromint))$")
# In these a null status is ignored, and the call would go ahead.
RETURNS_STATUS = re.compile(r"MPI_(Wait|Test(all|any|some)?$|Request_get_status|File_|\w*([Rr]ecv|[Pp]robe))")
# `function parameter`, where null is a legal value or the argument is not used in these calls.
HARMLESS = re.compile(
    r".* (extra_state|user_data|\w+_attr_fn|copy_fn|delete_fn|destructor_fn|\w+_conversion_fn)$"
    r"|MPI_(\w+_set_attr|Attr_put) attribute_val$"
    r"|MPI_(Get_address|Address) location$"
    r"|MPI_Free_mem base$|MPI_Info_create_env argv$|MPI_Info_get(_string)? value$"
    r"|MPI_(Exscan|Iexscan)\w* recvbuf$"
    r"|MPI_T_\w+_get_info |MPI_T_\w+ (indices|obj_handle)$"
)

PROGRAM = """
#include <unistd.h>
#include "check.h"

static MPI_File file;
static MPI_Group group;
static MPI_Info info;
static MPI_Session session;
static MPI_Win win;
static long memory[16][1024], exposed[64];
static int callback(void) { return 0; }

static int call(int number) {
  switch (number) {
%s
  }
  abort();
}

int main(int argc, char **argv) {
  int provided;
  MPI_Init(&argc, &argv);
  MPI_T_init_thread(MPI_THREAD_SINGLE, &provided);
  MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN);
  MPI_Session_init(MPI_INFO_NULL, MPI_ERRORS_RETURN, &session);
  MPI_Comm_group(MPI_COMM_SELF, &group);
  MPI_Info_create(&info);
  MPI_File_open(MPI_COMM_SELF, "file", MPI_MODE_CREATE | MPI_MODE_RDWR, info, &file);
  MPI_Win_create(exposed, sizeof exposed, 1, info, MPI_COMM_SELF, &win);
  MPI_Win_set_errhandler(win, MPI_ERRORS_RETURN);
  MPI_Win_lock_all(0, win);
  setbuf(stdout, NULL);
  for (int number = atoi(argv[1]); number < atoi(argv[2]); number++) {
    memset(memory, 0, sizeof memory);
    alarm(5);
    printf("%%d\\n", call(number));
  }
  _exit(0);
}
"""


def arguments(position: int, kind: str, name: str) -> tuple[str, list[str]]:
    """A plausible argument for a parameter, and bad ones."""
    if "_function" in kind:
        return f"({kind})(void *)callback", ["NULL"]
    if kind == "const char *":
        return '"native"', ["NULL"]
    if kind == "const MPI_Datatype *":
        return "(MPI_Datatype[]){MPI_INT}", ["NULL", "(MPI_Datatype[]){(MPI_Datatype)0x7bad0bad}"]
    if kind.endswith(("int *", "MPI_Count *")) and re.search("counts|lengths|dims|degrees|index$|len$", name):
        return f"({kind[:-1]}[16]){{1}}", ["NULL"]
    if "*" in kind:
        return f"(void *)memory[{position}]", ["NULL"]
    if kind in GOOD or re.match(r"MPI_T_(enum|\w+_(handle|session|instance|registration))$", kind):
        # Garbage, and a handle of another kind.
        other = "info" if kind == "MPI_Group" else "group"
        return GOOD.get(kind, "0"), [f"({kind})0x7bad0bad", f"({kind})(long){other}"]
    return "1" if re.search("count|size|len|unit|partitions|degree|^n(dims|nodes)?$", name) else "0", []


def cases(header: str) -> list[tuple[str, bool]]:
    """Each call, and whether it must fail."""
    found = []
    for function, listed in re.findall(r"^int (MPIX?_\w+)\((.*)\);", header, re.MULTILINE):
        if LEFT_OUT.match(function):
            continue
        parameters = re.findall(r"(?:^|, )([^,]*[ *])(\w+)", re.sub(r"\(\*(\w+)\)\[3\]", r"*\1", listed))
        choices = [arguments(position, kind.strip(), name) for position, (kind, name) in enumerate(parameters)]
        if RETURNS_STATUS.match(function):
            choices = [
                (good, [] if "MPI_Status" in kind else bad)
                for (good, bad), (kind, _) in zip(choices, parameters, strict=True)
            ]
        good = [plausible for plausible, _ in choices]
        names = [name for _, name in parameters]
        must_fail = [bool(bad) and not HARMLESS.match(f"{function} {names[n]}") for n, (_, bad) in enumerate(choices)]
        for position, (_, wrong) in enumerate(choices):
            for bad in wrong:
                listed = ", ".join([*good[:position], bad, *good[position + 1 :]])
                found.append((f"{function}({listed}) /* {names[position]} */", must_fail[position]))
        if any(must_fail):
            found.append((f"{function}({', '.join((bad or [plausible])[0] for plausible, bad in choices)})", True))
    return found


def main() -> int:
    calls = cases(Path("build/include/mpi.h").read_text())
    faults: list[str] = []
    done = 0
    with tempfile.TemporaryDirectory() as folder:
        source = PROGRAM % "\n".join(f"  case {number}: return {text};" for number, (text, _) in enumerate(calls))
        build = ["build/bin/mpicc", "-Ic-tests", "-o", f"{folder}/calls", "-x", "c", "-"]
        subprocess.run(build, input=source, text=True, check=True)
        while done < len(calls) and len(faults) < 200:
            command = ["./calls", str(done), str(len(calls))]
            job = subprocess.run(command, cwd=folder, capture_output=True, text=True, timeout=120, check=False)
            for code in job.stdout.split():
                text, must_fail = calls[done]
                faults += [f"succeeded: {text}"] if code == "0" and must_fail else []
                done += 1
            if job.returncode:
                faults.append(f"ended with status {job.returncode}: {calls[done][0]}\n{job.stderr}")
                done += 1
    print(*faults, f"{done} calls, {len(faults)} faults", sep="\n")
    return int(bool(faults))


if __name__ == "__main__":
    os.chdir(Path(__file__).resolve().parents[1])
    sys.exit(main())
