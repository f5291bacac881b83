"""Against real PyTorch, in an interpreter that lacks our package unless a test gives it."""

import json
import shutil
import socket
from collections import Counter
from pathlib import Path

import pytest

TRAIN = str(Path(__file__).with_name("programs") / "train.py")


@pytest.fixture
def record(scratch, torch_python):
    # The command itself needs the package, so the program's path is cut down behind it.
    without_package = ["sh", "-c", 'PYTHONPATH=${PYTHONPATH%%:*} exec "$@"', "sh", torch_python]
    start = [shutil.which("tickline"), "record", "-o", "run"]
    return lambda *words, flags=(), status=0: scratch.run(
        *start, *flags, "--", *without_package, *words, status=status
    )


def steps(summary):
    return [row["step"] for row in summary["steps"]]


def test_counts_equal_those_of_torch_profilers_trace_of_the_same_run(scratch, record):
    assert "Host ranges" in record(TRAIN, "--profile", "trace.json").stderr
    events = json.loads((scratch.folder / "trace.json").read_text())["traceEvents"]
    theirs = Counter((e["name"], e["cat"]) for e in events if e.get("cat") in ("cpu_op", "user_annotation"))
    summary = scratch.summary()
    assert {(row["name"], row["category"]): row["count"] for row in summary["ops"]} == theirs
    assert theirs.total() > 3000 and steps(summary) == [0, 1, 2, 3]
    assert [row["name"] for row in summary["counters"]] == ["resident_bytes"]
    assert summary["health"]["complete"] and summary["health"]["notes"] == []


def test_health_says_what_the_overhead_leaves_out_once_that_matters(scratch, record):
    record("-c", "import torch\nx = torch.ones(1)\nfor _ in range(250_000): x.mul_(x)")
    (note,) = scratch.summary()["health"]["notes"]
    assert "overhead leaves out PyTorch's work" in note


def test_shapes_and_modules_are_recorded_when_asked_for(scratch, record):
    record(TRAIN, flags=["--shapes", "--modules"])
    rows = scratch.summary("--by", "shape")["ops"]
    shapes = {row["shape"]: row["count"] for row in rows if row["name"] == "aten::linear"}
    assert shapes["[[2, 8, 16], [50, 16], [50]]"] == 4
    modules = {row["name"]: row["count"] for row in rows if row["category"] == "module"}
    assert {"Model", "Model.embed", "Model.layers.1.self_attn", "Model.head"} <= set(modules)
    assert set(modules.values()) == {4}


def test_a_tensor_that_has_no_shape_harms_nothing(scratch, record):
    program = """
        import torch
        nested = torch.nested.nested_tensor([torch.ones(2), torch.ones(3)])
        print([torch.relu(nested).unbind()[1].sum().item() for _ in range(5)])
    """
    assert record(scratch.write("nested.py", program), flags=["--shapes"]).stdout == f"{[3.0] * 5}\n"
    summary = scratch.summary()
    assert summary["rows"]["aten::unbind"]["count"] == 5 and summary["health"]["unmatched_ends"] == 0
    assert "no shapes for nested" in str(summary["health"]["notes"])


@pytest.mark.parametrize("workers", ["fork", "spawn"])
def test_steps_cut_the_trainer_and_its_loaders_workers(scratch, record, workers):
    record(TRAIN, "--steps", "30", "--workers", workers, flags=["--steps", "10:20"])
    summary = scratch.summary()
    assert steps(summary) == list(range(10, 20)) and len(summary["health"]["processes"]) == 3
    assert summary["rows"]["forward"]["count"] == summary["rows"]["Optimizer.step#AdamW.step"]["count"] == 10
    # The workers run up to four batches ahead.
    assert 10 - 4 <= summary["rows"]["make batch"]["count"] <= 10 + 4


def test_a_killed_run_keeps_its_operators_and_shows_where_it_was(scratch, record):
    assert "Still open" in record(TRAIN, "--die-at", "3", status=137).stderr
    summary = scratch.summary()
    assert summary["rows"]["aten::embedding"]["count"] == 3 and steps(summary) == [0, 1, 2, 3]
    assert [row["name"] for row in summary["open"]] == ["forward"]
    assert summary["health"]["processes"][0]["ended"] == "killed"


def test_two_ranks_on_gloo_show_the_straggler(scratch, record):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = str(probe.getsockname()[1])
    scratch.environment["GLOO_SOCKET_IFNAME"] = "lo"
    launch = [
        "-m",
        "torch.distributed.run",
        "--nproc-per-node=2",
        "--master-addr=127.0.0.1",
        "--master-port",
        port,
    ]
    record(*launch, TRAIN, "--steps", "12", "--straggler", "1")
    result = scratch.json("ranks", "run")
    assert [row["rank"] for row in result["ranks"]] == [0, 1] and result["straggler_rank"] == 1


