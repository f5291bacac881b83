"""How well the benchmark loop reads a known time, and what a range costs while the tap is on.

The argument is the number of ranges in a round.
"""

import statistics
import sys

from harness import BENCH, ROOT, print_table, run, verdict

IDLE_TOOL = ROOT / "bench/target/idle_tool.so"
REPEATS = 5
SPIN_S = 10e-6


def main(count: int) -> None:
    spins = [run(BENCH, "spin", "").json() for _ in range(REPEATS)]
    rows = []
    for what, key in [
        ("Median", "bare_s"),
        ("Median, with a range inside", "marked_s"),
        ("That range", "range_s"),
    ]:
        errors = [100 * (spin[key] / SPIN_S - 1) for spin in spins]
        middle = statistics.median(errors)
        # The bar is for the headline. A range is a mean, with the calls into the breakdown in it.
        bar = ["within 1%", verdict(abs(middle) <= 1)] if key != "range_s" else ["", ""]
        rows.append([what, f"{middle:+.2f}% ({min(errors):+.2f} to {max(errors):+.2f})", *bar])
    print_table(["A 10 us spin", "Error", "Bar", ""], rows)

    rows = []
    for what, tool, scenario in [
        ("In a breakdown", "", "breakdown"),
        ("To an idle NVTX tool", IDLE_TOOL, "unrecorded"),
    ]:
        costs = [
            run("env", f"NVTX_INJECTION64_PATH={tool}", BENCH, scenario, "", count).json()
            for _ in range(REPEATS)
        ]
        ns = statistics.median(cost["body"]["wall"] for cost in costs)
        ratio = statistics.median(cost["body"]["wall"] / cost["floor"]["wall"] for cost in costs)
        rows.append([what, f"{ns:.0f}", f"{ratio:.1f}x"])
    print_table(["One range", "ns", "Against two clock reads"], rows)


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 500_000)
