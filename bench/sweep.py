#!/usr/bin/env python3
"""Runs common operations at many sizes, and shows Volley's speed-up over the best peer at each point.

The tables go to the terminal, and the heat maps and the samples to build/bench.
"""

import argparse
import json
import platform
import re
import sys
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from statistics import geometric_mean, median
from typing import TypedDict

import plot
from libraries import CORES, HERE, OVER_TCP, RESULTS, VOLLEY, Library, compiled

# A speed-up under this is a loss.
LEAST = 0.95
# A sample is dropped if the distance between the cores changed by more than this factor while it was taken.
DRIFT = 1.5

Point = tuple[str, int]


class Sample(TypedDict):
    operation: str
    size: int
    library: str
    entrant: str
    cost: float
    # Nanoseconds for a cache line to cross between the cores of two bound ranks, and otherwise 0.
    distance: float


class Record(TypedDict):
    processor: str
    cores: int
    ranks: int
    # The one that has carried all of Volley's traffic, if any.
    network: str
    samples: list[Sample]


def processor() -> str:
    """A virtual machine often hides the model's name, so the family and the model's number follow it."""
    fields = dict(re.findall(r"^(.+?)\s*: (.*)$", Path("/proc/cpuinfo").read_text(), re.MULTILINE))
    numbers = f" (family {fields['cpu family']}, model {fields['model']})" if "cpu family" in fields else ""
    return f"{fields.get('model name', platform.machine())}{numbers}"


def measure(libraries: list[Library], options: argparse.Namespace) -> Record:
    """The entrants take turns, so that a drift of the machine falls on all alike."""
    bound = options.ranks <= CORES
    words = ["sweep", "bound" if bound else "unbound", *options.operations]
    entrants = [(one, tried) for one in libraries for tried in (one.tunings({"large"}) if bound else one.yielding())]
    if options.network:
        entrants = [(one, {}) for one in libraries if one.family in OVER_TCP]
    samples = []
    for library, settings in entrants * options.rounds:
        network = {**OVER_TCP[library.family], "VOLLEY_TRANSPORT": options.network} if options.network else {}
        status, printed = library.run(words, options.ranks, bound, settings | network, options.limit)
        label = library.label(settings)
        if status:
            print(f"{label} failed or ran out of time", file=sys.stderr)
            if library == VOLLEY:
                sys.exit(1)
        for name, size, *figures in re.findall(r"^point (\w+) (\d+) (\S+) (\d+) (\d+)\n", printed, re.MULTILINE):
            cost, *distances = map(float, figures)
            if max(distances) <= DRIFT * (near := min(distances)):
                samples.append(
                    Sample(
                        operation=name, size=int(size), library=library.name, entrant=label, cost=cost, distance=near
                    )
                )
    return Record(processor=processor(), cores=CORES, ranks=options.ranks, network=options.network, samples=samples)