def test_a_programs_own_recording_has_all_threads_and_leaves_nothing_behind(scratch, torch_python):
    program = """
        import threading, tickline

        with tickline.record("first"):
            import torch
            torch.ones(1).sin()
        torch.ones(1).cos()

        model = torch.nn.Linear(2, 2)
        optimizers = [torch.optim.SGD([part], lr=0.1) for part in model.parameters()]
        with tickline.record("run", schedule=tickline.Schedule(skip=1, record=2), modules=True):
            for _ in range(6):
                thread = threading.Thread(target=lambda: model(torch.ones(2)).sum().backward())
                thread.start(), thread.join()
                [optimizer.step() for optimizer in optimizers]
        assert not torch.nn.modules.module._global_forward_hooks
    """
    scratch.python(program, python=torch_python)
    assert {"aten::sin", "aten::cos"} & set(scratch.counts(folder="first")) == {"aten::sin"}
    summary = scratch.summary()
    assert steps(summary) == [1, 2, 4, 5]
    assert summary["rows"]["Linear"]["count"] == summary["rows"]["SumBackward0"]["count"] == 4


def test_each_round_of_a_loop_is_one_step_however_its_optimizer_is_made(scratch, torch_python):
    program = """
        import torch, tickline
        from torch.optim import SGD

        class Clipped(SGD):
            def step(self):
                super().step()

        weights = [torch.ones(1, requires_grad=True)]
        plain, clipped, search = SGD(weights), Clipped(weights), torch.optim.LBFGS(weights)
        rounds = {
            "subclass": clipped.step,
            "fresh": lambda: SGD(weights).step(),
            "closure": lambda: search.step(lambda: (loss := weights[0].square().sum()).backward() or loss),
            "marked": lambda: (plain.step(), tickline.next_step()),
        }
        for name, end_round in rounds.items():
            with tickline.record(name):
                for _ in range(4):
                    with tickline.range("round"):
                        end_round()
    """
    scratch.python(program, python=torch_python)
    for name in ["subclass", "fresh", "closure", "marked"]:
        summary = scratch.summary("--by", "step", folder=name)
        rounds = sorted(row["step"] for row in summary["ops"] if row["name"] == "round")
        assert (name, rounds, steps(summary)) == (name, [0, 1, 2, 3], [0, 1, 2, 3])


def test_modules_that_hide_themselves_or_have_no_hash_are_named_like_others(scratch, record):
    program = """
        import torch

        class Wrapper(torch.nn.Sequential):
            def named_modules(self, *args, **kwargs):
                return self[0].named_modules(*args, **kwargs)

        class Comparable(torch.nn.ReLU):
            def __eq__(self, other):
                return type(other) is Comparable

        Wrapper(torch.nn.Sequential(Comparable()))(torch.ones(1))
        torch.jit.script(torch.nn.Sequential(torch.nn.ReLU()))(torch.ones(1))
    """
    record(scratch.write("wrapped.py", program), flags=["--modules"])
    modules = {row["name"] for row in scratch.summary()["ops"] if row["category"] == "module"}
    assert modules == {"Wrapper", "Wrapper.0", "Wrapper.0.0", "RecursiveScriptModule"}


def test_compiled_code_stays_one_graph(scratch, record):
    program = """
        import torch
        model = torch.nn.Linear(2, 2)
        optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
        forward = torch.compile(lambda x: model(x).sum(), backend="eager", fullgraph=True)
        for _ in range(3):
            forward(torch.ones(2)).backward()
            optimizer.step()
    """
    record(scratch.write("compiled.py", program), flags=["--modules", "--shapes"])
    assert steps(scratch.summary()) == [0, 1, 2]


def test_an_unknown_version_takes_the_public_route_and_says_what_it_misses(scratch, torch_python):
    program = """
        import torch, tickline
        from tickline._pytorch.operators import is_checked

        assert all(map(is_checked, ["2.7.0", "2.11.0+cu130", "2.16.0a0+git1234", "2.13.1.post3"]))
        assert not any(map(is_checked, ["2.6.0", "2.7.0.dev20250101", "2.17.0", "2.160.0", "3.11.0", "?"]))

        torch.__version__ = "9.0.0"
        x = torch.ones(2, 2)
        with tickline.record("run"), torch.profiler.profile() as profile:
            assert (torch.mm(x, x) + x).shape == x.shape
            torch.compile(lambda x: x.sin(), backend="eager", fullgraph=True)(x)
        assert "aten::mm" in {event.name for event in profile.events()}
        assert not torch.overrides.has_torch_function((x,))
    """
    scratch.python(program, python=torch_python)
    summary = scratch.summary()
    assert summary["rows"]["aten::mm"]["count"] == 1 and "aten::resolve_conj" not in summary["rows"]
    assert "PyTorch 9.0.0" in str(summary["health"]["notes"])


def test_a_version_from_before_the_public_is_compiling_takes_the_public_route(scratch, torch_python):
    program = """
        import torch, tickline

        torch.__version__ = "2.2.0"
        del torch.compiler.is_compiling
        torch._utils.is_compiling = lambda: False
        with tickline.record("run"):
            torch.ones(1).sin()
    """
    scratch.python(program, python=torch_python)
    assert scratch.counts() == {"aten::ones": 1, "aten::sin": 1}
