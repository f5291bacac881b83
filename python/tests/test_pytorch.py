"""Against real PyTorch, in an interpreter that lacks our package unless a test gives it."""

import json
import shutil
import socket
from collections import Counter
from pathlib import Path

import pytest

TRAIN = str(Path(__file__).with_name("programs") / "train.py")
TRACERS = str(Path(__file__).with_name("programs") / "tracers.py")


@pytest.fixture
def record(scratch, torch_python):
    # The command itself needs the package, so the program's path is cut down behind it.
    without_package = ["sh", "-c", 'PYTHONPATH=${PYTHONPATH%%:*} exec "$@"', "sh", torch_python]
    start = [shutil.which("tickline"), "record", "-o", "run"]
    return lambda *words, flags=(), status=0: scratch.run(
        *start, *flags, "--", *without_package, *words, status=status
    )


def paths(summary):
    found = [[]]
    for row in summary["tree"]:
        found.append([*found[-1][: row["depth"]], row["name"]])
    return found


def steps(summary):
    return [row["step"] for row in summary["steps"]]


def test_counts_equal_those_of_torch_profilers_trace_of_the_same_run(scratch, record):
    assert "Host ranges" in record(TRAIN, "--profile", "trace.json").stderr
    events = json.loads((scratch.folder / "trace.json").read_text())["traceEvents"]
    theirs = Counter((e["name"], e["cat"]) for e in events if e.get("cat") in ("cpu_op", "user_annotation"))
    summary = scratch.summary()
    ours = {(row["name"], row["category"]): row["count"] for row in summary["ops"]}
    ours.pop(("garbage collection", "python"), None)
    assert ours == theirs
    assert theirs.total() > 3000 and steps(summary) == [0, 1, 2, 3]
    assert [row["name"] for row in summary["counters"]] == ["resident_bytes"]
    assert summary["health"]["complete"] and summary["health"]["notes"] == []


@pytest.mark.parametrize(
    ("priced", "statement", "seconds"),
    [
        (0, "x.view(1, 1)", 1),
        (1, "x.view(1, 1)", 1),
        (2, "x.view(1, 1)", 1),
        # The nodes are ViewBackward0 and AccumulateGrad, whose name is made for two ranges.
        (3, "x.view(()).backward()", 2),
        (4, "x.view(()).backward()", 2),
    ],
)
def test_the_overhead_includes_each_of_pytorchs_prices(scratch, record, priced, statement, seconds):
    program = f"""
        import os, torch, _tickline_pytorch

        # In place of the measured prices, which are far smaller.
        prices = [10**9 * (index == {priced}) for index in range(5)]
        _tickline_pytorch.library.Library(os.environ["TICKLINE_LIBRARY"]).set_prices(*prices)
        x = torch.ones(1, requires_grad=True)
        for _ in range(20_000):
            {statement}
    """
    record(scratch.write("priced.py", program), flags=["--shapes"] if priced in (1, 2) else [])
    health = scratch.summary()["health"]
    assert health["overhead_s"] == pytest.approx(20_000 * seconds, rel=0.2) and health["notes"] == []


def test_the_prices_are_what_a_callback_adds_and_the_program_sees_none_of_the_timing(scratch, torch_python):
    program = """
        import torch, tickline
        from torch.utils._python_dispatch import TorchDispatchMode
        from tickline._pytorch import cost

        class Scripted:
            extra_ns = 0
            def rehearse(self, shapes): self.extra_ns = 160 if shapes else 100
            def detach(self): self.extra_ns = 0
            def set_prices(self, *prices): print(prices)

        class Printing(TorchDispatchMode):
            def __torch_dispatch__(self, function, *_): print(function)

        with Printing(), tickline.record("run", shapes=True):
            pass
        library = Scripted()
        cost._each_ns = lambda calls: 5000 + library.extra_ns
        cost.measure(library, shapes=True)
    """
    assert scratch.python(program, python=torch_python).stdout == "(100, 30, 15, 0, 0)\n"
    assert scratch.counts() == {} and scratch.summary()["health"]["notes"] == []


