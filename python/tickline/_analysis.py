"""The commands that read traces, as functions."""

from __future__ import annotations

import json
import numbers
import os
from collections import deque
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from datetime import timedelta
from typing import TYPE_CHECKING, Literal, TypeVar

from . import _checks, _native
from ._rows import Result
from .results import Critical, Export, Gpu, Memory, Ranks, Stacks, StepAnalysis, Summary

if TYPE_CHECKING:
    from concurrent.futures import Executor, Future

Path = str | bytes | os.PathLike[str] | os.PathLike[bytes]
Time = float | str | timedelta
Steps = int | range | str
AnyResult = TypeVar("AnyResult", bound=Result)

_LONGEST_S = 100 * 365 * 86_400


def summarize(
    paths: Path | Iterable[Path],
    *,
    tree: bool = False,
    by: Literal["name", "type", "shape", "thread", "step", "line"] = "name",
    sort: str = "self",
    filter: str | None = None,
    peak: Mapping[str, float | str] | None = None,
    top: int | None = None,
    from_: Time | None = None,
    to: Time | None = None,
    steps: Steps | None = None,
    last: Time | None = None,
    executor: Executor | None = None,
    max_in_flight: int = 256,
) -> Summary:
    """Where the time went, as `tickline summary` gives it, with that command's options.

    `paths` is a recording, another tool's trace, a folder of them, or several of those. `filter` is a regular
    expression. `from_` and `to` count from the trace's start, in seconds or as text such as "200ms". In their
    place, `steps` may be a step's number, a range or text such as "10:20", or `last` a time before the end.
    `peak` has the device's rates by type of number, as in {"bfloat16": 989e12, "bytes": 3.35e12}.

    With a `concurrent.futures` executor, each file or recorded process is reduced on one of its workers,
    which must see the same files and have the same build of Tickline. At most `max_in_flight` are submitted
    and not yet merged.

    Raises OSError for a path that is missing, and ValueError if nothing given is a trace. A trace that cannot
    be read beside others is only named in `health`.
    """
    _checks.texts(by=by, sort=sort, filter="" if filter is None else filter)
    reading = _Reading.of(paths, from_, to, steps, last, top, executor, max_in_flight)
    peaks = _pairs("peak", peak)
    return reading.run(Summary, lambda: _native.summarize(reading, bool(tree), by, sort, filter, peaks))


def steps(
    paths: Path | Iterable[Path],
    *,
    top: int | None = None,
    from_: Time | None = None,
    to: Time | None = None,
    steps: Steps | None = None,
    last: Time | None = None,
    executor: Executor | None = None,
    max_in_flight: int = 256,
) -> StepAnalysis:
    """What a step is made of and why some were slow, as `tickline steps` gives it. See `summarize`."""
    reading = _Reading.of(paths, from_, to, steps, last, top, executor, max_in_flight)
    return reading.run(StepAnalysis, lambda: _native.analyse("steps", reading, "{}"))


def memory(
    paths: Path | Iterable[Path],
    *,
    top: int | None = None,
    from_: Time | None = None,
    to: Time | None = None,
    steps: Steps | None = None,
    last: Time | None = None,
    executor: Executor | None = None,
    max_in_flight: int = 256,
) -> Memory:
    """What filled each device's memory, as `tickline memory` gives it. See `summarize`."""
    reading = _Reading.of(paths, from_, to, steps, last, top, executor, max_in_flight)
    return reading.run(Memory, lambda: _native.analyse("memory", reading, "{}"))


def gpu(
    paths: Path | Iterable[Path],
    *,
    top: int | None = None,
    from_: Time | None = None,
    to: Time | None = None,
    steps: Steps | None = None,
    last: Time | None = None,
    executor: Executor | None = None,
    max_in_flight: int = 256,
) -> Gpu:
    """What the devices did and why they were idle, as `tickline gpu` gives it. See `summarize`."""
    reading = _Reading.of(paths, from_, to, steps, last, top, executor, max_in_flight)
    return reading.run(Gpu, lambda: _native.analyse("gpu", reading, "{}"))


def critical(
    paths: Path | Iterable[Path],
    *,
    scale: Mapping[str, float] | None = None,
    top: int | None = None,
    from_: Time | None = None,
    to: Time | None = None,
    steps: Steps | None = None,
    last: Time | None = None,
    executor: Executor | None = None,
    max_in_flight: int = 256,
) -> Critical:
    """The chain of work that sets the run's length, as `tickline critical` gives it. See `summarize`.

    `scale` has a factor for the durations whose names match each regular expression, as in {"gemm": 0.5}.
    """
    scales = _pairs("scale", scale)
    for text in scales:
        _checks.parsed("scale", text, _native.check_scale)
    reading = _Reading.of(paths, from_, to, steps, last, top, executor, max_in_flight)
    return reading.run(Critical, lambda: _native.analyse("critical", reading, json.dumps({"scale": scales})))


def ranks(
    paths: Path | Iterable[Path],
    *,
    attempt: int | None = None,
    top: int | None = None,
    from_: Time | None = None,
    to: Time | None = None,
    steps: Steps | None = None,
    last: Time | None = None,
    executor: Executor | None = None,
    max_in_flight: int = 256,
) -> Ranks:
    """Which rank of a job the others wait for, as `tickline ranks` gives it. See `summarize`."""
    reading = _Reading.of(paths, from_, to, steps, last, top, executor, max_in_flight)
    return reading.run(Ranks, lambda: _native.analyse("ranks", reading, json.dumps({"attempt": attempt})))


