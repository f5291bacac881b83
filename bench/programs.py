"""How much each profiler slows and delays three whole programs, with its default settings.

The host's speed drifts by more than the answer. So a plain and a profiled process are both kept alive,
and take turns at about a tenth of a second of work. The argument names one program.
"""

import math
import os
import random
import signal
import socket
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from harness import PEERS, ROOT, TICKLINE, Argument, print_table, run, verdict

PROGRAMS = {
    "generation": "distilgpt2's generation",
    "training": "A training loop with two workers",
    "opencl": "An OpenCL loop of short kernels",
}
OURS = "Tickline"
# How many processes, and how many turns each takes.
EFFORT = {
    OURS: (6, 50),
    "torch.profiler": (3, 10),
    "py-spy": (3, 20),
    "viztracer": (3, 10),
    "Nsight Systems": (3, 20),
}
# Student's t for 95%, by the number of processes.
REACH = {3: 4.30, 6: 2.57}
# OpenMP's threads would spin on into the other process's turn.
SPIN_MS = 5


def command(tool: str | None, program: str, scratch: Path) -> list[Argument]:
    python = sys.executable if program == "opencl" else os.environ["TICKLINE_TEST_TORCH_PYTHON"]
    script: list[Argument] = [ROOT / "bench/program_workload.py", program, scratch / "socket"]
    output = scratch / "output"
    commands: dict[str | None, list[Argument]] = {
        None: [python, *script],
        OURS: [TICKLINE, "record", "-o", output, "--", python, *script],
        "torch.profiler": [python, *script, "torch.profiler"],
        "py-spy": [PEERS / "bin/py-spy", "record", "-o", output, "--", python, *script],
        "viztracer": [
            "env",
            f"PYTHONPATH={PEERS}",
            python,
            "-m",
            "viztracer",
            "-o",
            f"{output}.json",
            *script,
        ],
        "Nsight Systems": ["nsys", "profile", "-o", output, python, *script],
    }
    return commands[tool]


@dataclass
class Delays:
    before_s: float
    setting_up_s: float
    after_s: float = math.nan


class Running:
    def __init__(self, process: subprocess.Popen[bytes], link: socket.socket, launched: float) -> None:
        self.process, self.link, self.answers = process, link, link.makefile()
        began = float(self.answers.readline())
        self.delays = Delays(began - launched, time.monotonic() - began)

    def hold(self, is_held: bool) -> None:
        os.killpg(self.process.pid, signal.SIGSTOP if is_held else signal.SIGCONT)

    def turn_s(self) -> float:
        self.link.sendall(b"+")
        return float(self.answers.readline())

    def end(self) -> None:
        start = time.monotonic()
        self.link.sendall(b".")
        self.process.wait()
        self.delays.after_s = time.monotonic() - start


@contextmanager
def running(tool: str | None, program: str) -> Iterator[Running]:
    with tempfile.TemporaryDirectory() as scratch, socket.socket(socket.AF_UNIX) as server:
        server.bind(f"{scratch}/socket")
        server.listen()
        server.settimeout(600)
        words, launched = map(str, command(tool, program, Path(scratch))), time.monotonic()
        settings = os.environ | {"KMP_BLOCKTIME": str(SPIN_MS)}
        with subprocess.Popen(
            [*words], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, env=settings, process_group=0
        ) as process:
            started = Running(process, server.accept()[0], launched)
            try:
                yield started
            finally:
                started.end()
        if tool in (None, "torch.profiler"):
            assert process.returncode == 0
        elif tool != OURS:
            assert any(output.stat().st_size > 1000 for output in Path(scratch).glob("output*")), tool
        else:
            summary = run(TICKLINE, "summary", f"{scratch}/output", "--json").json()
            assert summary["ranges"] and summary["lines"] and summary["health"]["complete"], summary["health"]
            assert "sample_rate_lowered" not in summary["health"]["codes"]


def log_slowdown(plain: Running, profiled: Running, tool: str) -> float:
    """Under ours, each side is stopped outside its turns, so that all it puts off falls into one of them.

    The peers run on, which can only flatter them, since py-spy would make up for a stop with extra samples.
    """
    stopped = [plain, profiled] if tool == OURS else []

    def turn_s(side: Running) -> float:
        for each in stopped:
            each.hold(each is not side)
        if not stopped:
            time.sleep(2 * SPIN_MS / 1000)
        return side.turn_s()

    def pair() -> float:
        seconds = {side: turn_s(side) for side in random.sample([plain, profiled], 2)}
        return math.log(seconds[profiled] / seconds[plain])

    try:
        return statistics.fmean(pair() for _ in range(EFFORT[tool][1]))
    finally:
        for each in stopped:
            each.hold(False)


def rows(program: str) -> list[list[str]]:
    tools = [tool for tool in EFFORT if (program, tool) != ("opencl", "torch.profiler")]
    logs: dict[str, list[float]] = {tool: [] for tool in tools}
    delays: dict[str | None, list[Delays]] = {tool: [] for tool in [None, *tools]}
    for repeat in range(EFFORT[OURS][0]):
        with running(None, program) as plain:
            delays[None].append(plain.delays)
            for tool in (tool for tool in tools if repeat < EFFORT[tool][0]):
                with running(tool, program) as profiled:
                    delays[tool].append(profiled.delays)
                    logs[tool].append(log_slowdown(plain, profiled, tool))

    def row(tool: str) -> list[str]:
        count, middle = len(logs[tool]), statistics.fmean(logs[tool])
        reach = REACH[count] * statistics.stdev(logs[tool]) / math.sqrt(count)
        low, slower, high = (math.expm1(middle + side * reach) for side in (-1, 0, 1))
        added = (
            statistics.median(getattr(one, part) for one in delays[tool])
            - statistics.median(getattr(one, part) for one in delays[None])
            for part in ("before_s", "setting_up_s", "after_s")
        )
        outcome = "within the interval" if low < 0.02 <= high else verdict(high < 0.02)
        cells = [f"{slower:.1%} ({low:.1%} to {high:.1%})", *(f"{seconds:.2f} s" for seconds in added)]
        return [PROGRAMS[program], tool, *cells, outcome if tool == OURS else ""]

    return [row(tool) for tool in tools]


if __name__ == "__main__":
    header = [
        "Program",
        "Profiler",
        "Slower by",
        "Before it starts",
        "In its set-up",
        "After it ends",
        "Under 2%",
    ]
    print_table(header, [row for program in sys.argv[1:] or PROGRAMS for row in rows(program)])
