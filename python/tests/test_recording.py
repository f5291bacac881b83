import ast
import os
import sys
import threading
from pathlib import Path

import pytest
import tickline

CHILDREN = """
    import contextlib, multiprocessing, subprocess, sys
    import tickline

    def work(name):
        with tickline.range(name):
            pass

    if __name__ == "__main__":
        with tickline.record("run") if OWN else contextlib.nullcontext(), tickline.range("parent"):
            for method in ["fork", "spawn", "forkserver"]:
                child = multiprocessing.get_context(method).Process(target=work, args=(method,))
                child.start(), child.join()
            subprocess.run([sys.executable, "-c", "import nvtx; nvtx.push_range('nvtx'); nvtx.pop_range()"])
"""


def test_max_size_keeps_the_newest_ranges_and_counts_the_rest(scratch):
    scratch.python("""
        import tickline
        with tickline.record("run", max_size="1MB"):
            for number in range(1_000_000):
                with tickline.range(f"request {number % 5000}"):
                    pass
    """)
    summary = tickline.summarize("run")
    assert sum(file.stat().st_size for file in Path("run").iterdir()) <= 1_000_000
    assert summary.health.intact and summary.health.shed.ranges == 1_000_000 - summary.ranges > 0
    assert 1000 < len(summary.ops) < 5000 and "(other)" in {row.name for row in summary.ops}


@pytest.mark.parametrize(
    ("begin", "end", "stored_early"), [("tickline.step(number)", "", 0), ("", "tickline.next_step()", 100)]
)
def test_what_was_stored_before_the_first_step_counts_as_shed(scratch, begin, end, stored_early):
    program = f"""
        import tickline
        for number in range(30):
            {begin}
            for _ in range(50_000 if number >= 10 else 100):
                with tickline.range("work"):
                    pass
            {end}
    """
    scratch.record(program, "--steps=10:", "--max-size=1MB")
    summary = tickline.summarize("run")
    assert summary.ranges + summary.health.shed.ranges == 1_000_000 + stored_early
    assert any("stored outside the wanted steps" in note for note in summary.health.notes)


@pytest.mark.parametrize("own", [False, True])
def test_children_of_every_kind_land_in_the_one_recording(scratch, own):
    (scratch.python if own else scratch.record)(CHILDREN.replace("OWN", str(own)))
    assert scratch.counts() == dict.fromkeys(["parent", "fork", "spawn", "forkserver", "nvtx"], 1)


@pytest.mark.parametrize(("method", "note"), [("spawn", "worker processes"), ("forkserver", "fork server")])
def test_workers_that_cannot_know_of_the_recording_are_noted(scratch, method, note):
    scratch.python(f"""
        import multiprocessing, tickline
        if __name__ == "__main__":
            with multiprocessing.get_context("{method}").Pool(1), tickline.record("run"):
                pass
    """)
    assert note in str(scratch.summary()["health"]["notes"])


def test_finishing_puts_the_environment_and_the_threads_back(scratch):
    before = dict(os.environ), list(sys.meta_path), set(os.listdir("/proc/self/task"))
    with tickline.record() as recording:
        assert os.environ["TICKLINE_OUTPUT"] == os.fspath(recording) == str(scratch.folder / "run-1.tickline")
    assert (dict(os.environ), sys.meta_path) == before[:2]
    assert set(os.listdir("/proc/self/task")) <= before[2]
    with tickline.record() as recording:
        assert recording.folder.name == "run-2.tickline"


def test_under_the_command_the_package_and_the_hooks_share_one_recorder(scratch):
    scratch.record("""
        import nvtx, tickline
        with tickline.record("own") as recording, tickline.range("ours"), nvtx.annotate("theirs"):
            assert recording.folder.name == "run"
        assert len({line.split()[-1] for line in open("/proc/self/maps") if "libtickline" in line}) == 1
    """)
    assert scratch.counts() == {"ours": 1, "theirs": 1}
    assert not (scratch.folder / "own").exists()


def test_a_second_recording_and_a_used_folder_are_clear_errors(scratch):
    with tickline.record("run"), pytest.raises(RuntimeError, match="already recording to .*run;"):
        tickline.record("other")
    with pytest.raises(FileExistsError, match="run already holds a recording"):
        tickline.record("run")
    for choice, count in [("append", 1), ("append", 2), ("replace", 1)]:
        with tickline.record("run", if_exists=choice), tickline.range("x"):
            pass
        assert scratch.counts() == {"x": count}


@pytest.mark.parametrize(
    ("call", "error", "cause"),
    [
        (lambda: tickline.record(3), TypeError, "not int"),
        (lambda: tickline.record(""), ValueError, "empty"),
        (lambda: tickline.record("a\0b"), ValueError, "nul"),
        (lambda: tickline.record(__file__), FileExistsError, "is not a recording"),
        (lambda: tickline.record(f"{__file__}/run"), NotADirectoryError, "cannot write to"),
        (lambda: tickline.record("run", on_full="block"), ValueError, "on_full must be one of"),
        (lambda: tickline.record("run", buffer_size=1.5), TypeError, "buffer_size must be an integer"),
        (lambda: tickline.record("run", buffer_size="8 pigs"), ValueError, "buffer_size cannot be '8 pigs'"),
        (lambda: tickline.record("run", max_size="100kB"), ValueError, "give 1MB or more"),
        (lambda: tickline.record("run", schedule=(1, 2)), TypeError, "tickline.Schedule"),
        (lambda: tickline.Schedule(record=0), ValueError, "record must be from 1"),
    ],
)
def test_wrong_settings_start_nothing(scratch, call, error, cause):
    with pytest.raises(error, match=cause):
        call()
    assert not tickline.is_recording() and os.listdir() == []


