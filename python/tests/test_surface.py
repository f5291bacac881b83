"""Compares the C, C++ and Python interfaces and the JSON keys with the lists in surface/."""

import json
import os
from pathlib import Path

import declarations
import pyarrow.parquet
import pytest
import tickline
from jobs import troubled_job, write_job

PROGRAM = """
import tickline

tickline.push("never ended")
for number in range(3):
    tickline.step(number)
    with tickline.range("solve"):
        tickline.mark("saved")
        tickline.counter("residual", 1)
"""


# A product with a known peak, a copy, and a kernel that gives the critical path a finding.
PRODUCT = {"Input Dims": [[8, 8], [8, 8]], "Input type": ["float", "float"]}
WORK = [
    {"ph": "X", "name": name, "cat": category, "pid": pid, "tid": 1, "ts": start, "dur": 5, "args": args}
    for name, category, pid, start, args in [
        ("aten::mm", "cpu_op", 1, 0, PRODUCT),
        ("cudaLaunchKernel", "cuda_runtime", 1, 0, {"correlation": 1}),
        ("gemm", "kernel", 0, 10, {"correlation": 1}),
        ("Memcpy HtoD", "gpu_memcpy", 0, 20, {"bytes": 8}),
    ]
]


@pytest.fixture
def compare(request):
    def compare(name, lines):
        path, found = request.config.rootpath / "surface" / name, sorted(set(lines))
        if os.environ.get("UPDATE_SURFACE"):
            path.write_text("".join(f"{line}\n" for line in found))
        listed = path.read_text().splitlines()
        changes = [f"- {line}" for line in listed if line not in found]
        changes += [f"+ {line}" for line in found if line not in listed]
        assert not changes, "\n".join([f"surface/{name} differs; see surface/README.md", *changes])

    return compare


@pytest.fixture
def sdk(scratch):
    scratch.run("tickline", "sdk", "--prefix", "sdk")
    return scratch.folder / "sdk"


def test_the_c_header_the_symbols_and_the_installed_files_are_as_listed(scratch, sdk, compare):
    symbols = scratch.run("nm", "-D", "--defined-only", "-j", sdk / "lib/libtickline.so").stdout.split()
    files = [path for path in sdk.rglob("*.*") if path.parent != sdk / "include/tickline"]
    compare(
        "c.txt",
        [
            *declarations.of_c(sdk / "include/tickline.h"),
            *(f"symbol {name}" for name in symbols if "_private_" not in name),
            *(f"file {path.relative_to(sdk)}" for path in files),
        ],
    )


def test_the_cpp_header_is_as_listed(sdk, compare):
    headers = sdk / "include/tickline.hpp", sdk / "include/tickline/vtune.hpp"
    compare("cpp.txt", [line for header in headers for line in declarations.of_cpp(header)])


def test_the_python_package_is_as_listed(compare):
    package = declarations.of_python(tickline, made_only_by_us={"Range", "Recording"})
    results = declarations.of_python(tickline.results, made_only_by_us=tickline.results.__all__)
    compare("python.txt", [*package, *results])


# Sure to have samples in a range, outside any, and on another thread that is active.
SAMPLED = """
import os, subprocess, time, tickline
time.sleep(0.1)
with tickline.range("outer"):
    subprocess.run(["python", "-c", "import time\\nwhile time.process_time() < 0.1: pass"])
    time.sleep(0.2)
    os._exit(0)
"""


def keys(value, path):
    if isinstance(value, list):
        for item in value:
            yield from keys(item, f"{path}[]")
    elif isinstance(value, dict):
        for key, item in value.items():
            yield f"{path}.{key}"
            yield from keys(item, f"{path}.{key}")


def test_the_json_keys_and_the_exported_columns_are_as_listed(scratch, compare, shed_recording):
    write_job(Path("job"), 3)
    scratch.record(PROGRAM)
    scratch.write("work.json", json.dumps(WORK))
    scratch.write("troubled.json", json.dumps(troubled_job()))
    scratch.run("tickline", "demo", "-o", "demo")
    scratch.write("sampled.py", SAMPLED)
    scratch.run("tickline", "record", "-o", "sampled", "--", "python", "sampled.py")
    groupings = [["--tree"], *(["--by", by] for by in ["name", "type", "shape", "thread", "step", "line"])]
    commands = [["summary", path, *grouping] for path in ["job", "run"] for grouping in groupings]
    commands += [
        ["summary", "work.json", "--peak", "float32=1T"],
        *([command, "work.json"] for command in ["gpu", "critical"]),
        ["summary", "demo"],
        ["summary", "sampled", "--tree"],
        ["stacks", "sampled"],
        ["diff", "sampled", "sampled"],
        ["summary", shed_recording],
        *([command, "troubled.json"] for command in ["summary", "steps", "memory", "ranks"]),
        ["gpu", "job"],
        ["ranks", "job"],
        ["diff", "job/rank0.json", "job/rank1.json"],
    ]
    commands += [["compare", "--runs", "2", "--fail-above", "1000000", *["python program.py"] * 2]]
    lines = [line for command in commands for line in keys(scratch.json(*command), f"{command[0]} ")]

    def body():
        with tickline.range("solve"):
            pass

    log = tickline.IterationLog()
    log.record(NAME=1)
    for name, result in [("bench", tickline.bench(body, warmup=0, repetitions=2)), ("iteration log", log)]:
        lines += keys(json.loads(result.to_json()), f"{name} ")
    for format in ["csv", "parquet"]:
        tickline.export("job", f"out.{format}", format=format)
    lines += [f"export csv {name}" for name in Path("out.csv").read_text().splitlines()[0].split(",")]
    lines += [
        f"export parquet {each.name}: {each.type}" for each in pyarrow.parquet.read_schema("out.parquet")
    ]
    compare("keys.txt", lines)
