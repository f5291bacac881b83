"""What a range costs through the C++ headers and the library that `tickline sdk` installs, and by NVTX."""

import os
import re
import statistics
import tempfile
from pathlib import Path

from harness import RELEASED, ROOT, THIS, Argument, Build, beside_release, in_turns, print_table, run

ROUNDS = 20
RANGES = 1_000_000
REPEATS = 5
# Each form's title and bar. A number is that of NVTX's names.
FORMS = {
    "macro": ('`TICKLINE_RANGE("solve")`', 1.2),
    "object": ('`Range{"solve"}`', 1.2),
    "string": ("`Range{std::string}`", None),
    "format": ('`TICKLINE_RANGE("step %d", i)`', 4),
    "50": ("NVTX push and pop, 50 names", 1.25),
    "5000": ("NVTX push and pop, 5,000 names", 2),
}


def compile_with(build: Build, scratch: Path, name: str) -> Path:
    program, source, lib = scratch / name, ROOT / f"bench/{name}.cpp", scratch / "lib"
    run(build.tickline, "sdk", "--prefix", scratch)
    headers = [f"-I{scratch}/include", "-isystem", os.environ["NVTX_HEADERS"]]
    linking = [f"-L{lib}", f"-Wl,-rpath,{lib},--as-needed", "-ltickline", "-ldl", "-pthread"]
    run("c++", "-O2", "-std=c++17", *headers, source, "-o", program, *linking)
    return program


def row(programs: dict[Build, Path], form: str) -> list[str]:
    def record(build: Build, *command: Argument) -> list[float]:
        folder = programs[build].with_name("run.tickline")
        costs: list[float] = run(
            build.tickline, "record", "-q", "--force", "-o", folder, "--", *command
        ).json()
        return costs

    def instructions(build: Build) -> int:
        """Those of the program's own thread, with the five or so of the loop around the range."""

        def count(ranges: int) -> int:
            log = programs[build].with_name("counts")
            tool = [
                "valgrind",
                "-q",
                "--tool=callgrind",
                "--separate-threads=yes",
                f"--callgrind-out-file={log}",
            ]
            record(build, *tool, "--toggle-collect=*time_body*", programs[build], form, ranges)
            return int(re.findall(r"^totals: (\d+)", log.with_name("counts-01").read_text(), re.MULTILINE)[0])

        return round((count(20_000) - count(10_000)) / (ROUNDS * 10_000))

    costs = in_turns(lambda build: record(build, programs[build], form, RANGES), REPEATS)
    summary = run(THIS.tickline, "summary", programs[THIS].with_name("run.tickline"), "--json").json()
    assert summary["ranges"] >= ROUNDS * RANGES
    ratios = {build: [cost / floor for floor, cost in pairs] for build, pairs in costs.items()}
    return [
        *beside_release(FORMS[form][0], ratios, FORMS[form][1]),
        f"{statistics.median(cost for _, cost in costs[THIS]):.1f}",
        f"{instructions(RELEASED)}, now {instructions(THIS)}",
        f"{run(programs[THIS], form, RANGES).json()[1]:.1f}",
    ]


def main() -> None:
    with tempfile.TemporaryDirectory() as released, tempfile.TemporaryDirectory() as this:
        folders = {RELEASED: Path(released), THIS: Path(this)}
        cpp, nvtx = (
            {build: compile_with(build, folder, name) for build, folder in folders.items()}
            for name in ("cpp_cost", "nvtx_cost")
        )
        rows = [row(nvtx if form.isdigit() else cpp, form) for form in FORMS]
    print_table(
        ["Against the floor", "Release", "Now", "Bar", "ns", "Instructions", "ns while not recording"], rows
    )


if __name__ == "__main__":
    main()