def test_shapes_and_modules_are_recorded_when_asked_for(scratch, record):
    record(TRAIN, flags=["--shapes", "--modules"])
    rows = scratch.summary("--by", "shape")["ops"]
    shapes = {row["shape"]: row["count"] for row in rows if row["name"] == "aten::linear"}
    assert shapes["[[2, 8, 16], [50, 16], [50]]"] == 4
    modules = {row["name"]: row["count"] for row in rows if row["category"] == "module"}
    assert {"Model", "Model.embed", "Model.layers.1.self_attn", "Model.head"} <= set(modules)
    assert set(modules.values()) == {4}


def test_inputs_that_differ_in_any_way_are_told_apart_however_often_they_come(scratch, record):
    program = """
        import torch

        for _ in range(2):
            for kind in [torch.float32, torch.int64]:
                for sizes in [[2, 3], [3, 2], [2, 3, 1], [1] * 62, *([size, 1] for size in range(600))]:
                    x = torch.empty(sizes, dtype=kind)
                    x.sum([0], True), x.sum([0], False), x.sum([1], False), x.sum([0, 1], False)
    """
    record(scratch.write("sums.py", program), flags=["--shapes"])
    trace = json.loads(scratch.run("tickline", "export", "run", "--format", "chrome", "-o", "-").stdout)
    sums = [event["args"] for event in trace["traceEvents"] if event.get("name") == "aten::sum"]
    assert Counter((args["shape"], args["inputs"]) for args in sums) == {
        (f"[{sizes}, [], [], []]", f"[{kind}, {rest}, ]"): 2
        for kind in ["Float", "Long"]
        for sizes in [[2, 3], [3, 2], [2, 3, 1], [1] * 62, *([size, 1] for size in range(600))]
        for rest in ["[0], True", "[0], False", "[1], False", "[0, 1], False"]
    }


def test_every_kind_of_tensor_has_its_true_shape_or_none(scratch, record):
    program = """
        import torch
        from torch._subclasses import FakeTensorMode
        from torch.fx.experimental.proxy_tensor import make_fx

        nested = torch.nested.nested_tensor([torch.ones(2), torch.ones(3)])
        torch.relu(nested), torch.relu(torch.ones(4))
        make_fx(lambda x: x.sin(), tracing_mode="symbolic")(torch.ones(9))
        torch.ones(5).sin()
        for rank in range(9):
            torch.ones([2] * rank).cos()
        torch.ones(3, 4).to_sparse().coalesce()
        torch.nn.functional.layer_norm(torch.ones(2, 3), [3])
        with FakeTensorMode():
            torch.ones(6, 7).tan()
    """
    record(scratch.write("kinds.py", program), flags=["--shapes"])
    summary = scratch.summary("--by", "shape")

    def shapes(name):
        return {row["shape"] for row in summary["ops"] if row["name"] == f"aten::{name}"}

    assert shapes("relu") >= {"[[]]", "[[4]]"} and shapes("sin") == {"[[]]", "[[5]]"}
    assert shapes("cos") == {str([[2] * rank]) for rank in range(9)}
    assert (shapes("coalesce"), shapes("tan")) == ({"[[3, 4]]"}, {"[[6, 7]]"})
    assert shapes("layer_norm") == {"[[2, 3], [], [], [], [], []]"}
    (note,) = summary["health"]["notes"]
    assert "symbolic or nested" in note


