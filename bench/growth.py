"""What ten times the job costs in CPU time, peak memory and disk, for each shape of job and each command.

The argument is a regular expression for the jobs to measure, or all. Each figure goes to standard error.
"""

import os
import re
import signal
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import growth_traces
from cpp import compile_with
from harness import THIS, TICKLINE, Argument, print_table, verdict

GROWTH = 10
# Sorting adds a little to linear growth, and caches that no longer hold the job add more.
BAR = 20
# A command is stopped at either limit, and its ratios are then lower bounds.
MOST_CPU_S, MOST_FILE_KIB = 20, 1 << 19
STOPPED = (128 + signal.SIGXCPU, 128 + signal.SIGXFSZ)

# The smaller size of each shape in growth_load.cpp.
PROGRAMS = {
    "flat": 50_000,
    "bursts": 30,
    "killed": 30_000,
    "live-threads": 100,
    "passing-threads": 1000,
    "names": 5000,
    "long-names": 1000,
    "long-arguments": 1000,
    "deep": 5000,
    "deep-names": 3000,
    "never-ended": 2000,
    "steps": 5000,
    "full-steps": 30,
    "in-flight": 100_000,
    "pauses": 5000,
    "counters": 2000,
    "ranks": 10,
    "forks": 50,
    "abrupt-forks": 50,
}
TRACE_ITEMS = 3000

# INPUT is the job, and OUTPUT a path that does not exist.
READERS = {
    "summary": "summary INPUT",
    "summary --json": "summary INPUT --json",
    "summary --tree": "summary INPUT --tree",
    **{f"summary --by {key}": f"summary INPUT --by {key}" for key in ["type", "shape", "thread", "step"]},
    "steps": "steps INPUT",
    "memory": "memory INPUT",
    "gpu": "gpu INPUT",
    "ranks": "ranks INPUT",
    "diff": "diff INPUT INPUT",
    "report": "report INPUT -o OUTPUT",
    **{
        f"export {form}": f"export INPUT --format {form} -o OUTPUT"
        for form in ["perfetto", "chrome", "parquet", "csv", "folded", "mindspore"]
    },
}
MEASURES = ["CPU time", "Peak memory", "Disk"]


@dataclass
class Cost:
    cpu_s: float
    peak_bytes: int
    disk_bytes: int
    was_stopped: bool
    refusal: str | None

    def __str__(self) -> str:
        figures = f"{self.cpu_s:.3f} s, {self.peak_bytes / 1e6:.0f} MB, {self.disk_bytes / 1e3:,.0f} kB"
        return figures + (f" ({self.refusal})" if self.refusal else "")


def size_of(path: Path) -> int:
    return sum(file.stat().st_size for file in [path, *path.rglob("*")] if file.is_file())


def cost_of(words: list[Argument], output: Path) -> Cost:
    """What is printed counts as disk too. GNU time has the peak, and bash the CPU time to the millisecond."""
    printed, peak = output.with_name("printed"), output.with_name("peak")
    script = f'ulimit -S -c 0 -t {MOST_CPU_S} -f {MOST_FILE_KIB}; TIMEFORMAT="%U %S"; time "$@" > "$0"'
    timed: list[Argument] = ["bash", "-c", script, printed, "time", "-qf%M", f"-o{peak}", TICKLINE, *words]
    done = subprocess.run(list(map(str, timed)), stderr=subprocess.PIPE, text=True, check=False)
    *said, times = done.stderr.splitlines()
    if done.returncode not in (0, 1, *STOPPED) and "killed" not in words:
        raise SystemExit(f"{words} ended with status {done.returncode}: {done.stderr}")
    return Cost(
        cpu_s=sum(float(part.replace(",", ".")) for part in times.split()),
        peak_bytes=1024 * int(peak.read_text()),
        disk_bytes=size_of(output) + size_of(printed),
        was_stopped=done.returncode in STOPPED,
        refusal=said[-1] if done.returncode == 1 else None,
    )


def read(command: str, job: Path) -> Cost:
    with tempfile.TemporaryDirectory(dir=job.parent) as folder:
        paths = {"INPUT": job, "OUTPUT": Path(folder, "output")}
        return cost_of([paths.get(word, word) for word in command.split()], paths["OUTPUT"])


def costs(kind: str, shape: str, program: Path) -> Iterator[tuple[str, list[Cost]]]:
    """Each command, with what it costs at both sizes."""
    with tempfile.TemporaryDirectory(dir=program.parent) as folder:
        jobs = {scale: Path(folder, f"times-{scale}") for scale in (1, GROWTH)}
        if kind == "recording":
            # The smaller jobs are over within a few samples, so whether they got any would decide the ratios.
            record: list[Argument] = ["record", "--quiet", "--sample-rate", "0", "-o"]
            runs = {
                job: [*record, job, program, shape, PROGRAMS[shape] * scale] for scale, job in jobs.items()
            }
            yield "record", [cost_of(words, job) for job, words in runs.items()]
        else:
            for scale, job in jobs.items():
                growth_traces.write(shape, TRACE_ITEMS * scale, job)
        for title, command in READERS.items():
            yield title, [read(command, job) for job in jobs.values()]


def row(kind: str, shape: str, program: Path) -> list[str]:
    """The largest ratio of each measure, with the command that has it."""
    ratios: list[list[tuple[float, str]]] = [[] for _ in MEASURES]
    is_met = True
    for command, (one, ten) in costs(kind, shape, program):
        print(f"{kind} {shape}, {command}: {one} to {ten}", file=sys.stderr)
        if one.refusal and ten.refusal:
            continue
        # A command that gives up on the larger job alone would look cheap.
        remark = " (stopped)" if ten.was_stopped else " (refused)" if ten.refusal else ""
        is_met &= not remark
        figures = [(cost.cpu_s, cost.peak_bytes, cost.disk_bytes) for cost in (one, ten)]
        for found, small, large in zip(ratios, *figures, strict=True):
            found += [(large / small, f"`{command}`{remark}")] if small else []
    worst = [max(found) for found in ratios]
    size = PROGRAMS[shape] if kind == "recording" else TRACE_ITEMS
    cells = [f"{ratio:.1f}x, {command}" for ratio, command in worst]
    return [f"{kind} `{shape}`", f"{size:,}", *cells, verdict(is_met and max(worst)[0] <= BAR)]


def main() -> None:
    # Each segment repeats some of what came before, so these small jobs must fill many, as large ones do.
    os.environ["TICKLINE_SEGMENT_SIZE"] = "200kB"
    wanted = re.compile(sys.argv[1] if sys.argv[1:] else "")
    jobs = [("recording", shape) for shape in PROGRAMS] + [("trace", shape) for shape in growth_traces.SHAPES]
    with tempfile.TemporaryDirectory() as folder:
        program = compile_with(THIS, Path(folder), "growth_load")
        rows = [row(kind, shape, program) for kind, shape in jobs if wanted.search(f"{kind} {shape}")]
    print_table(["Job", "Smaller size", *MEASURES, f"At most {BAR}x"], rows)


if __name__ == "__main__":
    main()
