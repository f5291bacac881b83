"""How fast large files of other profilers are read, beside those tools' own readers.

Each `formats_*.py` has a list `CASES`. The argument picks the cases that have it in their title.
"""

import importlib
import os
import sys
import tempfile
from pathlib import Path

from format_case import Case
from harness import TICKLINE, Run, disk_bytes, median_run, print_table, run, verdict

BYTES = 300e6


def summary(trace: Path) -> Run:
    # The kernel would otherwise still be writing the new file, on one of the cores.
    os.sync()
    return median_run([run(TICKLINE, "summary", trace, "--json") for _ in range(3)])


def rows(case: Case) -> tuple[list[str], list[list[str]]]:
    """Our row, and those of the peers."""
    with tempfile.TemporaryDirectory() as folder:
        trace = case.grow(Path(folder), BYTES)
        size, ours = disk_bytes(Path(folder)), summary(trace)
        peers = {title: run(*command) for title, command in case.peers(trace).items()}
    with tempfile.TemporaryDirectory() as folder:
        trace = case.grow(Path(folder), 10 * size)
        tenfold = summary(trace).seconds * 10 * size / disk_bytes(Path(folder))
    speedup, growth = min(peer.seconds for peer in peers.values()) / ours.seconds, tenfold / ours.seconds
    row = [
        case.title,
        f"{ours.json()['ranges']:,}",
        f"{ours.seconds:.2f}",
        f"{speedup:.1f}x, {verdict(speedup >= 5)}",
        f"{ours.peak_mb:.0f}, {verdict(ours.peak_mb < 150)}",
        f"{growth:.1f}x, {verdict(growth <= 11)}",
    ]
    return row, [
        [case.title, title, f"{its.seconds:.2f}", f"{its.peak_mb:,.0f}"] for title, its in peers.items()
    ]


def main(wanted: str = "") -> None:
    modules = [
        importlib.import_module(path.stem) for path in sorted(Path(__file__).parent.glob("formats_*.py"))
    ]
    measured = [rows(case) for module in modules for case in module.CASES if wanted in case.title]
    file = f"File of {BYTES / 1e6:.0f} MB"
    bars = ["Against the quickest peer (5x)", "Peak MB (150)", "Ten times the size (11x)"]
    print_table([file, "Ranges", "Seconds", *bars], [row for row, _ in measured])
    print_table([file, "Peer", "Seconds", "Peak MB"], [row for _, peers in measured for row in peers])


if __name__ == "__main__":
    main(*sys.argv[1:])
