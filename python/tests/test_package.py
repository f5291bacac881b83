import inspect
import shutil
import sys

import tickline


def test_the_stubs_match_the_module(scratch):
    scratch.write("allowed.txt", "tickline._native.__all__")
    scratch.run(sys.executable, "-m", "mypy.stubtest", "tickline._native", "--allowlist", "allowed.txt")


def test_everything_public_has_a_docstring():
    public = [getattr(tickline, name) for name in tickline.__all__ if not name.startswith("_")]
    members = [
        member
        for kind in filter(inspect.isclass, public)
        for name, member in vars(kind).items()
        if not name.startswith("_") and (inspect.isroutine(member) or isinstance(member, property))
    ]
    assert [item for item in public + members if not inspect.getdoc(item)] == []


def test_the_command_is_installed_and_exits_as_the_native_one_does(scratch):
    assert scratch.run("tickline", "--version").stdout == f"tickline {tickline.__version__}\n"
    assert "solve" in scratch.run("tickline", "demo").stderr
    scratch.run("tickline", "record", "--", "sh", "-c", "exit 7", status=7)
    scratch.run("tickline", "summary", "missing", status=1)
    scratch.run("tickline", "summary", status=2)


def test_a_recorded_program_sees_nothing_of_the_python_that_runs_the_command(scratch):
    look = ["sh", "-c", "grep SigIgn /proc/self/status; echo ${LC_CTYPE-unset}"]
    assert scratch.run("tickline", "record", "-q", "--", *look).stdout == scratch.run(*look).stdout


def test_the_command_is_as_transparent_as_the_native_one(scratch, request):
    claims = request.config.rootpath / "crates/tickline-cli/tests/programs/transparency.py"
    scratch.run(sys.executable, claims, "--", shutil.which("tickline"), "record", "--quiet", "--")


def test_asyncio_is_not_imported_and_its_tasks_are_known_once_the_program_imports_it(scratch):
    scratch.record("""
        import sys, tickline

        with tickline.range("before"):
            assert "asyncio" not in sys.modules
        import asyncio

        async def wait():
            with tickline.range("in a task"):
                await asyncio.sleep(0)

        asyncio.run(wait())
    """)
    rows = scratch.summary()["rows"]
    assert (rows["before"]["async"], rows["in a task"]["async"]) == (False, True)
