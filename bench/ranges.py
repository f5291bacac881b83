"""What recording costs, what it loses and how fast it reads back."""

import random
import re
import resource
import shutil
import socket
import statistics
import subprocess
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

from harness import (
    BENCH,
    PEERS,
    RELEASED,
    THIS,
    TICKLINE,
    Build,
    beside_release,
    disk_bytes,
    in_turns,
    print_table,
    run,
    spread,
    verdict,
)

TRACY_CAPTURE = PEERS / "iree/_runtime_libs_tracy/iree-tracy-capture"
TRACY_RANGES = 5_000_000
REPEATS = 5


def summary(folder: Path) -> Any:
    return run(TICKLINE, "summary", folder, "--json").json()


def ratio(result: Any, clock: str) -> float:
    if clock == "process":
        # What other threads do during the floor's rounds is the rest of the body's work.
        return float((result["body"][clock] + result["floor"][clock]) / result["floor"]["thread"] - 1)
    return float(result["body"][clock] / result["floor"][clock])


def at_most(what: str, values: list[float], bar: float, unit: str) -> list[str]:
    return [what, spread(values, unit), f"at most {bar:g}{unit}", verdict(statistics.median(values) <= bar)]


def cost_rows(costs: dict[Build, list[Any]]) -> list[list[str]]:
    def row(what: str, of_results: Callable[[Any], float], bar: float | None) -> list[str]:
        return beside_release(what, {build: [*map(of_results, each)] for build, each in costs.items()}, bar)

    return [
        row("`range!`, 100 million sustained", lambda results: ratio(results["range"], "wall"), 1.1),
        row("The same with the drain's CPU", lambda results: ratio(results["range"], "process"), 1.3),
        row(
            "Two threads at once, thread CPU",
            lambda results: max(ratio(thread, "thread") for thread in results["two threads"]),
            1.25,
        ),
        row("`Range::new`", lambda results: ratio(results["plain"], "wall"), None),
        row("`next()`", lambda results: ratio(results["next"], "wall"), 0.6),
    ]


def lost_to_kill(folder: Path, lines: int) -> int:
    with subprocess.Popen([BENCH, "until-killed", folder], stdout=subprocess.PIPE, text=True) as program:
        assert program.stdout
        reports = [program.stdout.readline() for _ in range(lines)]
        program.kill()
        finished = int([*reports, *program.stdout][-1])
    return max(0, finished - int(summary(folder)["ranges"]))


def overhead_error_pct(folder: Path) -> float:
    gap_s = run(BENCH, "gap", folder, 100_000).json()
    return float(100 * abs(summary(folder)["health"]["overhead_s"] / gap_s - 1))


def data_mb(build: Build, folder: Path) -> float:
    """The peak of a summary's anonymous memory, which leaves out the pages of the command's own file."""
    peak_kib = 0
    with subprocess.Popen([build.tickline, "summary", folder], stdout=subprocess.DEVNULL) as reader:
        while reader.poll() is None:
            found = re.search(r"RssAnon:\s*(\d+)", Path(f"/proc/{reader.pid}/status").read_text())
            peak_kib = max(peak_kib, int(found[1]) if found else 0)
    return peak_kib * 1024 / 1e6


def reading_row(title: str, program: str, scratch: Path) -> list[str]:
    """Each build reads a recording of its own."""
    folders = {RELEASED: scratch / "released", THIS: scratch / "this"}
    for build, folder in folders.items():
        run(build.bench, program, folder, 10**8)
    reads = in_turns(lambda build: run(build.tickline, "summary", folders[build], "--json"), REPEATS)
    data = ", now ".join(f"{data_mb(build, folder):.1f}" for build, folder in folders.items())
    for folder in folders.values():
        shutil.rmtree(folder)
    assert all(read.json()["ranges"] >= 10**8 - 1 for each in reads.values() for read in each)
    gains = [old.seconds / new.seconds for old, new in zip(reads[RELEASED], reads[THIS], strict=True)]
    speeds = (f"{100 / statistics.median(read.seconds for read in each):.0f}" for each in reads.values())
    peaks = ", now ".join(f"{max(read.peak_mb for read in each):.0f}" for each in reads.values())
    return [title, *speeds, spread(gains, "x"), verdict(statistics.median(gains) >= 3), peaks, data]