def test_a_range_that_ends_on_another_thread_counts_once_and_holds_nothing(scratch, record):
    program = """
        import threading, time, torch
        from torch.profiler import record_function

        @torch.jit._script.script
        def branch(x):
            return torch.mm(x, x)

        @torch.jit._script.script
        def gather(x):
            return torch.jit._wait(torch.jit._fork(branch, x))

        def elsewhere(work, *arguments):
            thread = threading.Thread(target=work, args=arguments)
            thread.start(), thread.join()

        x = torch.ones(400, 400)
        for _ in range(3):
            gather(x)
            left = record_function("left").__enter__()
            time.sleep(0.02)
            elsewhere(left.__exit__, None, None, None)
            elsewhere((orphan := record_function("orphan")).__enter__)
            orphan.__exit__(None, None, None)
            with record_function("awaited") as awaited:
                awaited._call_end_callbacks_on_future(future := torch.futures.Future())
            elsewhere(future.set_result, 1)
        with record_function("after"):
            x.neg()
    """
    record(scratch.write("threads.py", program))
    summary, counts = scratch.summary("--tree"), Counter()
    for row in summary["ops"]:
        counts[row["name"]] += row["count"]
    assert [counts[name] for name in ["gather", "left", "orphan", "awaited"]] == [3] * 4
    assert summary["rows"]["left"]["async"] and summary["rows"]["left"]["min_s"] >= 0.02
    assert summary["health"]["open_ranges"] == summary["health"]["unmatched_ends"] == 0
    assert ["after", "aten::neg"] in paths(summary)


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
    assert {row["group"] for row in result["collectives"]} == {None}


def test_collectives_are_matched_in_their_groups_whenever_those_were_made(scratch, torch_python):
    program = """
        import os, time, torch, torch.distributed as dist, tickline

        children = []
        while len(children) < 3 and (child := os.fork()):
            children.append(child)
        rank = len(children)
        dist.init_process_group("gloo", init_method=f"file://{os.getcwd()}/store", rank=rank, world_size=4)
        row = [dist.new_group(ranks) for ranks in ([0, 1], [2, 3])][rank // 2]
        with tickline.record(f"rank{rank}"):
            column = [dist.new_group(ranks) for ranks in ([0, 2], [1, 3])][rank % 2]
            for group, calls in [(None, 2), (row, 3), (column, 4)]:
                for _ in range(calls):
                    dist.all_reduce(torch.ones(1), group=group)
        dist.destroy_process_group()
        time.sleep(0.5)  # PyTorch aborts if a gloo worker still frees a tensor as Python shuts down.
        assert rank < 3 or all(os.waitpid(child, 0)[1] == 0 for child in children)
    """
    scratch.python(program, python=torch_python, GLOO_SOCKET_IFNAME="lo")
    result = scratch.json("ranks", *(f"rank{rank}" for rank in range(4)))
    assert {row["group"]: (row["rank_count"], row["count"]) for row in result["collectives"]} == {
        None: (4, 2),
        "1 [0, 1]": (2, 3),
        "2 [2, 3]": (2, 3),
        "3 [0, 2]": (2, 4),
        "4 [1, 3]": (2, 4),
    }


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
        with tickline.record("last"):
            model(torch.ones(2))
    """
    scratch.python(program, python=torch_python)
    assert {"aten::sin", "aten::cos"} & set(scratch.counts(folder="first")) == {"aten::sin"}
    summary = scratch.summary()
    assert steps(summary) == [1, 2, 4, 5]
    assert summary["rows"]["Linear"]["count"] == summary["rows"]["SumBackward0"]["count"] == 4
    assert "Linear" not in scratch.counts(folder="last")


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
        torch.jit._script.script(torch.nn.Sequential(torch.nn.ReLU()))(torch.ones(1))
    """
    record(scratch.write("wrapped.py", program), flags=["--modules"])
    modules = {row["name"] for row in scratch.summary()["ops"] if row["category"] == "module"}
    assert modules == {"Wrapper", "Wrapper.0", "Wrapper.0.0", "RecursiveScriptModule"}


