"""Runs commands for their time, memory and output, and prints Markdown tables."""

import json
import os
import subprocess
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parent.parent
TICKLINE = Path(os.environ.get("BENCH_TICKLINE") or ROOT / "target/release/tickline").resolve()
BENCH = ROOT / "bench/target/release/tickline-bench"

Argument = str | Path | int


@dataclass
class Run:
    seconds: float
    peak_mb: float
    output: str

    def json(self) -> Any:
        return json.loads(self.output)


def run(*command: Argument) -> Run:
    # A child's own peak would start from this interpreter's, so a small program stands between.
    with tempfile.NamedTemporaryFile("r") as peak:
        timed = ["time", "--format=%M", f"--output={peak.name}", *map(str, command)]
        start = time.perf_counter()
        output = subprocess.run(timed, check=True, stdout=subprocess.PIPE, text=True).stdout
        return Run(time.perf_counter() - start, int(peak.read()) * 1024 / 1e6, output)


def median_run(runs: list[Run]) -> Run:
    """The run with the median time, given the highest peak of all."""
    middle = sorted(runs, key=lambda one: one.seconds)[len(runs) // 2]
    return Run(middle.seconds, max(one.peak_mb for one in runs), middle.output)


def disk_bytes(folder: Path) -> int:
    return sum(file.stat().st_size for file in folder.iterdir())


def print_table(header: list[str], rows: list[list[str]]) -> None:
    for row in [header, ["---"] * len(header), *rows]:
        print("| " + " | ".join(row) + " |")
    print()


def verdict(met: bool) -> str:
    return "met" if met else "**missed**"
