"""What Python ranges and PyTorch operators cost, and how soon the table is there, beside the peers.

The interpreter is the tests' one with PyTorch, or the one given as the argument.
"""

import os
import statistics
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

from harness import (
    RELEASED,
    ROOT,
    THIS,
    TICKLINE,
    Build,
    Run,
    beside_release,
    in_turns,
    print_table,
    run,
    verdict,
)

PYTHON = sys.argv[1] if sys.argv[1:] else os.environ["TICKLINE_TEST_TORCH_PYTHON"]
WORKLOAD = ROOT / "bench/python_workload.py"
PROCESSES = 3


def workload(job: str, build: Build = THIS) -> Run:
    with tempfile.TemporaryDirectory() as scratch:
        return run("env", f"PYTHONPATH={build.site}:{THIS.site}", PYTHON, WORKLOAD, scratch, job)


def medians(results: list[dict[str, float]]) -> dict[str, float]:
    return {key: statistics.median(result[key] for result in results) for key in results[0]}


def costs() -> None:
    results = in_turns(lambda build: workload("costs", build).json(), PROCESSES)
    released, ns = medians(results[RELEASED]), medians(results[THIS])
    print_table(["ns", "Release", "Now"], [[name, f"{released[name]:.0f}", f"{ns[name]:.0f}"] for name in ns])

    def row(what: str, ours: str, other: str, bar: float | None) -> list[str]:
        ratios = {build: [one[ours] / one[other] for one in each] for build, each in results.items()}
        return beside_release(what, ratios, bar)

    plain, ours, theirs = "A range", "Added to an operator", "Added by torch.profiler"
    rows = [
        row("A range, against `nvtx.annotate`", plain, "`nvtx.annotate` with no tool", 0.4),
        row("The same against `record_function`", plain, "`record_function` with no profiler", 0.033),
        row("A range with an argument, against a plain one", "A range with an argument", plain, 2),
        row("An operator, against torch.profiler", ours, theirs, 0.3),
        row("The same with shapes", f"{ours} with shapes", f"{theirs} with shapes", 0.5),
        row(
            "The same with ever new inputs",
            "Added to `x[i]` with shapes",
            "Added to it by torch.profiler",
            None,
        ),
        row("A module's call, against a plain range", "Added to a call by `--modules`", plain, 6),
    ]
    print_table(["Ratio", "Release", "Now", "Bar"], rows)
    lines = medians([workload("lines").json() for _ in range(PROCESSES)])
    rows = [[depth, f"{added:.0f}", verdict(added < 30)] for depth, added in lines.items()]
    print_table(
        ["Frames of libraries below the user's", "ns that `--lines` adds to an operator", "Under 30"], rows
    )


def table_after_a_million() -> None:
    bare, peer = workload("million"), workload("million-profiled")
    waits, added = [], []
    for _ in range(PROCESSES):
        with tempfile.TemporaryDirectory() as scratch:
            folder = Path(scratch, "run")
            recorded = run(TICKLINE, "record", "-o", folder, "--", PYTHON, WORKLOAD, scratch, "million")
            ours: dict[str, Any] = recorded.json()
            waits.append(time.monotonic() - ours["exit_at"])
            summary = run(TICKLINE, "summary", "--json", folder)
            added.append(max(recorded.peak_mb - bare.peak_mb, 0) + summary.peak_mb)
    assert summary.json()["ranges"] >= 1_000_000
    wait, theirs = statistics.median(waits), peer.json()["table_s"]
    rows = [
        ["Tickline", f"{wait:.3f}", f"{max(added):.0f}"],
        ["torch.profiler", f"{theirs:.1f}", f"{peer.peak_mb - bare.peak_mb:.0f}"],
    ]
    print_table(["After a million operators", "Seconds to the table", "MB added"], rows)
    rows = [
        ["The table, 500x as soon", f"{theirs / wait:,.0f}x", verdict(theirs / wait >= 500)],
        ["At most 50 MB added", f"{max(added):.0f} MB", verdict(max(added) <= 50)],
    ]
    print_table(["Bar", "Measured", ""], rows)


costs()
table_after_a_million()
