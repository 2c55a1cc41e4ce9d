#!/usr/bin/env python3
"""Runs Volley, Open MPI and ucx_perftest over the same UCX and its TCP on loopback, and prints nanoseconds a message.

The UCX is the one that Open MPI uses. ucx_perftest listens on every address, so it gets a private network.
"""

import argparse
import math
import re
import statistics
import subprocess
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path

from compare import Case, Costs, row, rows, run_once
from libraries import OPEN_MPI_ON_UCX, RESULTS, VOLLEY, peers

CASES = (
    Case("latency", (8, 1 << 10, 16 << 10, 64 << 10, 256 << 10, 4 << 20)),
    Case("rate"),
    Case("bandwidth", (4 << 10, 64 << 10, 1 << 20)),
)
TCP = {"UCX_TLS": "tcp,self", "UCX_NET_DEVICES": "lo"}
LIMIT = 20
PERFTEST = """
ip link set lo up
"$1" -c 0 > /dev/null &
until ss -Hltn | grep -q .; do sleep 0.05; done
"$1" 127.0.0.1 -c 1 -t tag_lat -s 8 -w 2000 -n 20000
"""


def perftest(program: Path) -> Costs:
    """The mean latency of 8 bytes."""
    private = ["unshare", "--map-root-user", "--net", "--pid", "--kill-child"]
    command = ["timeout", "-s", "KILL", str(LIMIT), *private, "sh", "-c", PERFTEST, "sh", str(program)]
    printed = subprocess.run(command, env={"PATH": "/usr/bin:/usr/sbin", **TCP}, capture_output=True, check=False)
    found = re.search(rb"Final:\s+\d+\s+\S+\s+\S+\s+(\S+)", printed.stdout)
    return {8: float(found[1]) * 1e3 if found else math.inf}


def medians(case: Case, entrants: dict[str, Callable[[], Costs]], rounds: int) -> dict[str, Costs]:
    """The entrants take turns, so that a drift of the machine falls on all alike."""
    turns = [{name: run() for name, run in entrants.items()} for _ in range(rounds)]
    return {
        name: {size: statistics.median(turn[name].get(size, math.inf) for turn in turns) for size in case.amounts}
        for name in entrants
    }


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", help="latency, rate or bandwidth (default: all)")
    parser.add_argument("--rounds", type=int, default=5)
    options = parser.parse_args()
    cases = [case for case in CASES if case.name in options.cases or not options.cases] or parser.error("no such case")
    open_mpi = next((peer for peer in peers() if peer.family == "openmpi"), None)
    if not open_mpi:
        sys.exit("Open MPI is not installed: run scripts/install-peers")
    tools = open_mpi.launcher.parent
    ucx = tools.with_name("lib") / "libucp.so.0"
    ours = {**TCP, "VOLLEY_TRANSPORT": "ucx", "VOLLEY_UCX_LIBRARY": str(ucx) if ucx.exists() else ""}
    for library in (VOLLEY, open_mpi):
        library.compile("workloads")

    table = [row("ns per message", ["volley", open_mpi.name, "perftest", "speed-up"]), row("---", ["---:"] * 4)]
    print(*table, sep="\n", flush=True)
    failed = False
    for case in cases:
        entrants: dict[str, Callable[[], Costs]] = {
            "volley": partial(run_once, case, VOLLEY, ours, LIMIT),
            "peer": partial(run_once, case, open_mpi, {**TCP, **OPEN_MPI_ON_UCX}, LIMIT),
            "perftest": partial(perftest, tools / "ucx_perftest") if case.name == "latency" else dict,
        }
        costs = medians(case, entrants, options.rounds)
        failed |= math.inf in costs["volley"].values()
        table += rows(case, costs)
        print(*rows(case, costs), sep="\n", flush=True)
    (RESULTS / "network.md").write_text("\n".join([*table, ""]))
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
