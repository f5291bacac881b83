"""Runs commands for their time, memory and output, and prints Markdown tables."""

import json
import os
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

ROOT = Path(__file__).resolve().parent.parent
TICKLINE = Path(os.environ.get("BENCH_TICKLINE") or ROOT / "target/release/tickline").resolve()
BENCH = ROOT / "bench/target/release/tickline-bench"
PEERS = ROOT / "target/bench-samplers"

Argument = str | Path | int
Result = TypeVar("Result")


@dataclass(frozen=True)
class Build:
    tickline: Path
    bench: Path
    site: Path


THIS = Build(TICKLINE, BENCH, ROOT / "target/bench-site")
_RELEASE = ROOT / "target/bench-release"
RELEASED = Build(
    _RELEASE / "target/release/tickline", _RELEASE / BENCH.relative_to(ROOT), _RELEASE / "target/bench-site"
)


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


def in_turns(measure: Callable[[Build], Result], repeats: int) -> dict[Build, list[Result]]:
    """The last release and this build alternate, so that the host's drift affects them alike."""
    pairs = [(measure(RELEASED), measure(THIS)) for _ in range(repeats)]
    return {RELEASED: [pair[0] for pair in pairs], THIS: [pair[1] for pair in pairs]}


def spread(values: list[float], unit: str) -> str:
    """The median, with the range in brackets."""
    ends = f" ({min(values):.2f} to {max(values):.2f})" if len(values) > 1 else ""
    return f"{statistics.median(values):.2f}{unit}{ends}"


def beside_release(what: str, ratios: dict[Build, list[float]], bar: float | None) -> list[str]:
    outcome = f"{bar:g}x, {verdict(statistics.median(ratios[THIS]) <= bar)}" if bar else ""
    return [what, spread(ratios[RELEASED], "x"), spread(ratios[THIS], "x"), outcome]


def disk_bytes(folder: Path) -> int:
    return sum(file.stat().st_size for file in folder.iterdir())


def print_table(header: list[str], rows: list[list[str]]) -> None:
    for row in [header, ["---"] * len(header), *rows]:
        print("| " + " | ".join(row) + " |")
    print()


def verdict(met: bool) -> str:
    return "met" if met else "**missed**"
