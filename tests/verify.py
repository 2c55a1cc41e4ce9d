#!/usr/bin/env python3
"""verify.py [NAME...]: the checker reports each wrong scene of verify/*.c at its lines, and not its correct twin.

Each runs on shared memory, and with every rank a node of its own. verify/scene.h says how to write one.
"""

import json
import os
import re
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
HEAD = re.compile(r'SCENE\((\w+), (\d+), (error|warning), "([\w-]+)",\s*(".*")\) \{')


@dataclass
class Scene:
    program: Path
    name: str
    ranks: str
    severity: str
    kind: str
    pattern: str
    lines: set[int]


def scenes_of(source: Path, program: Path) -> list[Scene]:
    text, scenes = source.read_text(), []
    for head in HEAD.finditer(text):
        marks = re.finditer(r"/\* HERE \*/", text[: text.index("\n}\n", head.end())])
        lines = {text.count("\n", 0, mark.start()) + 1 for mark in marks if mark.start() > head.end()}
        scenes.append(Scene(program, head[1], head[2], head[3], head[4], json.loads(head[5]), lines))
    assert len(scenes) == len(re.findall(r"^SCENE", text, re.MULTILINE)), f"{source} has a scene that cannot be read"
    return scenes


def fault_of(scene: Scene, is_wrong: bool, transport: str) -> str:
    with tempfile.TemporaryDirectory() as folder:
        settings = {"VOLLEY_TRANSPORT": transport, "VOLLEY_TCP_INTERFACE": "lo", "VOLLEY_VERIFY_JSON": "found.json"}
        command = [str(ROOT / "build/bin/mpiexec"), "--verify", "--timeout", "60", "-n", scene.ranks]
        command += [str(scene.program), scene.name, *["wrong"] * is_wrong]
        job = subprocess.run(
            command, cwd=folder, env=os.environ | settings, capture_output=True, text=True, check=False
        )
        found = json.loads(Path(folder, "found.json").read_text())["findings"]
    reported = [(it["severity"], it["kind"], {call["line"] for call in it["calls"]}) for it in found]
    wanted = [(scene.severity, scene.kind, scene.lines)] * is_wrong
    is_worded = re.search(scene.pattern, job.stderr, re.DOTALL) if is_wrong else not job.stderr
    is_once = job.stderr.count(f"[{scene.kind}]") == len(wanted)
    if (
        reported == wanted
        and is_worded
        and is_once
        and bool(job.returncode) == (is_wrong and scene.severity == "error")
    ):
        return ""
    return f"wanted {wanted}, got {reported}, status {job.returncode} and:\n{job.stderr[-3000:]}"


def check(scene: Scene) -> bool:
    cases = [(is_wrong, transport) for transport in ("shm", "tcp") for is_wrong in (True, False)]
    fault = next((f"{case}: {fault}" for case in cases if (fault := fault_of(scene, *case))), "")
    print(f"FAIL {scene.name} {fault}" if fault else f"ok   {scene.name}", flush=True)
    return not fault


def main() -> int:
    with tempfile.TemporaryDirectory() as folder:
        scenes, names = [], set(sys.argv[1:])
        for source in sorted((ROOT / "tests/verify").glob("*.c")):
            program = Path(folder, source.stem)
            chosen = [it for it in scenes_of(source, program) if not names or names & {it.name, source.stem}]
            if chosen:
                flags = ["-g", "-pthread", "-Wall", "-Wextra", "-Werror"]
                subprocess.run([ROOT / "build/bin/mpicc", *flags, source, "-o", program], check=True)
            scenes += chosen
        # Many spend their time asleep, in a deadlock.
        with ThreadPoolExecutor(4) as pool:
            return int(not all(list(pool.map(check, scenes))))


if __name__ == "__main__":
    sys.exit(main())
