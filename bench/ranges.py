"""What recording costs, what it loses and how fast it reads back."""

import random
import statistics
import subprocess
import tempfile
from pathlib import Path
from typing import Any

from harness import BENCH, ROOT, TICKLINE, disk_bytes, median_run, print_table, run, verdict

NVTX_COST = ROOT / "bench/target/nvtx_cost"
REPEATS = 5


def summary(folder: Path) -> Any:
    return run(TICKLINE, "summary", folder, "--json").json()


def ratio(result: Any, clock: str) -> float:
    return float(result["body"][clock] / result["floor"][clock])


def at_most(what: str, values: list[float], bar: float, unit: str) -> list[str]:
    middle = statistics.median(values)
    spread = f" ({min(values):.2f} to {max(values):.2f})" if len(values) > 1 else ""
    return [what, f"{middle:.2f}{unit}{spread}", f"at most {bar:g}{unit}", verdict(middle <= bar)]


def cost_rows(costs: list[Any], scratch: Path) -> list[list[str]]:
    def ratios(name: str, clock: str) -> list[float]:
        return [ratio(results[name], clock) for results in costs]

    def nvtx(names: int) -> float:
        floor, cost = run(
            TICKLINE, "record", "-q", "--force", "-o", scratch / "nvtx", NVTX_COST, names
        ).json()
        return float(cost / floor)

    drain = [
        (result["body"]["process"] - result["body"]["thread"]) / result["floor"]["thread"]
        for result in (results["range"] for results in costs)
    ]
    two = [max(ratio(thread, "thread") for thread in results["two threads"]) for results in costs]
    return [
        at_most("`range!`, 100 million sustained", ratios("range", "wall"), 1.10, "x"),
        at_most("The same with the drain's CPU", ratios("range", "process"), 1.7, "x"),
        at_most("The drain's CPU alone, as a goal", drain, 0.25, "x"),
        at_most("Two threads at once, thread CPU", two, 1.25, "x"),
        at_most("`next()`", ratios("next", "wall"), 0.6, "x"),
        at_most(
            "`range!` while not recording", [results["off"]["body"]["wall"] for results in costs], 1, " ns"
        ),
        at_most("NVTX push and pop, 50 names", [nvtx(50) for _ in range(REPEATS)], 1.3, "x"),
        at_most("NVTX push and pop, 5,000 names", [nvtx(5000) for _ in range(REPEATS)], 2, "x"),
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


def reading_speed(folder: Path) -> tuple[float, float]:
    """Millions of ranges a second, and peak MB."""
    read = median_run([run(TICKLINE, "summary", folder, "--json") for _ in range(REPEATS)])
    return read.json()["ranges"] / read.seconds / 1e6, read.peak_mb


def recording_rows(scratch: Path) -> list[list[str]]:
    small, large = (run(BENCH, "memory", scratch / str(n), n).json() / 1e6 for n in (10**6, 10**8))
    run(BENCH, "jittered", scratch / "jittered", 10**6)
    moments = random.Random(1)
    lost = sum(lost_to_kill(scratch / f"kill{i}", moments.randrange(1, 3000)) for i in range(20))
    run(BENCH, "nested", scratch / "nested", 10**8)
    speed, peak_mb = reading_speed(scratch / str(10**8))
    nested_speed, _ = reading_speed(scratch / "nested")
    # Each run lasts a few milliseconds, so it takes more of them.
    errors = [overhead_error_pct(scratch / f"gap{i}") for i in range(25)]
    return [
        at_most("Extra resident memory, 1 million ranges", [small], 16, " MB"),
        at_most("Extra resident memory, 100 million ranges", [large], 16, " MB"),
        at_most("Disk for a range of 2 to 20 us", [disk_bytes(scratch / "jittered") / 10**6], 4.5, " bytes"),
        at_most("Disk for an empty range", [disk_bytes(scratch / str(10**8)) / 10**8], 4.5, " bytes"),
        ["Finished ranges lost in 20 kills", str(lost), "none", verdict(lost == 0)],
        [
            "`summary` of 100 million ranges",
            f"{speed:.0f} million a second",
            "at least 50",
            verdict(speed >= 50),
        ],
        at_most("Its peak memory", [peak_mb], 100, " MB"),
        ["The same, nested three deep", f"{nested_speed:.0f} million a second", "", ""],
        at_most("Error of `overhead_s`, 100,000 empty ranges", errors, 30, "%"),
    ]


def peer_rows(costs: list[Any]) -> list[list[str]]:
    titles = {"range": "Tickline `range!`", "plain": "Tickline `Range::new`"}
    titles |= {peer: peer for peer in ("Tracy", "puffin", "fastrace", "tracing-chrome")}

    def row(name: str) -> list[str]:
        ns = statistics.median(results[name]["body"]["wall"] for results in costs)
        ratios = (
            statistics.median(ratio(results[name], c) for results in costs) for c in ("wall", "process")
        )
        return [titles[name], f"{ns:.1f}", *(f"{value:.2f}x" for value in ratios)]

    return [row(name) for name in titles]


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder)
        costs = [run(BENCH, "costs", scratch / f"costs{i}").json() for i in range(REPEATS)]
        print(f"Floor: {statistics.median(results['range']['floor']['wall'] for results in costs):.1f} ns\n")
        print_table(["What", "Measured", "Bar", ""], cost_rows(costs, scratch) + recording_rows(scratch))
        print_table(
            ["Recorder", "ns a range", "Against the floor", "With all threads' CPU"], peer_rows(costs)
        )


if __name__ == "__main__":
    main()
