"""One measurement for python.py, in a process of its own. It prints JSON."""

import contextlib
import itertools
import json
import os
import sys
import time
import timeit
from collections.abc import Callable
from typing import Any

import torch

Tool = Callable[[], contextlib.AbstractContextManager[Any]]

TURNS, ROUNDS = 4, 20
FOLDER, JOB = sys.argv[1:]
torch.set_num_threads(1)
x = torch.ones(1)


def recording(**options: Any) -> Tool:
    import tickline

    return lambda: tickline.record(os.path.join(FOLDER, "own"), if_exists="replace", **options)


def cost_ns(
    cases: dict[str, tuple[Tool, str]], repeats: int, turns: int = TURNS, **names: object
) -> dict[str, float]:
    """The cases take turns, and each one's fastest round counts. So no tool pays for its start."""
    best = dict.fromkeys(cases, float("inf"))
    for _ in range(turns):
        for name, (tool, statement) in cases.items():
            with tool():
                seconds = min(timeit.repeat(statement, number=repeats, repeat=ROUNDS, globals=names))
            best[name] = min(best[name], seconds / repeats * 1e9)
    return best


def added_ns(tools: dict[str, Tool], statement: str, **names: object) -> dict[str, float]:
    ns = cost_ns({name: (tool, statement) for name, tool in tools.items()}, 500, 20, **names)
    return {name: ns[name] - ns["nothing"] for name in tools if name != "nothing"}


def ranges() -> dict[str, float]:
    import nvtx
    import tickline

    cases: dict[str, tuple[Tool, str]] = {
        "A range": (recording(), "with tickline.range('x'): pass"),
        "A range while not recording": (contextlib.nullcontext, "with tickline.range('x'): pass"),
        "A range in a domain": (recording(), "with tickline.range('x', domain='io'): pass"),
        "A range with an argument": (recording(), "with tickline.range('x', rows=300): pass"),
        "`nvtx.annotate` with no tool": (contextlib.nullcontext, "with nvtx.annotate('x'): pass"),
        "`record_function` with no profiler": (contextlib.nullcontext, "with record_function('x'): pass"),
    }
    return cost_ns(cases, 5_000, tickline=tickline, nvtx=nvtx, record_function=torch.profiler.record_function)


def operators() -> dict[str, float]:
    tools: dict[str, Tool] = {
        "nothing": contextlib.nullcontext,
        "Added to an operator": recording(),
        "Added by torch.profiler": torch.profiler.profile,
        "Added to an operator with shapes": recording(shapes=True),
        "Added by torch.profiler with shapes": lambda: torch.profiler.profile(record_shapes=True),
    }
    return added_ns(tools, "x.mul_(x)", x=x)


def new_shapes() -> dict[str, float]:
    """Indexing is two operators, whose inputs here repeat too seldom to be remembered."""
    tools: dict[str, Tool] = {
        "nothing": contextlib.nullcontext,
        "Added to `x[i]` with shapes": recording(shapes=True),
        "Added to it by torch.profiler": lambda: torch.profiler.profile(record_shapes=True),
    }
    return added_ns(tools, "x[next(i)]", x=torch.ones(5000), i=itertools.cycle(range(5000)))


def lines() -> dict[str, float]:
    """The operator is called by the user's code itself, or through three or 30 frames of a library's."""
    library: dict[str, Any] = {"x": x}
    source = "def down(depth): return down(depth - 1) if depth else x.mul_(x)"
    exec(compile(source, "/site-packages/library.py", "exec"), library)  # noqa: S102

    def direct() -> None:
        x.mul_(x)

    calls = {"0": direct, "3": lambda: library["down"](2), "30": lambda: library["down"](29)}
    cases = {"without": (recording(), "call()"), "with": (recording(lines=True), "call()")}
    costs = {depth: cost_ns(cases, 500, turns=20, call=call) for depth, call in calls.items()}
    return {depth: cost["with"] - cost["without"] for depth, cost in costs.items()}


def modules() -> dict[str, float]:
    cases = {"without": (recording(), "layer(x)"), "with": (recording(modules=True), "layer(x)")}
    # A turn is far shorter than a slow spell of the host, so it takes many.
    ns = cost_ns(cases, 1_000, turns=60, x=x, layer=torch.nn.Identity())
    return {"Added to a call by `--modules`": ns["with"] - ns["without"]}


def costs() -> dict[str, float]:
    return ranges() | modules() | operators() | new_shapes()


def million() -> dict[str, float]:
    for _ in range(1_000_000):
        x.mul_(x)
    return {"exit_at": time.monotonic()}


def million_profiled() -> dict[str, float]:
    with torch.profiler.profile() as profile:
        stopped_at = million()["exit_at"]
    profile.key_averages().table()
    return {"table_s": time.monotonic() - stopped_at}


print(json.dumps(globals()[JOB.replace("-", "_")]()), flush=True)
# The interpreter takes a while to shut down, which is no part of either tool's time.
os._exit(0)
