"""Uses an installed Tickline as a user would in the current folder, and fails if a result is wrong."""

import argparse
import json
import os
import shlex
import shutil
import subprocess
from pathlib import Path
from typing import Any

HERE = Path(__file__).resolve().parent
FIXTURES = HERE.parents[1] / "crates/tickline-query/tests/fixtures"

UNMARKED = """\
import time
def step():
    end = time.monotonic() + 0.07
    while time.monotonic() < end: pass
    time.sleep(0.03)
for _ in range(40): step()
"""
MARKED = """\
import contextlib, tickline
with tickline.record("python.tickline"):
    for _ in range(100):
        with tickline.range("step"):
            pass
assert tickline.summarize("python.tickline").ranges == 100
with contextlib.suppress(FileNotFoundError):
    tickline.summarize("no/such.json")
assert tickline.bench(lambda: sum(range(100))).median_s > 0
"""

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("tickline", type=shlex.split, help="the command")
parser.add_argument("--cc", type=shlex.split, default=["cc"], help="the C compiler, with its options")
parser.add_argument("--python", type=shlex.split, help="an interpreter that has the package")
parser.add_argument("--windows", action="store_true", help="its programs run under Wine")
given = parser.parse_args()
JOB = ["wine", "sdk/bin/job.exe"] if given.windows else ["./job"]
DISCARD = "NUL" if given.windows else os.devnull


def run(*command: str | Path, **variables: str) -> str:
    environment = {**os.environ, **variables}
    return subprocess.run(command, env=environment, check=True, stdout=subprocess.PIPE, text=True).stdout


def summary(folder: str | Path, *options: str) -> Any:
    return json.loads(run(*given.tickline, "summary", folder, "--json", *options))


def counts(result: Any) -> dict[str, int]:
    return {row["name"]: row["count"] for row in result["ops"]}


def build() -> None:
    run(*given.tickline, "sdk", "--prefix", "sdk")
    place = ["-o", JOB[-1]] + ([] if given.windows else [f"-Wl,-rpath,{Path('sdk/lib').resolve()}"])
    run(
        *given.cc, "-O2", "-g", "-pthread", "-Isdk/include", HERE / "job.c", "-Lsdk/lib", "-ltickline", *place
    )


def a_program_records_itself() -> None:
    slept_s = float(run(*JOB, "marked", TICKLINE_OUTPUT="marked.tickline"))
    result = summary("marked.tickline")
    assert counts(result).items() >= {"work": 400_100, "sleep": 1, "goodbye": 1}.items(), counts(result)
    assert result["health"]["complete"] and not list(Path("marked.tickline").glob("*.ring")), result["health"]
    assert sum(thread["main"] for thread in result["threads"]) == 1
    (timed_s,) = (row["total_s"] for row in result["ops"] if row["name"] == "sleep")
    assert abs(timed_s / slept_s - 1) < 0.02, (timed_s, slept_s)


def a_size_limit_holds() -> None:
    for _ in range(4):
        run(*JOB, "marked", TICKLINE_OUTPUT="limited.tickline", TICKLINE_MAX_SIZE="1MB")
    assert sum(file.stat().st_size for file in Path("limited.tickline").iterdir()) <= 1_000_000
    assert counts(summary("limited.tickline"))["goodbye"] >= 1


def a_running_and_a_killed_program_are_read_whole() -> None:
    environment = {**os.environ, "TICKLINE_OUTPUT": "killed.tickline"}
    with subprocess.Popen(
        [*JOB, "killed"], env=environment, stdin=subprocess.PIPE, stdout=subprocess.PIPE
    ) as job:
        assert job.stdout and job.stdout.readline().strip() == b"ready"
        running = summary("killed.tickline")
    killed = summary("killed.tickline")
    for result, ended in [(running, "running"), (killed, "abrupt")]:
        assert (counts(result), result["health"]["open_ranges"]) == ({"work": 5000}, 1), result
        assert result["health"]["processes"][0]["ended"] == ended, result["health"]


def every_reading_command_works() -> None:
    for fixture in FIXTURES.glob("*.tickline"):
        shutil.copytree(fixture, fixture.name)
        assert summary(fixture.name)["wall_s"] > 0
    for command in ["steps", "stacks", "gpu", "ranks", "memory", "critical"]:
        assert json.loads(run(*given.tickline, command, "marked.tickline", "--json"))["health"]["complete"]
    for form in ["perfetto", "chrome"]:
        run(*given.tickline, "export", "killed.tickline", "--format", form, "-o", f"out.{form}")
        assert counts(summary(f"out.{form}")) == {"work": 5000}
    run(*given.tickline, "export", "marked.tickline", "--format", "parquet", "-o", "out.parquet")
    run(*given.tickline, "export", "killed.tickline", "--format=chrome", "-o", DISCARD)
    run(*given.tickline, "report", "marked.tickline", "-o", "report.html")
    assert "goodbye" in Path("report.html").read_text(encoding="utf-8")
    assert "work" in run(*given.tickline, "diff", "marked.tickline", "killed.tickline")
    run(*given.tickline, "watch", "marked.tickline")
    assert "a range" in run(*given.tickline, "doctor")


def unmarked_programs_are_explained() -> None:
    for number, options in enumerate([[], ["--sample-signal"]]):
        run(*given.tickline, "record", "-q", "-o", f"c{number}.tickline", *options, "--", *JOB, "unmarked")
        result = summary(f"c{number}.tickline")
        functions = {row["name"]: row["total_s"] for row in result["functions"]}
        assert (
            functions.get("wait_for_lock", 0) > 2.5 and max(row["lock_s"] for row in result["threads"]) > 2.5
        )
        is_refused = "perf_refused" in result["health"]["codes"] and not options
        assert is_refused or functions.get("compute", 0) > 2, (functions, result["health"])
    Path("unmarked.py").write_text(UNMARKED)
    run(*given.tickline, "record", "-q", "-o", "script.tickline", "--", "python3", "unmarked.py")
    lines = {row["line"]: row["wall_s"] for row in summary("script.tickline", "--by", "line")["lines"]}
    assert abs(lines[5] / (lines[4] + lines[5]) - 0.3) < 0.08, lines


def what_needs_linux_says_so() -> None:
    for words in ["record -- job.exe", "compare a b", "demo", "stacks --pid 1"]:
        refused = subprocess.run(
            [*given.tickline, *words.split()], capture_output=True, text=True, check=False
        )
        assert (refused.returncode, refused.stderr.count("\n")) == (1, 1) and "needs Linux" in refused.stderr


def the_package_works() -> None:
    Path("marked.py").write_text(MARKED)
    run(*given.python, "marked.py")


for check in [
    build,
    a_program_records_itself,
    a_size_limit_holds,
    a_running_and_a_killed_program_are_read_whole,
    every_reading_command_works,
    what_needs_linux_says_so if given.windows else unmarked_programs_are_explained,
    *([the_package_works] if given.python else []),
]:
    check()
    print("ok:", check.__name__.replace("_", " "), flush=True)
