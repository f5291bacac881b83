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

from harness import ROOT, TICKLINE, Argument, Run, print_table, run, verdict

PYTHON = sys.argv[1] if sys.argv[1:] else os.environ["TICKLINE_TEST_TORCH_PYTHON"]
WORKLOAD = ROOT / "bench/python_workload.py"
PROCESSES = 5


def workload(*arguments: Argument) -> Run:
    with tempfile.TemporaryDirectory() as scratch:
        return run(PYTHON, WORKLOAD, scratch, *arguments)


def medians(job: str) -> dict[str, float]:
    results: list[dict[str, float]] = [workload(job).json() for _ in range(PROCESSES)]
    return {key: statistics.median(result[key] for result in results) for key in results[0]}


def costs() -> None:
    ranges, operators = medians("ranges"), medians("operators")
    print_table(["Statement", "ns"], [[name, f"{ns:.0f}"] for name, ns in ranges.items()])
    added = {name: ns - operators["nothing"] for name, ns in operators.items() if name != "nothing"}
    print_table(["Recorder", "ns added to an operator"], [[name, f"{ns:.0f}"] for name, ns in added.items()])
    modules = medians("modules")
    print(f"`--modules` adds {modules['with'] - modules['without']:,.0f} ns to a module's call.\n")
    lines = medians("lines")
    rows = [[depth, f"{ns:.0f}"] for depth, ns in lines.items()]
    print_table(["Frames of libraries below the user's", "ns that `--lines` adds to an operator"], rows)
    to_nvtx = ranges["range, recording"] / ranges["nvtx.annotate, no tool"]
    cheaper = ranges["record_function, no profiler"] / ranges["range, recording"]
    to_peer = added["Tickline"] / added["torch.profiler"]
    rows = [
        ["A range, at most 0.4x `nvtx.annotate`", f"{to_nvtx:.2f}x", verdict(to_nvtx <= 0.4)],
        ["A range, 30x cheaper than `record_function`", f"{cheaper:.0f}x", verdict(cheaper >= 30)],
        ["An operator, at most 0.5x torch.profiler", f"{to_peer:.2f}x", verdict(to_peer <= 0.5)],
        ["An operator's line, under 30 ns", f"{lines['3']:.0f} ns", verdict(lines["3"] < 30)],
    ]
    print_table(["Bar", "Measured", ""], rows)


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