def stacks(
    paths: Path | Iterable[Path],
    *,
    top: int | None = None,
    from_: Time | None = None,
    to: Time | None = None,
    steps: Steps | None = None,
    last: Time | None = None,
    executor: Executor | None = None,
    max_in_flight: int = 256,
) -> Stacks:
    """Each thread's state, open ranges and stack, as `tickline stacks` gives them. See `summarize`."""
    reading = _Reading.of(paths, from_, to, steps, last, top, executor, max_in_flight)
    return reading.run(Stacks, lambda: _native.analyse("stacks", reading, "{}"))


def export(
    paths: Path | Iterable[Path],
    output: Path,
    *,
    format: Literal["perfetto", "chrome", "parquet", "csv", "folded", "mindspore"],
    max_size: int | str | None = None,
    from_: Time | None = None,
    to: Time | None = None,
    steps: Steps | None = None,
    last: Time | None = None,
) -> Export:
    """Writes traces for another tool, as `tickline export` does. See `summarize` for `paths` and the times.

    `output` is a file, compressed if its name ends in .gz, or for "mindspore" a folder. A file gets its
    name only once it is whole. `max_size` is in bytes, or text such as "200MB".
    """
    _checks.texts(format=format)
    size = None if max_size is None else _checks.size("max_size", max_size, 0)
    reading, name = _Reading.of(paths, from_, to, steps, last), os.fsdecode(output)
    return reading.run(Export, lambda: _native.export(reading, name, format, size))


def _pairs(name: str, values: Mapping[str, object] | None) -> list[str]:
    if not isinstance(values, Mapping | None):
        raise TypeError(f"{name} must be a dict, not {type(values).__name__}")
    return [f"{key}={value}" for key, value in (values or {}).items()]


def _nanoseconds(name: str, time: Time | None) -> int | None:
    if time is None:
        return None
    if isinstance(time, str):
        return _checks.parsed(name, time, _native.parse_time)
    seconds: object = time.total_seconds() if isinstance(time, timedelta) else time
    if not isinstance(seconds, numbers.Real):
        raise TypeError(
            f"{name} must be seconds, a timedelta or text such as '1.5s', not {type(time).__name__}"
        )
    if not 0 <= float(seconds) <= _LONGEST_S:
        raise ValueError(f"{name} must be from 0 to 100 years, not {time!r}")
    return round(float(seconds) * 1e9)


def _steps(steps: Steps | None) -> tuple[int, int] | None:
    if steps is None:
        return None
    if isinstance(steps, range) and steps.step != 1:
        raise ValueError(f"steps must follow each other, unlike those of {steps!r}")
    if isinstance(steps, range):
        steps = f"{steps.start}:{steps.stop}"
    text = steps if isinstance(steps, str) else str(_checks.count("steps", steps, 0))
    return _checks.parsed("steps", text, _native.parse_steps)


def _reduce(task: bytes) -> bytes:
    """What workers run. Other builds find it by this name, to say that they differ."""
    return _native.reduce(task)


class _Queue:
    """An executor's tasks, in the order in which their replies are merged."""

    def __init__(self, executor: Executor) -> None:
        if not callable(getattr(executor, "submit", None)):
            raise TypeError(f"executor must be a concurrent.futures.Executor, not {type(executor).__name__}")
        self._executor = executor
        self._futures: deque[Future[bytes]] = deque()

    def submit(self, task: bytes) -> None:
        self._futures.append(self._executor.submit(_reduce, task))

    def take_reply(self) -> bytes:
        reply = self._futures[0].result()
        self._futures.popleft()
        return reply

    def cancel(self) -> None:
        while self._futures:
            self._futures.pop().cancel()


@dataclass
class _Reading:
    """The arguments that all the functions have, checked."""

    paths: list[str]
    from_ns: int | None
    to_ns: int | None
    steps: tuple[int, int] | None
    last_ns: int | None
    top: int | None
    queue: _Queue | None
    max_in_flight: int

    @classmethod
    def of(
        cls,
        paths: Path | Iterable[Path],
        from_: Time | None,
        to: Time | None,
        steps: Steps | None,
        last: Time | None,
        top: int | None = None,
        executor: Executor | None = None,
        max_in_flight: int = 1,
    ) -> _Reading:
        is_one = isinstance(paths, str | bytes | os.PathLike) or not isinstance(paths, Iterable)
        names = [os.fsdecode(path) for path in ([paths] if is_one else paths)]  # type: ignore[arg-type,union-attr]
        if not names:
            raise ValueError("paths is empty")
        from_ns, to_ns = _nanoseconds("from_", from_), _nanoseconds("to", to)
        if to_ns is not None and to_ns <= (from_ns or 0):
            raise ValueError("to must be later than from_ and than the trace's start")
        last_ns = _nanoseconds("last", last)
        if last_ns == 0:
            raise ValueError("last must be longer than zero")
        if (steps is not None) + (last is not None) + (from_ is not None or to is not None) > 1:
            raise ValueError("give only one of steps, last, and from_ with to")
        rows = None if top is None else _checks.count("top", top, 0)
        queue = None if executor is None else _Queue(executor)
        in_flight = _checks.count("max_in_flight", max_in_flight, 1)
        return cls(names, from_ns, to_ns, _steps(steps), last_ns, rows, queue, in_flight)

    def run(self, kind: type[AnyResult], call: Callable[[], tuple[str, str]]) -> AnyResult:
        try:
            fields, text = call()
        finally:
            if self.queue:
                self.queue.cancel()
        return kind(json.loads(fields), text)
