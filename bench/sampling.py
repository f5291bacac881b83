"""What sampling at 100 Hz costs and how right it is, beside py-spy and Austin."""

import bisect
import json
import math
import os
import random
import re
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from harness import PEERS, ROOT, TICKLINE, Argument, print_table, run, verdict

TORCH_PYTHON = os.environ["TICKLINE_TEST_TORCH_PYTHON"]

Profiler = Callable[[Path], list[Argument]]
PROFILERS: dict[str, Profiler] = {
    "Tickline": lambda out: [TICKLINE, "record", "--quiet", "-o", out, "--"],
    "py-spy": lambda out: [
        PEERS / "bin/py-spy",
        "record",
        "--rate=100",
        "--idle",
        "--format=raw",
        "-o",
        out,
        "--",
    ],
    "Austin": lambda out: [PEERS / "bin/austin", "--interval=10ms", "-o", out],
}
TURN_S = 0.12


@dataclass
class Sampled:
    profiler: subprocess.Popen[bytes]
    output: Path
    truth: Path

    def finish(self) -> Any:
        """What the workload measured."""
        self.profiler.wait()
        return json.loads(self.truth.read_text())

    def cpu_s(self) -> float:
        threads = Path(f"/proc/{self.profiler.pid}/task").iterdir()
        return sum(int((thread / "schedstat").read_text().split()[0]) for thread in threads) / 1e9

    def cpu_share(self, after_s: float, seconds: float) -> float:
        time.sleep(after_s)
        before = self.cpu_s()
        time.sleep(seconds)
        return (self.cpu_s() - before) / seconds if self.profiler.poll() is None else math.nan

    def folded(self) -> list[tuple[str, float]]:
        path = self.output
        if path.is_dir():
            run(TICKLINE, "export", self.output, "--format=folded", "-o", path := path.with_suffix(".folded"))
        lines = [line.rpartition(" ") for line in path.read_text().splitlines() if line and line[0] != "#"]
        return [(stack, float(weight)) for stack, _, weight in lines]


@contextmanager
def sampled(name: str, workload: str, seconds: float, python: str = sys.executable) -> Iterator[Sampled]:
    with tempfile.TemporaryDirectory() as scratch:
        output, truth = Path(scratch, "output"), Path(scratch, "truth.json")
        words = [
            *PROFILERS[name](output),
            python,
            ROOT / "bench/sampling_workload.py",
            workload,
            seconds,
            truth,
        ]
        with subprocess.Popen(
            [*map(str, words)], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
        ) as profiler:
            yield Sampled(profiler, output, truth)


def slowdown(name: str, seconds: float) -> tuple[float, float]:
    """With its 95% error. The profiler is stopped and continued in turn, so that any drift cancels."""
    turns: list[dict[bool, tuple[float, float]]] = []
    with sampled(name, "busy", seconds + 2) as program:
        time.sleep(1)
        while len(turns) * 2 * TURN_S < seconds * 0.95:
            pair = {}
            for is_on in random.sample([False, True], 2):
                program.profiler.send_signal(signal.SIGCONT if is_on else signal.SIGSTOP)
                start = time.monotonic()
                time.sleep(TURN_S)
                pair[is_on] = (start + 0.01, time.monotonic())
            turns.append(pair)
        program.profiler.send_signal(signal.SIGCONT)
        moments = program.finish()

    def piece_s(start: float, end: float) -> float | None:
        first, last = bisect.bisect(moments, start), bisect.bisect(moments, end) - 1
        return (moments[last] - moments[first]) / (last - first) if last > first else None

    # py-spy may be stopped while it holds the program.
    pairs = [(piece_s(*turn[True]), piece_s(*turn[False])) for turn in turns]
    changes = sorted(on / off - 1 for on, off in pairs if on and off)
    reach = round(0.98 * len(changes) ** 0.5)
    middle = len(changes) // 2
    return changes[middle], (changes[middle + reach] - changes[middle - reach]) / 2


