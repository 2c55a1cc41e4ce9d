#!/usr/bin/env python3
"""Runs the workloads on Volley and on whichever peers are installed, and prints nanoseconds per operation.

Volley runs on its defaults. A peer's figure is the best of several settings, each the median of its rounds, and the
speed-up is over the best peer. The table and the plots are also written to build/bench.
"""

import argparse
import math
import re
import statistics
import sys
from dataclasses import dataclass

import plot
from libraries import CORES, RESULTS, VOLLEY, Library, Settings, compiled

THREADS = (1, 2, 4, 8, 16)
# A setting that is this many times slower than the best peer in the first round is not run again.
OUT_OF_REACH = 3

Costs = dict[int, float]


@dataclass(frozen=True)
class Case:
    name: str
    amounts: tuple[int, ...] = (8,)
    ranks: int = 2
    # The title of its plot, if it has one.
    title: str = ""

    @property
    def threaded(self) -> bool:
        return self.name.startswith("threads_")

    def traits(self) -> set[str]:
        shares_cores = self.threaded or self.ranks > CORES or self.name == "idle_cpu"
        traits = {"threads": self.threaded, "shares_cores": shares_cores, "large": max(self.amounts) >= 1024}
        traits["busy_target"] = self.name == "busy_target"
        return {trait for trait, applies in traits.items() if applies}

    def arguments(self) -> list[str]:
        level = "multiple" if self.threaded or self.name.endswith("_multiple") else "single"
        return [level, self.name.removeprefix("crowded_").removesuffix("_multiple"), *map(str, self.amounts)]


CASES = (
    Case("latency", (8, *(64 * 4**step for step in range(9))), title="Latency between two ranks"),
    Case("latency_fresh", (1 << 10, 16 << 10, 64 << 10, 1 << 20, 4 << 20)),
    Case("latency_multiple"),
    Case("vector", (64 << 10,)),
    Case("rate"),
    Case("rate_multiple"),
    Case("deep_match", (4096,)),
    Case("threads_self", THREADS, ranks=1, title="Threads of one rank send to self, each on its own communicator"),
    Case("threads_comms", THREADS, title="Threads of two ranks stream, each pair on its own communicator"),
    Case("threads_tags", (4,)),
    Case("threads_latency", (4,)),
    *(Case(f"{call}_{window}") for call in ("put", "fetch_add") for window in ("allocated", "created")),
    Case("busy_target", (200,)),
    Case("barrier", (1,)),
    Case("allreduce", (8, 1 << 20)),
    Case("bcast", (8, 1 << 20)),
    Case("alltoall", (4 << 10,)),
    Case("comm_dup", (1,)),
    Case("crowded_allreduce", ranks=4 * CORES),
    Case("crowded_alltoall", (4 << 10,), ranks=4 * CORES),
    *(Case(f"file_{way}", (64, 4 << 10, 256 << 10)) for way in ("write", "read")),
    Case("idle_cpu", (500,)),
    Case("startup", (1,)),
)


def run_once(case: Case, library: Library, settings: Settings, limit: float) -> Costs:
    """The costs that a job prints before its time is up. They are all infinite if it fails."""
    bound = not case.threaded and case.ranks <= CORES
    status, printed = library.run(["workloads", *case.arguments()], case.ranks, bound, settings, limit)
    found = dict(re.findall(r"^cost (\d+) (\S+)$", printed, re.MULTILINE)) if status in (0, 124) else {}
    return {amount: float(found.get(str(amount), "inf")) for amount in case.amounts}


def measure(case: Case, libraries: list[Library], rounds: int, limit: float) -> dict[str, Costs]:
    """The entrants take turns, so that a drift of the machine falls on all alike."""
    limit += len(case.amounts)
    entrants = [(library, settings) for library in libraries for settings in library.tunings(case.traits())]
    samples = [[run_once(case, *entrant, limit)] for entrant in entrants]
    firsts = [taken[0] for taken, (library, _) in zip(samples, entrants, strict=True) if library != VOLLEY]
    reach = {amount: OUT_OF_REACH * min((first[amount] for first in firsts), default=0) for amount in case.amounts}
    for _ in range(rounds - 1):
        for taken, (library, settings) in zip(samples, entrants, strict=True):
            if library == VOLLEY or any(taken[0][amount] < reach[amount] for amount in case.amounts):
                taken.append(run_once(case, library, settings, limit))

    best = {library.name: dict.fromkeys(case.amounts, math.inf) for library in libraries}
    for taken, (library, _) in zip(samples, entrants, strict=True):
        for amount in case.amounts:
            costs = [sample[amount] for sample in taken]
            cost = math.inf if library == VOLLEY and math.inf in costs else statistics.median(costs)
            best[library.name][amount] = min(best[library.name][amount], cost)
    return best


def row(label: str, cells: list[str]) -> str:
    return f"| {label:26} |" + "".join(f" {cell:>10} |" for cell in cells)


def rows(case: Case, costs: dict[str, Costs]) -> list[str]:
    lines = []
    for amount in case.amounts:
        ours, *theirs = (line[amount] for line in costs.values())
        speedup = min(theirs, default=math.inf) / ours
        cells = [f"{cost:.{0 if cost >= 100 else 1}f}" if cost < math.inf else "-" for cost in (ours, *theirs)]
        label = case.name if case.amounts == (1,) else f"{case.name} {plot.binary(amount)}"
        lines.append(row(label, [*cells, f"{speedup:.2f}" if 0 < speedup < math.inf else "-"]))
    return lines


def draw(case: Case, costs: dict[str, Costs]) -> None:
    lines = {
        name: {amount: 1e3 / cost if case.threaded else cost / 1e3 for amount, cost in line.items() if cost < math.inf}
        for name, line in costs.items()
    }
    threads = (f"threads a rank, on {CORES} cores", "million messages a second, higher is better")
    axes = threads if case.threaded else ("bytes", "microseconds one way, lower is better")
    if any(lines.values()):
        (RESULTS / f"{case.name}.svg").write_text(plot.chart(case.title, *axes, lines))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", help="names, or their beginnings (default: all)")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--limit", type=float, default=5, help="seconds for one job, besides one for each amount")
    parser.add_argument("--peers", nargs="*", help="the peers' names (default: all that are installed)")
    options = parser.parse_args()
    cases = []
    for name in options.cases:
        found = [case for case in CASES if case.name == name] or [case for case in CASES if case.name.startswith(name)]
        cases += found or parser.error(f"{name} is no case; there are {', '.join(case.name for case in CASES)}")

    libraries = compiled("workloads", options.peers)
    columns = [*(library.name for library in libraries), "speed-up"]
    table = [row("ns per operation", columns), row("---", ["---:"] * len(columns))]
    print(*table, sep="\n", flush=True)
    failed = False
    for case in cases or CASES:
        costs = measure(case, libraries, options.rounds, options.limit)
        failed |= math.inf in costs[VOLLEY.name].values()
        table += rows(case, costs)
        print(*rows(case, costs), sep="\n", flush=True)
        if case.title:
            draw(case, costs)
    (RESULTS / "results.md").write_text("\n".join([*table, ""]))
    print(f"\nThe table and the plots are in {RESULTS}. A dash is a job that failed or ran out of time.")
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
