"""What `steps` shows of torch.compile."""

from pathlib import Path

PROGRAM = """\
import torch
model = torch.nn.Linear(8, 8)
optimizer = torch.optim.SGD(model.parameters(), momentum=0.9)
@torch.compile(backend="aot_eager")
def loss(x):
    y = model(x)
    print(end="")
    return y.sum()
step = torch.compile(optimizer.step, backend="aot_eager")
for turn in range(12):
    loss(torch.ones(4 if turn < 8 else 5, 8)).backward()
    step()
print(model.bias.grad.sum(), dict(torch._dynamo.utils.counters["stats"]))
"""


def test_compilations_have_their_functions_guards_and_breaks_and_a_compiled_optimizer_marks_steps(
    scratch, torch_python
):
    assert (
        scratch.record(PROGRAM, "-q", python=torch_python).stdout
        == scratch.python(PROGRAM, torch_python).stdout
    )
    scratch.run("tickline", "export", "run", "--format", "chrome", "-o", "run.json")
    steps = scratch.json("steps", "run")
    assert steps["warmup_count"] + steps["steady_count"] == 12 and steps["phases"]["optimizer_s"] > 0
    for found in [steps, scratch.json("steps", "run.json")]:
        first, again = (each for each in found["compilations"] if each["function"] == "loss")
        assert (first["step"], first["guard"], again["step"]) == (0, None, 8)
        assert "expected 4, actual 5" in again["guard"] and Path(again["location"]).name == "program.py:4"
        assert {"tracing", "guards", "AOTAutograd"} <= {phase["name"] for phase in again["phases"]}
        assert "program.py:7" in [Path(each["location"]).name for each in found["graph_breaks"]]
    assert steps["slow"][0]["step"] == 8 and steps["slow"][0]["cause"].startswith("recompilation of `loss")
    assert {row["name"]: row["count"] for row in steps["compiled"]}["Torch-Compiled Region: 0/0 (loss)"] == 8


def test_inductors_kernels_have_their_names(scratch, torch_python, request):
    program = (
        "import torch\nf = torch.compile(lambda x: x.sin().cos())\nfor _ in range(3): print(f(torch.ones(2)))"
    )
    cache = request.config.rootpath / "target/tmp/inductor"
    scratch.record(
        program, python=torch_python, TORCHINDUCTOR_CACHE_DIR=str(cache), TORCHINDUCTOR_COMPILE_THREADS="1"
    )
    kernels = {
        row["name"]: row["count"]
        for row in scratch.json("steps", "run")["compiled"]
        if row["kind"] == "kernel"
    }
    assert kernels == {"cpp_fused_cos_sin_0": 3}


def test_an_attempt_beyond_the_recompile_limit_is_a_graph_break_and_no_compilation(scratch, torch_python):
    program = """
        import torch
        torch._dynamo.config.recompile_limit = 2
        double = torch.compile(lambda x: 2 * x, backend="eager", dynamic=False)
        for size in range(2, 7): double(torch.ones(size))
    """
    scratch.record(program, python=torch_python)
    steps = scratch.json("steps", "run")
    assert len(steps["compilations"]) == 2 and "recompile limit" in steps["graph_breaks"][0]["reason"]
