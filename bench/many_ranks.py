"""How time and memory grow with the number of rank files. The argument is the most files, or 1,024."""

import json
import sys
import tempfile
from pathlib import Path

from harness import TICKLINE, Argument, Run, median_run, print_table, run, verdict

STEPS, OPERATORS = 20, 100
REPEATS = 5
# Linear growth, with room for noise.
TIME_BAR = 4.4
# Holding a trace takes over a tenth of its text; the result keeps only a few numbers for each name.
MEMORY_BAR = 0.05

ON_WORKERS = """
import sys, tickline
from concurrent.futures import ProcessPoolExecutor
with ProcessPoolExecutor() as executor:
    print(len(getattr(tickline, sys.argv[1])(sys.argv[2], executor=executor).health.processes))
"""


def events() -> str:
    """Steps in which each operator launches a kernel, the last of which is a collective."""
    found = []
    for index in range(STEPS * OPERATORS):
        operator, start = index % OPERATORS, index * 100
        kernel = "ncclKernel_AllReduce" if operator == OPERATORS - 1 else f"kernel_{operator}"
        work = {"correlation": index + 1, "device": 0, "stream": 7}
        ranges = [("user_annotation", f"ProfilerStep#{index // OPERATORS}", 9, 0, OPERATORS * 100 - 1)]
        ranges = ranges if operator == 0 else []
        ranges += [
            ("cpu_op", f"aten::op_{operator}", 9, 1, 50),
            ("cuda_runtime", "cudaLaunchKernel", 9, 10, 5),
        ]
        for category, name, pid, at, length in [*ranges, ("kernel", kernel, 0, 30, 40 + index % 31)]:
            event = {"ph": "X", "cat": category, "name": name, "pid": pid, "tid": 7}
            found.append(event | {"ts": start + at, "dur": length, "args": work})
    return json.dumps(found)


def write_jobs(root: Path, counts: list[int]) -> int:
    """A folder for each count, which links to the largest one's files. Gives the size of a file."""
    text = events()
    for count in sorted(counts, reverse=True):
        (root / str(count)).mkdir()
        for rank in range(count):
            path, first = (root / str(folder) / f"rank{rank}.json" for folder in (count, max(counts)))
            if path == first:
                path.write_text(f'{{"distributedInfo": {{"rank": {rank}}}, "traceEvents": {text}}}')
            else:
                path.hardlink_to(first)
    return len(text)


def read_all(command: list[Argument], folder: Path) -> Run:
    result = run(*command, folder)
    read = result.json()
    if (read if isinstance(read, int) else len(read["health"]["processes"])) != int(folder.name):
        raise SystemExit(f"{command} did not read all of {folder}")
    return result


def measure(command: list[Argument], folders: list[Path]) -> list[Run]:
    # The folders take turns, so that a slow spell of the host does not fall on one size alone.
    rounds = [[read_all(command, folder) for folder in folders] for _ in range(REPEATS)]
    return [median_run(list(runs)) for runs in zip(*rounds, strict=True)]


def main() -> None:
    most = int(sys.argv[1]) if sys.argv[1:] else 1024
    counts = [most // 16, most // 4, most]
    commands: dict[str, list[Argument]] = {}
    for command, function in [("summary", "summarize"), ("gpu", "gpu"), ("ranks", "ranks")]:
        commands[f"`tickline {command}`"] = [TICKLINE, command, "--json"]
        commands[f"`{function}` on a process pool"] = [sys.executable, "-c", ON_WORKERS, function]
    with tempfile.TemporaryDirectory() as root:
        file_mb = write_jobs(Path(root), counts) / 1e6
        folders = [Path(root, str(count)) for count in counts]
        runs = {title: measure(command, folders) for title, command in commands.items()}

    rows = []
    for title, (few, some, many) in runs.items():
        growth = many.seconds / some.seconds
        kept = (many.peak_mb - some.peak_mb) / (counts[2] - counts[1]) / file_mb
        sizes = [f"{one.seconds:.2f} s, {one.peak_mb:.0f} MB" for one in (few, some, many)]
        met = growth <= TIME_BAR and kept <= MEMORY_BAR
        rows.append([title, *sizes, f"{growth:.1f}x", f"{kept:.1%}", verdict(met)])
    bars = [
        f"Time for four times the files (at most {TIME_BAR}x)",
        f"Memory for each further file (at most {MEMORY_BAR:.0%} of its size)",
    ]
    print_table([f"Files of {file_mb:.1f} MB", *(f"{count:,} files" for count in counts), *bars, ""], rows)


if __name__ == "__main__":
    main()