def impossible_share(stacks: list[tuple[str, float]]) -> float:
    """Of the computation's stacks."""
    possible = {"", "left", "right", "left left_leaf", "right right_leaf"}
    computing = [(stack.partition("compute")[2], weight) for stack, weight in stacks if "compute" in stack]
    calls = [
        (" ".join(re.findall(r"\b(?:left|right)(?:_leaf)?\b", stack)), weight) for stack, weight in computing
    ]
    return sum(weight for path, weight in calls if path not in possible) / sum(weight for _, weight in calls)


def share_error(stacks: list[tuple[str, float]], truth: dict[str, float]) -> float:
    found = {
        name: sum(weight for stack, weight in stacks if re.search(rf"\b{name}\b", stack)) for name in truth
    }
    return max(abs(found[name] / sum(found.values()) - truth[name] / sum(truth.values())) for name in truth)


def summary_error(recording: Path, truth: dict[str, float]) -> float:
    """The largest error in the share of a phase's lines or of its state."""
    summary, whole = run(TICKLINE, "summary", recording, "--json").json(), sum(truth.values())
    thread, errors = summary["threads"][0], []
    phases = {"compute": "compute|left.*|right.*", "nap": "nap", "wait": "wait"}
    states = {"compute": ["running_s", "runnable_s"], "nap": ["sleep_s"], "wait": ["lock_s"]}
    for name, functions in phases.items():
        lines_s = sum(
            line["wall_s"] for line in summary["lines"] if re.fullmatch(functions, line["function"])
        )
        errors += [
            abs(found_s - truth[name]) / whole for found_s in [lines_s, sum(map(thread.get, states[name]))]
        ]
    return max(errors)


def measure(name: str) -> dict[str, tuple[float, str]]:
    is_ours = name == "Tickline"
    slower, error = slowdown(name, 60 if is_ours else 20)
    with sampled(name, "mixed", 50) as program:
        cpu, truth = program.cpu_share(1, 45), program.finish()
        stacks = program.folded()
        off = summary_error(program.output, truth) if is_ours else share_error(stacks, truth)
    with sampled(name, "idle", 7) as program:
        idle_cpu = program.cpu_share(2, 4)
    with sampled(name, "waits", 4) as program:
        failed, waits = program.finish()
    impossible = impossible_share(stacks)
    return {
        "Slowdown of the program, under 1%": (slower / 0.01, f"{slower:.1%} ±{100 * error:.1f}"),
        "Own CPU, under 1.5% of a core": (cpu / 0.015, f"{cpu:.2%}"),
        "The same with 200 idle threads, under 5%": (
            idle_cpu / 0.05,
            "ended early" if math.isnan(idle_cpu) else f"{idle_cpu:.1%}",
        ),
        "Stacks that cannot have existed, under 0.5%": (impossible / 0.005, f"{impossible:.2%}"),
        "Waits that fail with `EINTR`, none": (failed, f"{failed} of {waits}"),
        "A share after 5,000 samples, within 2 points": (off / 0.02, f"{100 * off:.1f}"),
    }


def samples_bytes(recording: Path) -> int:
    return max(segment.stat().st_size for segment in recording.glob("*.seg") if is_samplers(segment))


def is_samplers(segment: Path) -> bool:
    """No other stream has a block of samples."""
    with segment.open("rb") as file:
        return b"TLBK\x04" in file.read(1 << 16)


def training_rows() -> list[list[str]]:
    with sampled("Tickline", "training", 75, TORCH_PYTHON) as program:
        time.sleep(25)
        before = samples_bytes(program.output)
        cpu = program.cpu_share(0, 45)
        mb_an_hour = (samples_bytes(program.output) - before) / 45 * 3600 / 1e6
    return [
        ["Own CPU, under 1.5% of a core", f"{cpu:.2%}", verdict(cpu < 0.015)],
        ["Samples on disk, under 20 MB an hour", f"{mb_an_hour:.1f} MB", verdict(mb_an_hour < 20)],
    ]


results = {name: measure(name) for name in PROFILERS}
rows = [
    [bar, *(results[name][bar][1] for name in PROFILERS), verdict(used < 1)]
    for bar, (used, _) in results["Tickline"].items()
]
print_table(["Bar", *PROFILERS, ""], rows)
print_table(["A training loop with two workers", "Tickline", ""], training_rows())
