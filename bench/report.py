"""The size of a large recording's report, and its time against that of `summary`.

The argument is the number of ranges.
"""

import resource
import shutil
import sys
import tempfile
from pathlib import Path

from harness import BENCH, TICKLINE, Argument, Run, median_run, print_table, run, verdict

REPEATS = 3
PROGRAMS = {
    "memory": "Flat, one name",
    "nested": "Nested three deep",
    "varied": "8 threads, 100,000 paths, steps and a counter",
}


def with_cpu_s(*command: Argument) -> tuple[Run, float]:
    def used_s() -> float:
        usage = resource.getrusage(resource.RUSAGE_CHILDREN)
        return usage.ru_utime + usage.ru_stime

    before_s = used_s()
    return run(*command), used_s() - before_s


def row(program: str, ranges: int, scratch: Path) -> list[str]:
    recording, page = scratch / program, scratch / "report.html"
    run(BENCH, program, recording, ranges)
    pairs = [
        (with_cpu_s(TICKLINE, "summary", recording), with_cpu_s(TICKLINE, "report", recording, "-o", page))
        for _ in range(REPEATS)
    ]
    shutil.rmtree(recording)
    summary, report = (median_run([pair[side][0] for pair in pairs]) for side in (0, 1))
    cpu_ratio = sum(pair[1][1] for pair in pairs) / sum(pair[0][1] for pair in pairs)
    ratio, size_mb = report.seconds / summary.seconds, page.stat().st_size / 1e6
    says_so = '"coarsened":["' in page.read_text()
    return [
        PROGRAMS[program],
        f"{summary.seconds:.2f} s",
        f"{report.seconds:.2f} s",
        f"{ratio:.2f}x",
        f"{cpu_ratio:.2f}x",
        f"{report.peak_mb:.0f} MB",
        f"{size_mb:.2f} MB",
        verdict(ratio <= 3 and size_mb <= 5 and says_so),
    ]


def main() -> None:
    ranges = int(sys.argv[1]) if len(sys.argv) > 1 else 10**8
    with tempfile.TemporaryDirectory() as scratch:
        rows = [row(program, ranges, Path(scratch)) for program in PROGRAMS]
    header = ["`summary`", "`report`", "Ratio", "In CPU time", "Peak memory", "Page", "At most 3x and 5 MB"]
    print_table([f"{ranges:,} ranges", *header], rows)


if __name__ == "__main__":
    main()