def recording_rows(costs: list[Any], scratch: Path) -> list[list[str]]:
    small, large = (run(BENCH, "memory", scratch / str(n), n).json() / 1e6 for n in (10**6, 10**8))
    run(BENCH, "jittered", scratch / "jittered", 10**6)
    moments = random.Random(1)
    lost = sum(lost_to_kill(scratch / f"kill{i}", moments.randrange(1, 3000)) for i in range(20))
    # Each run lasts a few milliseconds, so it takes more of them.
    errors = [overhead_error_pct(scratch / f"gap{i}") for i in range(25)]
    return [
        at_most(
            "`range!` while not recording", [results["off"]["body"]["wall"] for results in costs], 1, " ns"
        ),
        at_most("Extra resident memory, 1 million ranges", [small], 16, " MB"),
        at_most("Extra resident memory, 100 million ranges", [large], 16, " MB"),
        at_most("Disk for a range of 2 to 20 us", [disk_bytes(scratch / "jittered") / 10**6], 4.5, " bytes"),
        at_most("Disk for an empty range", [disk_bytes(scratch / str(10**8)) / 10**8], 4.5, " bytes"),
        ["Finished ranges lost in 20 kills", str(lost), "none", verdict(lost == 0)],
        at_most("Error of `overhead_s`, 100,000 empty ranges", errors, 30, "%"),
    ]


def tracy(scratch: Path) -> Any:
    """Its capture tool drains it over loopback, and that tool's CPU time counts as the drain's does."""

    def children_ns() -> float:
        usage = resource.getrusage(resource.RUSAGE_CHILDREN)
        return (usage.ru_utime + usage.ru_stime) * 1e9

    with socket.create_server(("127.0.0.1", 0)) as free:
        port = str(free.getsockname()[1])
    command = [str(TRACY_CAPTURE), "-f", "-o", str(scratch / "capture.tracy"), "-a", "127.0.0.1", "-p", port]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as capture:
        result = run("env", f"TRACY_PORT={port}", BENCH, "tracy", scratch, TRACY_RANGES // 10).json()
        before_ns = children_ns()
        assert capture.wait() == 0
    result["body"]["process"] += (children_ns() - before_ns) / TRACY_RANGES
    return result


def peer_rows(costs: list[Any], scratch: Path) -> list[list[str]]:
    peers = [run(BENCH, "peers", scratch).json() | {"Tracy": tracy(scratch)} for _ in range(REPEATS)]

    def row(title: str, results: list[Any]) -> list[str]:
        ns = statistics.median(result["body"]["wall"] for result in results)
        ratios = (statistics.median(ratio(result, c) for result in results) for c in ("wall", "process"))
        return [title, f"{ns:.1f}", *(f"{value:.2f}x" for value in ratios)]

    ours = row("Tickline `range!`", [results["range"] for results in costs])
    names = ("Tracy", "puffin", "fastrace", "tracing-chrome")
    return [ours, *(row(name, [results[name] for results in peers]) for name in names)]


def costs_of(build: Build) -> Any:
    with tempfile.TemporaryDirectory() as folder:
        return run(build.bench, "costs", folder).json()


def main() -> None:
    costs = in_turns(costs_of, REPEATS)
    print(f"Floor: {statistics.median(each['range']['floor']['wall'] for each in costs[THIS]):.1f} ns\n")
    print_table(["Against the floor", "Release", "Now", "Bar"], cost_rows(costs))
    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder)
        print_table(["What", "Measured", "Bar", ""], recording_rows(costs[THIS], scratch))
        memory = ["Peak MB", "Of that, data"]
        print_table(
            ["`summary`, million ranges a second", "Release", "Now", "As fast", "At least 3x", *memory],
            [reading_row("Flat", "memory", scratch), reading_row("Nested three deep", "nested", scratch)],
        )
        header = ["Recorder", "ns a range", "Against the floor", "With all the CPU time"]
        print_table(header, peer_rows(costs[THIS], scratch))


if __name__ == "__main__":
    main()