def by_distance(samples: list[Sample]) -> Iterator[list[Sample]]:
    """Groups of like distance, the nearest first. Each holds those within twice its least, outliers aside."""
    rest = sorted(samples, key=lambda sample: sample["distance"])
    while rest:
        border = 2 * rest[len(rest) // 50]["distance"]
        yield [sample for sample in rest if sample["distance"] <= border]
        rest = [sample for sample in rest if sample["distance"] > border]


def speedups(samples: list[Sample], rivals: dict[Point, set[str]]) -> dict[Point, tuple[float, str]]:
    """The speed-up and whom it is over, at each point where Volley and all of its rivals have two samples or more."""
    costs: dict[Point, dict[tuple[str, str], list[float]]] = defaultdict(lambda: defaultdict(list))
    for sample in samples:
        costs[sample["operation"], sample["size"]][sample["library"], sample["entrant"]].append(sample["cost"])
    table = {}
    for point, entrants in costs.items():
        medians = {entrant: median(some) for entrant, some in entrants.items() if len(some) >= 2}
        ours = medians.pop((VOLLEY.name, VOLLEY.label({})), None)
        if ours and medians and {library for library, _ in medians} == rivals[point]:
            best = min(medians, key=medians.__getitem__)
            table[point] = medians[best] / ours, best[1]
    return table


def print_table(cells: dict[Point, float | None]) -> None:
    sizes = sorted({size for _, size in cells})
    print(f"\n{'bytes':16}" + "".join(f"{plot.binary(size):>8}" for size in sizes))
    for name in dict.fromkeys(name for name, _ in cells):
        row = (cells.get((name, size)) for size in sizes)
        print(f"{name:16}" + "".join(f"{speedup:8.2f}" if speedup else f"{'.':>8}" for speedup in row))


def caption(record: Record, samples: list[Sample], table: dict[Point, tuple[float, str]]) -> list[str]:
    distance = median(sample["distance"] for sample in samples)
    cores = f"cores {distance:.0f} ns apart" if distance else f"{min(record['cores'], record['ranks'])} cores"
    ratios = {point: ratio for point, (ratio, _) in table.items()}
    name, size = min(ratios, key=ratios.__getitem__)
    peers = sorted({sample["library"] for sample in samples} - {VOLLEY.name})
    return [
        f"{record['processor']}, {record['ranks']} ranks on {cores}{record['network'] and ', over TCP on loopback'}.",
        f"Geometric mean {geometric_mean(ratios.values()):.2f}. Worst point {ratios[name, size]:.2f}, {name} of"
        f" {plot.binary(size)} bytes. {sum(ratio < LEAST for ratio in ratios.values())} of {len(ratios)} points are"
        f" under {LEAST}.",
        f"Peers, each with its best setting at each point: {', '.join(peers)}.",
    ]


def report(record: Record, folder: Path) -> bool:
    """Prints and draws each distance that has a fifth of the points or more. Returns whether any has."""
    rivals: dict[Point, set[str]] = defaultdict(set)
    for sample in record["samples"]:
        rivals[sample["operation"], sample["size"]] |= {sample["library"]} - {VOLLEY.name}
    drawn = False
    for samples in by_distance(record["samples"]):
        table = speedups(samples, rivals)
        if len(table) < len(rivals) / 5:
            continue
        cells = {point: table[point][0] if point in table else None for point in rivals}
        lines = caption(record, samples, table)
        print_table(cells)
        for (name, size), (ratio, peer) in sorted(table.items(), key=lambda item: item[1])[:5]:
            if ratio < LEAST:
                print(f"  {name} {plot.binary(size)}: {ratio:.2f} of {peer}")
        distance = median(sample["distance"] for sample in samples)
        parts = ["sweep", record["network"], str(record["ranks"]), f"{distance:.0f}ns" if distance else ""]
        path = folder / ("-".join(filter(None, parts)) + ".svg")
        path.write_text(plot.heat_map("Volley's speed-up over the best peer", lines, cells))
        print(*lines, f"The heat map is {path}.", sep="\n")
        drawn = True
    return drawn


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("operations", nargs="*", help="names, or their beginnings (default: all)")
    parser.add_argument("--ranks", type=int, default=2)
    parser.add_argument("--network", choices=["tcp", "ucx", "ofi"], default="", help="use only TCP, on loopback")
    parser.add_argument("--rounds", type=int, default=7)
    parser.add_argument("--limit", type=float, default=60, help="seconds for one job")
    parser.add_argument("--peers", nargs="+", help="the peers' names (default: all that are installed)")
    parser.add_argument("--save", type=Path, metavar="FILE", help="keep the samples here, and not in build/bench")
    parser.add_argument("--redraw", type=Path, metavar="FILE", help="measure nothing, and show these samples")
    parser.add_argument("--docs", action="store_true", help="write the heat maps to docs/")
    options = parser.parse_args()
    RESULTS.mkdir(parents=True, exist_ok=True)
    if options.redraw:
        record: Record = json.loads(options.redraw.read_text())
    else:
        libraries = compiled("sweep", options.peers)
        if libraries == [VOLLEY]:
            print("The sweep is left out: it needs a peer. Run scripts/install-peers.")
            return
        record = measure(libraries, options)
        (options.save or RESULTS / f"sweep-{options.network}{options.ranks}.json").write_text(json.dumps(record))
    if not record["samples"] or not report(record, HERE.with_name("docs") if options.docs else RESULTS):
        sys.exit("Too few steady samples: the machine is busy, or no operation has such a name.")


if __name__ == "__main__":
    main()
