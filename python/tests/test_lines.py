"""`record --lines`, on every CPython with a stand-in for PyTorch, and on real PyTorch."""

import os
import subprocess
from collections import Counter
from pathlib import Path

import pytest

PROGRAMS = Path(__file__).with_name("programs")
LISTED = (Path(__file__).parents[2] / "scripts/requirements/interpreters.txt").read_text()
VERSIONS = [line.split()[0] for line in LISTED.splitlines() if not line.startswith("#")]


def counts(scratch):
    rows = scratch.summary("--by", "line")["ops"]
    return {(row["name"], row.get("location")): row["count"] for row in rows}


@pytest.mark.parametrize("version", VERSIONS)
def test_each_operator_has_the_line_that_its_name_gives(scratch, version):
    python = Path(os.environ["TICKLINE_TEST_INTERPRETERS"], version, "bin/python")
    torch = scratch.folder / "libtorch_cpu.so"
    flags = ["-shared", "-fPIC", "-Wl,-soname,libtorch_cpu.so"]
    subprocess.run(["cc", *flags, PROGRAMS / "fake_torch.c", "-o", torch], check=True)
    scratch.run("tickline", "record", "-o", "run", "--lines", "--", python, PROGRAMS / "lines.py", torch)
    kinds = Counter()
    for (name, location), count in counts(scratch).items():
        kind, expected = name.split(" ", 1)
        assert str(location) == expected, kind
        kinds[kind] += count
    del kinds["daemon"]
    once = dict.fromkeys(
        ["worker", "generator", "coroutine", "&async", "outer", "callback", "string", "thread"], 1
    )
    assert kinds == once | {"inner": 2, "remade": 30, "first": 600, "second": 600, "specialized": 600}


def test_real_operators_have_their_lines_and_are_one_row_by_name(scratch, torch_python):
    program = """\
        import threading, torch
        class Model(torch.nn.Sequential):
            def forward(self, x):
                x = self[0](x)
                return self[1](x)
        model, x = Model(torch.nn.Linear(2, 2), torch.nn.Linear(2, 2)), torch.ones(2, 2)
        def step():
            with torch.profiler.record_function("forward"):
                loss = model(x).sum()
            loss.backward()
        for _ in range(3):
            thread = threading.Thread(target=step)
            thread.start(), thread.join()
        compiled = torch.compile(lambda x: x.sin(), backend="eager", fullgraph=True)
        compiled(x)
        compiled(x)
    """
    scratch.record(program, "--lines", python=torch_python)
    found = counts(scratch)
    expected = [
        ("aten::addmm", 4),
        ("aten::addmm", 5),
        ("forward", 8),
        ("SumBackward0", 10),
    ]
    assert [found[name, f"{scratch.folder}/program.py:{line}"] for name, line in expected] == [3] * 4
    assert ("aten::sin", f"{scratch.folder}/program.py:14") in found
    by_name = scratch.summary()
    assert by_name["rows"]["aten::addmm"]["count"] == 6 and by_name["health"]["complete"]
    assert sum(found.values()) == sum(row["count"] for row in by_name["ops"])
    text = scratch.run("tickline", "summary", "run", "--by", "line", "--filter", "addmm").stdout
    assert "program.py:4" in text and "program.py:5" in text


def test_a_programs_own_recording_has_lines_only_if_it_asks(scratch, torch_python):
    program = """
        import tickline, torch
        def run(folder, **options):
            with tickline.record(folder, **options):
                torch.ones(1).neg()
        run("known", lines=True)
        run("plain")
    """
    scratch.python(program, python=torch_python)
    for folder, has_line in [("known", True), ("plain", False)]:
        assert (
            bool(scratch.summary("--by", "line", folder=folder)["rows"]["aten::neg"].get("location"))
            == has_line
        )


def test_an_unknown_python_says_that_there_are_no_lines(scratch):
    program = """
        import sys
        sys.hexversion = 0x031000F0
        import _tickline_pytorch.lines as lines, _tickline_pytorch.library as library, os
        lines.attach(library.Library(os.environ["TICKLINE_LIBRARY"]))
    """
    scratch.record(program)
    assert "lines_unrecorded" in scratch.summary()["health"]["codes"]