def test_a_modules_range_ends_however_its_call_does_and_its_name_goes_with_it(scratch, record):
    program = """
        import contextlib, weakref, torch

        class Interrupted(torch.nn.Module):
            def __call__(self, error):
                return super().__call__(error)

            def forward(self, error):
                raise error

        model = torch.nn.Sequential(Interrupted())
        for error in (KeyboardInterrupt, SystemExit, ValueError):
            with contextlib.suppress(error):
                model(error)
        # These take each other's addresses.
        for kind in [torch.nn.ReLU, torch.nn.Tanh] * 20:
            module = kind()
            module(torch.ones(1))
            reference = weakref.ref(module)
            del module
            assert reference() is None
        exported = type("Exported", (torch.nn.Sequential,), {})(torch.nn.GELU())
        torch.export.export(exported, (torch.ones(2),))
        with torch.profiler.record_function("after the export"):
            exported(torch.ones(2))
    """
    record(scratch.write("interrupted.py", program), flags=["--modules"])
    summary = scratch.summary("--tree")
    assert [summary["rows"][name]["count"] for name in ["ReLU", "Tanh", "Sequential.0"]] == [20, 20, 3]
    assert ["after the export", "Exported", "Exported.0"] in paths(summary)
    assert summary["health"]["open_ranges"] == 0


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
    record(scratch.write("compiled.py", program), flags=["--modules", "--shapes", "--lines"])
    assert steps(scratch.summary()) == [0, 1, 2]


def test_the_program_does_not_notice_shapes_modules_and_lines(scratch, record, torch_python):
    scratch.environment["TORCH_LOGS_FORMAT"] = "%(message)s"
    plain = scratch.run(torch_python, TRACERS, PYTHONPATH="", status=3)
    recorded = record(TRACERS, flags=["--quiet", "--shapes", "--modules", "--lines"], status=3)
    assert (recorded.stdout, recorded.stderr) == (plain.stdout, plain.stderr)
    assert "dynamic_shapes: 1 " in plain.stdout
    counts = scratch.counts()
    assert counts["aten::_transformer_encoder_layer_fwd"] == 1 and counts["Block.linear"] > 0


def test_an_unlisted_release_is_recorded_as_far_as_its_headers_agree(scratch, torch_python):
    program = """
        import re, torch, tickline
        from tickline._pytorch import headers

        assert all(map(headers.is_checked, ["2.7.0", "2.11.0+cu130", "2.13.1.post3"]))
        assert not any(map(headers.is_checked, ["2.6.0", "2.16.0a0+git1234", "2.160.0", "3.11.0", "?"]))

        torch.__version__ = "9.0.0"
        installed, x = headers._read, torch.ones(2)
        changes = {
            "same": ("^", ""),
            "comment": ("StartCallback start_;", "StartCallback /* first */\\n start_; // }"),
            "method": ("bool needsIds", "int more() const { return 1; } bool needsIds"),
            "scope": ("NUM_SCOPES,", "ANOTHER, NUM_SCOPES,"),
            "field": ("bool needsIds", "int more_; bool needsIds"),
            "virtual": ("bool needsIds", "virtual bool needsIds"),
            "copy": ("bool needsIds", "RecordFunctionCallback(RecordFunctionCallback&) {} bool needsIds"),
            "result": ("const char. name", "std::string_view name"),
            "tag": ("_.None.", "_(None) _(Another)"),
            "absent": None,
        }
        for name, change in changes.items():
            headers._read = lambda header: change and re.sub(*change, installed(header))
            with tickline.record(name, shapes=True):
                assert not torch.overrides.has_torch_function((x,))
                x.sin()
    """
    scratch.python(program, python=torch_python)

    def outcome(name):
        summary = scratch.summary("--by", "shape", folder=name)
        rows = [(row["name"], row.get("shape")) for row in summary["ops"]]
        return rows, summary["health"]["complete"], " ".join(summary["health"]["notes"])

    for name in ["same", "comment", "method"]:
        assert outcome(name) == ([("aten::sin", "[[2]]")], True, ""), name
    for name in ["scope", "field", "virtual", "copy", "result", "absent"]:
        rows, complete, notes = outcome(name)
        assert not rows and not complete and "of PyTorch 9.0.0 were not recorded" in notes, name
    rows, complete, notes = outcome("tag")
    assert rows == [("aten::sin", None)] and not complete and "the shapes of PyTorch 9.0.0" in notes
