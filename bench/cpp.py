"""What a C++ range costs, through the headers and the library that `tickline sdk` installs.

The argument is the number of ranges in a round.
"""

import statistics
import sys
import tempfile
from pathlib import Path

from harness import ROOT, TICKLINE, print_table, run, verdict

ROUNDS = 20
REPEATS = 5
BAR = 1.2
# Each form's title, and whether the bar is for it.
FORMS = {
    "macro": ('`TICKLINE_RANGE("solve")`', True),
    "object": ('`Range{"solve"}`', True),
    "string": ("`Range{std::string}`", False),
    "format": ('`TICKLINE_RANGE("step %d", i)`', False),
}


def build(scratch: Path, name: str, *flags: str) -> Path:
    program, source, lib = scratch / name, ROOT / f"bench/{name}.cpp", scratch / "lib"
    run(TICKLINE, "sdk", "--prefix", scratch)
    linking = [f"-L{lib}", f"-Wl,-rpath,{lib}", "-ltickline", *flags]
    run("c++", "-O2", "-std=c++17", f"-I{scratch}/include", source, "-o", program, *linking)
    return program


def row(program: Path, form: str, ranges: int) -> list[str]:
    folder = program.with_name("run.tickline")
    record = (TICKLINE, "record", "-q", "--force", "-o", folder)
    costs = [run(*record, program, form, ranges).json() for _ in range(REPEATS)]
    assert run(TICKLINE, "summary", folder, "--json").json()["ranges"] == ROUNDS * ranges
    ratios = [cost / floor for floor, cost in costs]
    ratio, (title, has_bar) = statistics.median(ratios), FORMS[form]
    return [
        title,
        f"{statistics.median(cost for _, cost in costs):.1f}",
        f"{ratio:.2f}x ({min(ratios):.2f} to {max(ratios):.2f})",
        f"at most {BAR}x: {verdict(ratio <= BAR)}" if has_bar else "",
        f"{run(program, form, ranges).json()[1]:.1f}",
    ]


def main() -> None:
    ranges = int(sys.argv[1]) if sys.argv[1:] else 1_000_000
    with tempfile.TemporaryDirectory() as folder:
        program = build(Path(folder), "cpp_cost")
        rows = [row(program, form, ranges) for form in FORMS]
        print_table(["Range", "ns", "Against the floor", "Bar", "ns while not recording"], rows)


if __name__ == "__main__":
    main()