@pytest.mark.parametrize(("repeat", "wanted"), [(None, [2, 3, 6, 7, 10]), (1, [2, 3])])
def test_a_schedule_keeps_only_its_steps(scratch, repeat, wanted):
    with tickline.record("run", schedule=tickline.Schedule(skip=2, record=2, repeat=repeat)):
        for _ in range(11):
            with tickline.range("work"):
                pass
            tickline.next_step()
    summary = scratch.summary("--by", "step")
    assert (
        sorted(row["step"] for row in summary["ops"]) == wanted == [row["step"] for row in summary["steps"]]
    )


def test_steps_that_are_never_marked_or_reached_are_explained(scratch):
    for marking, counts, note in [
        ("", {"x": 1}, "no step was marked"),
        ("tickline.step(0)", {}, "not reached"),
    ]:
        scratch.record(
            f"import tickline\n{marking}\nwith tickline.range('x'): pass", "--force", "--steps", "5:"
        )
        assert scratch.counts() == counts
        assert note in str(scratch.summary()["health"]["notes"])


@pytest.mark.parametrize("steps", ["5:5", "9:2", "a:b", "1:2:3", "-1:"])
def test_steps_that_make_no_sense_are_wrong_usage(scratch, steps):
    assert "10:20" in scratch.record("", f"--steps={steps}", status=2).stderr


def test_the_users_own_sitecustomize_and_path_are_as_without_us(scratch):
    scratch.write("mine/sitecustomize.py", "WHOSE = 'mine'")
    look = "import sitecustomize, sys; print(sitecustomize.WHOSE, sys.path, sys.prefix)"
    path = f"{scratch.folder / 'mine'}:{os.environ['PYTHONPATH']}"
    assert scratch.record(look, PYTHONPATH=path).stdout == scratch.python(look, PYTHONPATH=path).stdout


def test_our_sitecustomize_has_no_syntax_that_an_old_python_would_refuse():
    source = (Path(tickline.__file__).parent / "_startup/sitecustomize.py").read_text()
    for node in ast.walk(ast.parse(source, feature_version=(3, 4))):
        assert not isinstance(node, ast.JoinedStr)
        assert not getattr(node, "returns", None) and not getattr(node, "annotation", None)


def test_a_module_that_is_only_called_torch_still_imports(scratch):
    scratch.write("torch.py", "ANSWER = 42")
    program = "import importlib.util; importlib.util.find_spec('torch'); import torch; print(torch.ANSWER)"
    assert scratch.record(program).stdout == "42\n"
    assert "operators were not recorded" in str(scratch.summary()["health"]["notes"])


def test_operators_run_on_many_threads_at_once_and_only_in_enabled_steps(scratch):
    together = threading.Barrier(4)

    def work(worker):
        with profiler.begin("Default/net/Conv2D-op12", worker):
            together.wait()

    with tickline.OperatorProfiler("run") as profiler:
        for number in range(3):
            profiler.step(number, enabled=number != 1)
            handed_over = profiler.begin_async("Default/ReLU-op1", worker=7)
            threads = [threading.Thread(target=work, args=(worker,)) for worker in range(4)]
            threads.append(threading.Thread(target=handed_over.end))
            [thread.start() for thread in threads], [thread.join() for thread in threads]
    with pytest.raises(RuntimeError, match="stopped"):
        profiler.begin("late")
    assert scratch.counts("--by", "type") == {"Conv2D": 8, "ReLU": 2}
    scratch.run("tickline", "export", "run", "--format", "mindspore", "-o", "out")
    lines = (scratch.folder / "out/cpu_op_execute_timestamp_0.txt").read_text().splitlines()
    workers = {
        line.split(";")[0]: {run.split(",")[2] for run in line.split(";")[2].split()} for line in lines
    }
    assert workers == {"Default/net/Conv2D-op12": set("0123"), "Default/ReLU-op1": {"7"}}


TEN_STEPS = """
    import tickline
    for number in range(10):
        tickline.step(number)
        with tickline.range("work"):
            pass
"""


def test_a_command_inside_a_recording_takes_none_of_its_options(scratch):
    scratch.write("steps.py", TEN_STEPS)
    scratch.python("""
        import os, subprocess, sys, tickline
        before = dict(os.environ)
        with tickline.record("outer", schedule=tickline.Schedule(skip=2, record=2, repeat=1)):
            subprocess.run(["tickline", "record", "-o", "inner", sys.executable, "steps.py"], check=True)
            subprocess.run([sys.executable, "steps.py"], check=True)
        assert dict(os.environ) == before
    """)
    assert [scratch.counts(folder=folder) for folder in ("inner", "outer")] == [{"work": 10}, {"work": 2}]


def test_a_recording_apart_from_the_commands_takes_none_of_its_options(scratch):
    scratch.write("steps.py", TEN_STEPS)
    program = """
        import os, subprocess, sys
        del os.environ["TICKLINE_OUTPUT"]
        import tickline
        before = dict(os.environ)
        with tickline.record("inner"):
            import steps
            subprocess.run([sys.executable, "steps.py"], check=True)
        assert dict(os.environ) == before
    """
    scratch.record(program, "--steps=2:4", "--delay=1h")
    assert scratch.counts(folder="inner") == {"work": 20}
