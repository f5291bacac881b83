"""What the stopwatch costs, and how well the device timer reads a kernel on the first OpenCL device.

The argument is the number of launches.
"""

import statistics
import sys

from harness import BENCH, print_table, run, verdict


def main(launches: int) -> None:
    rounds = run(BENCH, "stopwatch", "", launches * 20_000).json()
    ns = {name: statistics.median(one[name] for one in rounds) for name in rounds[0]}
    ratio = statistics.median(one["enabled"] / one["instants"] for one in rounds)
    cost = f"{ratio:.2f}x ({ns['enabled']:.1f} ns against {ns['instants']:.1f})"
    rows = [
        ["A stopwatch's start and stop, against two `Instant::now()`", cost, "under 1x", verdict(ratio < 1)],
        ["The same, disabled", f"{ns['disabled']:.1f} ns", "", ""],
    ]

    timed = run(BENCH, "device-timer", "", launches).json()
    for what, key in (
        ("Device timer on a 20 ms kernel, against its own event", "plain"),
        ("The same, held", "held"),
    ):
        errors = [100 * (ours_s / own_s - 1) for ours_s, own_s in timed[key]]
        middle = statistics.median(errors)
        measured = f"{middle:+.2f}% ({min(errors):+.2f} to {max(errors):+.2f})"
        rows.append([what, measured, "within 2%", verdict(abs(middle) <= 2)])
    print(f"Device: {timed['device']}\n")
    print_table(["What", "Measured", "Bar", ""], rows)


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 100)
