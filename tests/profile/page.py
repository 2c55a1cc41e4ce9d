"""page.py VOLLEY PROFILE [FOLDER]: opens the page of a profile in Chromium, and that of an invented job of 1,000 ranks.

With FOLDER, the pages and their screenshots stay there.
"""

import gzip
import html
import json
import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

HOSTILE = '</script><img src=x onerror="document.body.remove()">&amp;'
SECOND = 10**9
READER = f"<script>{Path(__file__).with_name('reader.js').read_text()}</script>"
Json = dict[str, Any]


def invent(size: int, late: int) -> bytes:
    """A profile as docs/profiling.md describes it, of a job on a cube whose ranks wait for one."""
    functions = ["MPI_Allreduce", "MPI_Recv", "MPI_Send"]
    sites = [
        {"function": name, "object": "a", "address": line, "caller": HOSTILE, "file": "solver.c", "line": line}
        for line, name in enumerate(functions, 212)
    ]

    def rank(number: int) -> Json:
        stalled = 0 if number == late else SECOND // 2 - number % 100 * SECOND // 1000
        times = [(stalled, stalled, SECOND * 9 // 10 - stalled), (SECOND // 20, 0, 0), (SECOND // 20, 0, 0)]
        fixed = {"count": 60, "operations": 60, "bytes": 60_000, "queued": 0, "longest_queue": 0}
        calls = [{"site": at, "time": t, "stalled": s, "before": b, **fixed} for at, (t, s, b) in enumerate(times)]
        last = [1, 0, None] if number == late else [5, 0, late]
        thread = {"calls": calls, "after": 0, "level": 0, "samples": [], "last": last, "ended": SECOND}
        sent = [[(number + way * step) % size, 10, 10**6 // step] for step in (1, 10, 100) for way in (1, -1)]
        cpus = {"busy_threads": 1, "cpus": [number % 100], "ran": SECOND, "delayed": 0}
        sizes = [0] * 10 + [20, 0, 0, 0, 20, 0, 0, 20]
        return {
            "rank": number,
            "host": f"node{number // 100}",
            "sent": sent,
            "sizes": sizes,
            "threads": [thread],
            **cpus,
        }

    profile = {"program": HOSTILE, "started": 0, "size": size, "sites": sites, "ranks": list(map(rank, range(size)))}
    return b"volley-profile 1\n" + gzip.compress(json.dumps(profile).encode(), 1)


def chromium(page: Path, *arguments: str) -> str:
    flags = "headless disable-gpu disable-quic no-first-run disable-background-networking disable-component-update"
    command = ["chromium", *(f"--{flag}" for flag in flags.split()), "--disable-sync", "--window-size=1200,1500"]
    command += ["--host-resolver-rules=MAP * ~NOTFOUND", *(["--no-sandbox"] if os.geteuid() == 0 else [])]
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as own:
        command += [f"--user-data-dir={own}", *arguments, page.resolve().as_uri()]
        return subprocess.run(command, check=True, capture_output=True, text=True, timeout=100).stdout


def read(volley: str, profile: Path, page: Path, keeps: bool) -> Json:
    subprocess.run([volley, "report", "--html", "-o", page, profile], check=True)
    if keeps:
        chromium(page, f"--screenshot={page.with_suffix('.png')}")
    used = page.with_suffix(".used.html")
    used.write_text(page.read_text().replace("</body>", READER + "</body>"))
    seen: Json = json.loads(html.unescape(re.findall("<title>(.*?)</title>", chromium(used, "--dump-dom"))[0]))
    assert seen["ascending"] == sorted(seen["ascending"], key=str.lower) == seen["descending"][::-1], seen
    assert seen["filtered"] == ["MPI_Recv"] and seen["loaded"] == 0 and min(seen["colours"]) > 3, seen
    return seen


def main(volley: str, sample: str, folder: str = "") -> None:
    with tempfile.TemporaryDirectory() as scratch:
        place = Path(folder or scratch)
        seen = read(volley, Path(sample), place / "small.html", bool(folder))
        assert "waiting for rank 3" in seen["findings"][0] and seen["late"].startswith("Rank 3 on"), seen
        assert seen["costliest"] == seen["chosen"] == "MPI_Recv" and seen["sizes"] == ["8 B to < 16 B", "9"], seen
        assert seen["cell"] == "From rank 3 to rank 2\n3 messages, 24 B", seen

        (place / "large.volley").write_bytes(invent(1000, 637))
        seen = read(volley, place / "large.volley", place / "large.html", bool(folder))
        assert seen["program"] == HOSTILE and seen["late"].startswith("Rank 637 on node6"), seen
        assert seen["findings"] == ["of the job's time is waiting for rank 637, in MPI_Allreduce at solver.c:212."]


if __name__ == "__main__":
    main(*sys.argv[1:])
