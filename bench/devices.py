"""What recording device work costs: the OpenCL layer on the first device, and the handler of CUPTI's buffers.

`bench/run devices 100` takes a hundredth of the work, to see that it runs.
"""

import os
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

from harness import ROOT, TICKLINE, Argument, Run, disk_bytes, median_run, print_table, run, verdict

SHRINK = int(sys.argv[1]) if len(sys.argv) > 1 else 1
KERNELS = 1_000_000 // SHRINK
BATCH = 500
REPEATS = 5


def record(folder: Path, *command: Argument) -> Run:
    return run(TICKLINE, "record", "-q", "--force", "-o", folder, "--", *command)


def summarize(folder: Path, kernels: int) -> Run:
    summary = run(TICKLINE, "summary", folder, "--json")
    assert sum(row["count"] for row in summary.json()["ops"] if row["category"] == "kernel") == kernels
    return summary


def enqueue_us(batches: Run) -> float:
    return statistics.median(map(float, batches.output.split())) / BATCH * 1e6


def opencl_rows(scratch: Path) -> list[list[str]]:
    app, folder = scratch / "opencl_app", scratch / "opencl"
    source = ROOT / "crates/tickline-cli/tests/programs/opencl_app.cpp"
    subprocess.run(["c++", "-O2", source, "-o", app, "-lOpenCL"], check=True)
    # The first run fills the driver's cache of kernels, whose compiler would otherwise set the peak.
    run(app, "enqueue", BATCH, BATCH)
    few: list[Argument] = [app, "enqueue", KERNELS // 10, BATCH]
    pairs = [(run(*few), record(folder, *few)) for _ in range(REPEATS)]
    bare_us = statistics.median(enqueue_us(bare) for bare, _ in pairs)
    added_us = statistics.median(enqueue_us(recorded) - enqueue_us(bare) for bare, recorded in pairs)
    small = [median_run([recorded for _, recorded in pairs]), summarize(folder, KERNELS // 10)]
    large = [record(folder, app, "enqueue", KERNELS, BATCH), summarize(folder, KERNELS)]

    def flat(what: str, before: Run, after: Run) -> list[str]:
        measured = f"{before.peak_mb:.0f} MB, then {after.peak_mb:.0f} MB"
        title = f"Peak of {what}, {KERNELS // 10:,} and {KERNELS:,} kernels"
        return [title, measured, "within 8 MB", verdict(after.peak_mb <= before.peak_mb + 8)]

    return [
        [
            f"Added to an enqueue of {bare_us:.2f} us",
            f"{added_us:.2f} us",
            "at most 2 us",
            verdict(added_us <= 2),
        ],
        flat("the recorded program", small[0], large[0]),
        flat("`summary`", small[1], large[1]),
        ["On disk, a kernel with its call", f"{disk_bytes(folder) / KERNELS:.0f} bytes", "", ""],
    ]


def cupti_row(scratch: Path) -> list[str]:
    """The fake fills the buffers. The time is that of our callback, with NVIDIA's own iterator in it."""
    fakes, folder = scratch / "fakes", scratch / "cuda"
    subprocess.run([ROOT / "crates/tickline-device/tests/fakes/tracing/build", fakes, "13"], check=True)
    os.environ.update(FAKE_CUPTI="flood", TICKLINE_CUPTI=str(fakes / "libcupti.so.13"))
    command: list[Argument] = [fakes / "app", "init", f"kernel={2 * KERNELS}", "nap", "report"]
    reports = [record(folder, *command).json() for _ in range(REPEATS)]
    summarize(folder, 2 * KERNELS)
    rate = statistics.median(report["records"] / report["callbacks_s"] for report in reports) / 1e6
    return [
        "CUPTI's buffers, on a fake",
        f"{rate:.1f} million records a second",
        "at least 5",
        verdict(rate >= 5),
    ]


with tempfile.TemporaryDirectory() as name:
    print_table(["What", "Measured", "Bar", ""], [*opencl_rows(Path(name)), cupti_row(Path(name))])
