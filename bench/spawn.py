#!/usr/bin/env python3
"""Times a round of spawn, one message each way and disconnect, on Volley and on its peers."""

import argparse
import re
import sys

from libraries import ENVIRONMENT, VOLLEY, compiled

# What a family needs in order to reach another job. A spawned process gets them from its launcher's environment.
BETWEEN_JOBS = {
    "OMPI_MCA_btl": "self,sm,tcp",
    "OMPI_MCA_btl_tcp_if_include": "lo",
    "I_MPI_FABRICS": "shm:ofi",
    "I_MPI_SPAWN": "on",
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=20)
    parser.add_argument("--limit", type=float, default=60, help="seconds for one job")
    parser.add_argument("--peers", nargs="*", help="the peers' names (default: all that are installed)")
    options = parser.parse_args()
    ENVIRONMENT.update(BETWEEN_JOBS)
    print("Milliseconds a round")
    for library in compiled("spawn", options.peers):
        status, printed = library.run(["spawn", str(options.rounds)], 1, False, {}, options.limit)
        found = None if status else re.search(r"^round (\S+)$", printed, re.MULTILINE)
        if library == VOLLEY and not found:
            sys.exit("volley failed or ran out of time")
        print(f"  {library.name:<10}", f"{float(found[1]):8.1f}" if found else "failed or ran out of time")


if __name__ == "__main__":
    main()
