"""What a range costs while its thread has the physical core to itself, and while it shares that core."""

import statistics
import tempfile
from pathlib import Path

from cpp import compile_with
from harness import BENCH, THIS, TICKLINE, Argument, print_table, run

PROCESSES = 10
ROUNDS = 5000
# How many times as long as at its fastest the probe takes.
ALONE, SHARED = 1.15, 1.4
LEAST_ROUNDS = 100


def rows(scratch: Path, command: list[Argument], bars: dict[str, float]) -> list[list[str]]:
    record: list[Argument] = [TICKLINE, "record", "-q", "--force", "-o", scratch / "run"]
    rounds: list[list[int]] = [one for _ in range(PROCESSES) for one in run(*record, *command, ROUNDS).json()]
    fastest = statistics.quantiles([one[0] for one in rounds], n=1000)[0]
    alone = [one for one in rounds if max(one[0], one[-1]) <= ALONE * fastest]
    shared = [one for one in rounds if min(one[0], one[-1]) >= SHARED * fastest]

    def cost(some: list[list[int]], column: int) -> str:
        if len(some) < LEAST_ROUNDS:
            return "too few rounds"
        ratio = statistics.median(one[column] / one[1] for one in some)
        return f"{ratio:.2f}x, in {len(some) / len(rounds):.0%} of rounds"

    return [
        [title, f"{bar:g}x", cost(alone, column), cost(shared, column)]
        for column, (title, bar) in enumerate(bars.items(), start=2)
    ]


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder)
        program = compile_with(THIS, scratch, "shared_core")
        rust = rows(scratch, [BENCH, "rounds", ""], {"`range!`": 1.1, "`next()`": 0.6})
        cpp = rows(scratch, [program], {"`TICKLINE_RANGE`": 1.2, "`Range`": 1.2, "NVTX, 50 names": 1.25})
    print_table(["Against the floor", "Bar", "With the core to itself", "On a shared core"], rust + cpp)


if __name__ == "__main__":
    main()
