"""Checks what `volley report` has printed, on standard input.

    check.py finding KIND RANKS LOCATION SECONDS    the first finding of --json. SECONDS may be `any`.
    check.py timeline MESSAGES                      the arrows of --trace.

Times may be off by TOLERANCE, such as 0.05 on a quiet machine. Without that they may be 40% short and any amount too long,
since a loaded machine makes a late rank later.
"""

import json
import os
import sys
from typing import Any

TOLERANCE = float(os.environ.get("TOLERANCE", "0.4"))
# A loaded machine delays the messages by which clocks are aligned, and the quickest of the others. In microseconds.
CLOCK_ERROR = 2_000 if "TOLERANCE" in os.environ else 500_000


def finding(report: Any, kind: str, ranks: str, location: str, seconds: str) -> None:
    first = report["findings"][0]
    found = first["kind"], ",".join(map(str, first["ranks"])), report["sites"][first["site"]]["location"]
    assert found == (kind, ranks, location) and location in first["headline"], first
    if seconds != "any":
        error = first["seconds"] / float(seconds) - 1
        print(f"{first['seconds']:.3f} s for {seconds} s planted: {error:+.1%}")
        assert error >= -TOLERANCE and (error <= TOLERANCE or "TOLERANCE" not in os.environ)


def timeline(trace: Any, messages: str) -> None:
    events = trace["traceEvents"]
    starts, ends = ({event["id"]: event for event in events if event["ph"] == phase} for phase in "sf")
    assert len(starts) == int(messages) and starts.keys() == ends.keys(), (len(starts), len(ends))

    def call_at(point: Any) -> str:
        slices = (event for event in events if event["ph"] == "X" and event["tid"] == point["tid"])
        (name,) = (event["name"] for event in slices if event["ts"] <= point["ts"] <= event["ts"] + event["dur"])
        return str(name)

    for key, start in starts.items():
        assert "send" in call_at(start).lower() and call_at(ends[key]) in ("MPI_Recv", "MPI_Waitall")
        assert start["pid"] != ends[key]["pid"] and start["args"] == ends[key]["args"]
    latencies = sorted(ends[key]["ts"] - start["ts"] for key, start in starts.items())
    print(f"the quickest message took {latencies[0]:.1f} us")
    assert abs(latencies[0]) <= CLOCK_ERROR


if __name__ == "__main__":
    (finding if sys.argv[1] == "finding" else timeline)(json.load(sys.stdin), *sys.argv[2:])
