"""Chrome JSON traces that each stress one dimension of the reader. A shape gives the events of one item."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

Event = dict[str, Any]
Shape = Callable[[int, int], list[Event]]


def event(phase: str, name: str, start: int, **fields: Any) -> Event:
    return {"ph": phase, "name": name, "cat": "app", "ts": start, "pid": 1, "tid": 1} | fields


def launch(start: int, correlation: int, stream: int) -> list[Event]:
    call = {"correlation": correlation}
    work = call | {"device": 0, "stream": stream}
    return [
        event("X", "cudaLaunchKernel", start, dur=2, cat="cuda_runtime", args=call),
        event("X", "gemm", start + 3, dur=5, cat="kernel", pid=0, tid=stream, args=work),
    ]


def in_flight(item: int, count: int) -> list[Event]:
    return [event("b", "request", item, id=item), event("e", "request", count + item, id=item)]


def one_request_id(item: int, count: int) -> list[Event]:
    """Each is ended by another process than began it."""
    return [
        event("b", "request", item, id=1, pid=item % 50),
        event("e", "request", count + item, id=1, pid=99),
    ]


def one_flow_id(item: int, _: int) -> list[Event]:
    start = 10 * item
    ends = [event("s", "flow", start + 1, id=1), event("f", "flow", start + 2, id=1, bp="e")]
    return [event("X", "work", start, dur=5), *ends]


def profiler_step(item: int, _: int) -> list[Event]:
    start = 10 * item
    return [
        event("X", f"ProfilerStep#{item}", start, dur=9, cat="user_annotation"),
        *launch(start + 1, item + 1, stream=7),
        event("X", "gloo:all_reduce", start + 4, dur=2 + item % 3, tid=2),
    ]


SHAPES: dict[str, Shape] = {
    "overlapping": lambda item, count: [event("X", "request", item, dur=count)],
    "threads": lambda item, _: [event("X", "work", item, dur=1, tid=item)],
    "processes": lambda item, _: [event("X", "work", item, dur=1, pid=item)],
    "in-flight": in_flight,
    "one-request-id": one_request_id,
    "one-flow-id": one_flow_id,
    "one-correlation": lambda item, _: launch(10 * item, correlation=0, stream=7),
    "streams": lambda item, _: launch(10 * item, correlation=item + 1, stream=item),
    "steps": profiler_step,
}


def write(shape: str, count: int, path: Path) -> None:
    events = [one for item in range(count) for one in SHAPES[shape](item, count)]
    path.write_text(json.dumps({"traceEvents": events}))
