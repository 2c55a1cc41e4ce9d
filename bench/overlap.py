#!/usr/bin/env python3
"""Measures how much of a nonblocking operation happens while its owner sleeps, on Volley and on its peers.

The tables are also written to build/bench.
"""

import argparse
import re
import sys
from collections import defaultdict
from statistics import median

from libraries import CORES, RESULTS, VOLLEY, compiled

# The figures that overlap.c prints, and the decimals of each.
FIGURES = (
    ("Milliseconds alone", 1),
    ("Overlap in %, asleep for as long", 0),
    ("Overlap in %, asleep twice as long", 0),
)

# By entrant and operation, the figures of each round.
Samples = dict[str, dict[str, list[list[float]]]]


def table(samples: Samples, figure: int) -> str:
    title, decimals = FIGURES[figure]
    names = list(samples[VOLLEY.name])
    rows = [[title, *names], ["---", *["---:"] * len(names)]]
    for label, taken in samples.items():
        columns = ([figures[figure] for figures in taken.get(name, [])] for name in names)
        rows.append([label, *(f"{median(column):.{decimals}f}" if column else "-" for column in columns)])
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = (" | ".join([label.ljust(widths[0]), *map(str.rjust, cells, widths[1:])]) for label, *cells in rows)
    return "".join(f"| {line} |\n" for line in lines)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("operations", nargs="*", help="names, or their beginnings (default: all)")
    parser.add_argument("--ranks", type=int, default=2)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--mebibytes", type=int, default=32, help="what a rank sends: enough for some milliseconds")
    parser.add_argument("--limit", type=float, default=60, help="seconds for one job")
    parser.add_argument("--peers", nargs="*", help="the peers' names (default: all that are installed)")
    options = parser.parse_args()
    bound = options.ranks <= CORES
    words = ["overlap", str(options.mebibytes << 20), *options.operations]
    libraries = compiled("overlap", options.peers)
    entrants = [(one, tried) for one in libraries for tried in one.tunings({"busy_target"})]

    samples: Samples = {library.label(settings): defaultdict(list) for library, settings in entrants}
    for library, settings in entrants * options.rounds:
        status, printed = library.run(words, options.ranks, bound, settings, options.limit)
        found = re.findall(r"^overlap (\w+) (\S+) (\S+) (\S+)\n", printed, re.MULTILINE)
        if library == VOLLEY and (status or not found):
            sys.exit("volley failed or ran out of time" if status else "No operation has such a name.")
        for name, *figures in found:
            samples[library.label(settings)][name].append([*map(float, figures)])
    tables = "\n".join(table(samples, figure) for figure in range(len(FIGURES)))
    (RESULTS / "overlap.md").write_text(tables)
    print(f"\n{tables}\nThe tables are in {RESULTS}. A dash is a job that failed or ran out of time.")


if __name__ == "__main__":
    main()
