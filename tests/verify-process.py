#!/usr/bin/env python3
"""The checker with what surrounds a program: signals and their handlers, allocators, children, sessions and Fortran."""

import json
import os
import re
import shutil
import subprocess
import tempfile
import unittest
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
BIN, SOURCES = ROOT / "build/bin", ROOT / "tests/verify/process"


@dataclass
class Job:
    status: int
    stderr: str
    # The kind of each, and the comments on the lines that it names.
    findings: list[tuple[str, list[str]]]


def comment(file: str | None, line: int | None) -> str:
    if not file or not line or Path(file).parent != SOURCES:
        return ""
    found = re.search(r"(?:/\*|!) (\w+)(?: \*/)?$", Path(file).read_text().splitlines()[line - 1])
    return found[1] if found else ""


class Process(unittest.TestCase):
    def setUp(self) -> None:
        self.folder = Path(tempfile.mkdtemp())
        self.addCleanup(shutil.rmtree, self.folder)

    def build(self, source: str, *flags: str) -> None:
        compiler = [str(BIN / "mpicc"), "-pthread", "-Wall", "-Wextra", "-Werror"]
        compiler = compiler if source.endswith(".c") else [str(BIN / "mpifort")]
        subprocess.run([*compiler, "-g", *flags, SOURCES / source, "-o", "program"], cwd=self.folder, check=True)

    def job(self, *arguments: str, before: str = "mpiexec -n 2") -> Job:
        launcher, *options = before.replace("-n", "--verify --timeout 60 -n", 1).split()
        settings = {"VOLLEY_TCP_INTERFACE": "lo", "VOLLEY_VERIFY_JSON": "found.json"}
        command = [str(BIN / launcher), *options, "./program", *arguments]
        job = subprocess.run(command, cwd=self.folder, env=os.environ | settings, capture_output=True, check=False)
        findings = [
            (found["kind"], [name for call in found["calls"] if (name := comment(call["file"], call["line"]))])
            for found in json.loads((self.folder / "found.json").read_text())["findings"]
        ]
        return Job(job.returncode, job.stderr.decode(), findings)

    def expect(self, job: Job, status: int, *findings: tuple[str, list[str]]) -> None:
        self.assertEqual((job.status, job.findings), (status, list(findings)), job.stderr)

    def test_a_crash_has_its_last_calls_and_its_backtrace(self) -> None:
        self.build("crashes.c")
        writes = ("crash", ["meets", "calls", "writes"])
        for job in self.job("write"), self.job("busy"), self.job("write", before="mpiexec -n 2 --profile"):
            self.expect(job, 139, writes)
            self.assertRegex(job.stderr, r"called 3 times\n.*in main\n.*SIGSEGV at crashes.c:\d+ in crash .* 0x2000")
        self.assertTrue(list(self.folder.glob("*.volley")), "the profile is saved too")
        self.expect(self.job("all", before="mpiexec -n 3"), 139, writes)
        self.expect(self.job("heap"), 134, ("crash", ["meets", "calls", "frees"]))
        self.expect(
            self.job("send"), 139, ("buffer-unmapped", ["sends"]), ("crash", ["meets", "sends", "calls", "sends"])
        )
        self.assertIn("descends", self.job("overflow").findings[0][1])
        self.expect(self.job("jump"), 139, ("crash", ["meets", "calls", "jumps"]))
        self.expect(self.job("recover"), 0)
        self.expect(self.job("child"), 0)
        self.assertRegex(self.job("inlined").stderr, r"in poke, inlined at crashes.c:\d+ in crash")

    def test_heap_blocks_are_known_however_the_program_is_started(self) -> None:
        self.build("heap.c")
        for before in "mpiexec -n 1", "volley run -n 1", "mpiexec -n 1 env":
            self.expect(self.job("11", before=before), 0, ("buffer-overrun", ["receives"]))

    def test_other_allocators_keep_working(self) -> None:
        self.build("heap.c", "-DOWN_ALLOCATOR")
        self.expect(self.job("11"), 0)
        self.build("heap.c", "-fsanitize=address")
        self.expect(self.job("10"), 0)
        self.expect(self.job("11"), 0, ("buffer-overrun", ["receives"]))

    def test_sessions(self) -> None:
        self.build("session.c")
        self.expect(self.job(), 0)
        self.expect(self.job("wrong", before="mpiexec -n 1"), 1, ("leak", ["opens"]))

    @unittest.skipUnless((BIN / "mpifort").exists(), "the Fortran bindings are not built")
    def test_fortran_has_its_lines_and_keeps_its_handler(self) -> None:
        overrun = ("buffer-overrun", ["overruns"])
        for flags in ["-DMODULE=mpi"], ["-DMODULE=mpi_f08", "-DF08"]:
            self.build("lines.F90", *flags)
            self.expect(self.job(), 1, overrun, ("leak", ["leaks"]))
            job = self.job("crash", before="mpiexec -n 1")
            self.expect(job, 139, overrun, ("crash", ["leaks", "overruns", "crashes"]))
            self.assertIn("Backtrace for this error", job.stderr)


if __name__ == "__main__":
    unittest.main()
