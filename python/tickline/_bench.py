"""The benchmark loop and its result."""

import inspect
import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from . import _checks, _native

if TYPE_CHECKING:
    from ._native import Backend


@dataclass(frozen=True)
class BenchSample:
    """One timed interval: the time of one of its repetitions, and whether the device was throttled.

    With `reduce`, `rank` says whose time it is.
    """

    time_s: float
    repetitions: int
    throttled: bool
    rank: int | None = None


@dataclass(frozen=True)
class RangeTime:
    """All ranges of one name, as a mean for one repetition. Start/end ranges have no `self_s`."""

    name: str
    category: str
    count: float
    inclusive_s: float
    self_s: float | None


@dataclass(frozen=True)
class PathTime:
    """All ranges at one place in the nesting, as a mean for one repetition."""

    path: tuple[str, ...]
    count: float
    inclusive_s: float
    self_s: float


@dataclass(frozen=True, repr=False)
class Measurement:
    """What `bench` gives. Every time is for one repetition. It prints as a table.

    `median_low_s` and `median_high_s` are the median's 95% confidence interval, which takes six samples, and
    `noise_pct` is half its width. `notes` has whatever bears on trusting the figures.

    `ranges` is by name. If rows share one, the longest keeps it and the others are `category:name`.
    """

    name: str
    backend: str
    median_s: float
    median_low_s: float | None
    median_high_s: float | None
    noise_pct: float | None
    mean_s: float
    stddev_s: float | None
    min_s: float
    p25_s: float
    p75_s: float
    max_s: float
    bytes_per_s: float | None
    flops_per_s: float | None
    warmup: int
    repetitions: int
    batch: int
    stopped_by: str
    hold: bool
    flush_cache: bool
    notes: list[str]
    breakdown_repetitions: int
    ranges: Mapping[str, RangeTime]
    paths: Mapping[tuple[str, ...], PathTime]
    samples: list[BenchSample]
    _json: str
    _tables: list[str]

    def table(self, *, nested: bool = False) -> str:
        """The figures as text, with the ranges by name or by where they nest."""
        return self._tables[bool(nested)]

    def to_json(self) -> str:
        """One object with `"schema": 1` and every field, as text."""
        return self._json

    def __repr__(self) -> str:
        return self.table()


def _measurement(text: str, *tables: str) -> Measurement:
    fields = json.loads(text)
    del fields["schema"]
    ranges: dict[str, RangeTime] = {}
    for row in fields["ranges"]:
        key = row["name"]
        while key in ranges:
            key = f"{row['category']}:{key}"
        ranges[key] = RangeTime(**row)
    paths = [PathTime(**row | {"path": tuple(row["path"])}) for row in fields["paths"]]
    fields |= {
        "ranges": ranges,
        "paths": {row.path: row for row in paths},
        "samples": [BenchSample(**sample) for sample in fields["samples"]],
    }
    return Measurement(**fields, _json=text, _tables=list(tables))


def bench(
    function: Callable[..., object],
    /,
    *,
    name: str = "",
    setup: Callable[[], object] | None = None,
    stream: object = None,
    synchronize: bool | Callable[[], object] | None = None,
    backend: "Backend | None" = None,
    reduce: Callable[[float], tuple[float, int]] | None = None,
    warmup: int | None = None,
    repetitions: int | None = None,
    min_repetitions: int = 10,
    max_repetitions: int | None = None,
    min_time_s: float = 0.2,
    noise_pct: float = 1.0,
    time_limit_s: float = 10.0,
    batch: int | None = None,
    flush_cache: bool = False,
    hold: bool = False,
    bytes: int | None = None,
    flops: float | None = None,
    breakdown: bool = True,
    synchronize_ranges: bool = False,
) -> Measurement:
    """Calls `function` until its time is known, and adds up the ranges inside it.

    Args:
        setup: Runs untimed before each call. What it returns, unless None, is the function's argument.
        stream, synchronize, backend: What measures, as for `Timer`. The default is the host's clock.
        reduce: As for `Timer`. Each sample is then the slowest rank's, and all ranks call `function` equally
            often. It is called a few times after each sample, also with counts.
        warmup: The calls that are left out. By default, as many as it takes for the time to settle.
        repetitions: The calls that are timed. By default they go on until `min_repetitions`, `min_time_s`
            and `noise_pct` are all met, or until `max_repetitions` or `time_limit_s`.
        batch: The calls in one sample. By default, as few as the clock needs.
        flush_cache: Evicts the device's caches before each call.
        hold: Keeps the stream waiting until a sample's work is queued, so that launch delay stays out.
        bytes, flops: The work in one call, for `bytes_per_s` and `flops_per_s`.
        breakdown: Adds up ranges. Where that could slow a sample by 0.1%, it takes further calls, untimed.
        synchronize_ranges: In the breakdown, waits for the device wherever a range begins or ends.
    """
    if not callable(function):
        raise TypeError(f"bench takes a function to call, not {type(function).__name__}; use a lambda")
    lazy_kinds = inspect.iscoroutinefunction, inspect.isgeneratorfunction, inspect.isasyncgenfunction
    if any(is_kind(function) for is_kind in lazy_kinds):
        raise TypeError("calling this function does not run it; give bench one that runs it to its end")
    _checks.texts(name=name)
    counts = {"warmup": warmup, "repetitions": repetitions, "batch": batch, "bytes": bytes}
    counts |= {"min_repetitions": min_repetitions, "max_repetitions": max_repetitions}
    amounts = {"min_time_s": min_time_s, "time_limit_s": time_limit_s, "noise_pct": noise_pct}
    flags = {"flush_cache": flush_cache, "hold": hold}
    flags |= {"breakdown": breakdown, "synchronize_ranges": synchronize_ranges}
    settings: dict[str, Any] = {
        "name": name,
        "flops": None if flops is None else _checks.amount("flops", flops),
    }
    settings |= {
        key: None if value is None else _checks.count(key, value, 0) for key, value in counts.items()
    }
    settings |= {key: _checks.amount(key, value) for key, value in amounts.items()}
    settings |= {key: bool(value) for key, value in flags.items()}
    return _measurement(*_native.run_bench(function, setup, stream, synchronize, backend, reduce, settings))
