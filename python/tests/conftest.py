"""Runs programs as a user would, in a scratch folder. scripts/test-python installs the package first."""

import json
import os
import shutil
import subprocess
import sys
import textwrap

import pytest


class Scratch:
    def __init__(self, folder):
        self.folder = folder
        self.environment = {name: os.environ[name] for name in ["PATH", "HOME", "PYTHONPATH"]}
        self.environment |= {"XDG_CACHE_HOME": str(folder / "cache"), "OMP_NUM_THREADS": "1"}

    def write(self, name, source):
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(textwrap.dedent(source))
        return name

    def run(self, *command, status=0, **environment):
        environment = self.environment | environment
        done = subprocess.run(
            command,
            cwd=self.folder,
            env=environment,
            capture_output=True,
            text=True,
            timeout=600,
            check=False,
        )
        as_a_shell_shows_it = 128 - done.returncode if done.returncode < 0 else done.returncode
        assert as_a_shell_shows_it == status, done.stderr
        return done

    def python(self, source, python=sys.executable, **options):
        return self.run(python, self.write("program.py", source), **options)

    def record(self, source, *flags, python=sys.executable, **options):
        """Records a program in `run`."""
        command = [python, self.write("program.py", source)]
        return self.run(shutil.which("tickline"), "record", "-o", "run", *flags, "--", *command, **options)

    def json(self, *arguments):
        return json.loads(self.run("tickline", *arguments, "--json").stdout)

    def summary(self, *flags, folder="run"):
        """The summary's JSON, with its rows by name under `rows`."""
        summary = self.json("summary", folder, *flags)
        return summary | {"rows": {row["name"]: row for row in summary["ops"]}}

    def counts(self, *flags, folder="run"):
        return {row["name"]: row["count"] for row in self.summary(*flags, folder=folder)["ops"]}


def pytest_collection_modifyitems(items):
    for item in items:
        if "torch_python" in item.fixturenames:
            item.add_marker("pytorch")


@pytest.fixture
def scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return Scratch(tmp_path)


@pytest.fixture
def shed_recording(request):
    """A recording that a size limit has shed."""
    return request.config.rootpath / "crates/tickline-query/tests/fixtures/v1-shed.tickline"


@pytest.fixture
def torch_python():
    """An interpreter that has PyTorch."""
    return os.environ["TICKLINE_TEST_TORCH_PYTHON"]


@pytest.fixture
def devices(scratch, request):
    """A scratch folder whose programs find the fake CUDA and HIP libraries, `fake_gpu` and `real_kernel`."""
    root = request.config.rootpath
    subprocess.run(
        [root / "crates/tickline-device/tests/fakes/build", root / "target/tmp/fake-gpus"], check=True
    )
    scratch.environment["LD_LIBRARY_PATH"] = str(root / "target/tmp/fake-gpus")
    scratch.environment["PYTHONPATH"] += f":{root}/python/tests"
    return scratch
