"""Perfetto's traces for `formats.py`: a program's packets repeated, and the SDK's densest form."""

import math
import sys
from pathlib import Path

from format_case import Case, sample
from grow_protobuf import Parts, field, fields, messages, numbers, repeat, shifted, size, wrapped
from harness import Argument, run
from traces import PEERS, PERFETTO_TOTALS

THREADS, NAMES = 8, 200


def write(folder: Path, once: bytes, repeated: Parts, least_bytes: float) -> Path:
    target = folder / "trace.pftrace"
    with target.open("wb") as out:
        out.write(once)
        repeat(repeated, math.ceil(least_bytes / size(repeated)), out)
    return target


def grow_tokio(folder: Path, least_bytes: float) -> Path:
    packets = messages(sample("tokio.pftrace").read_bytes(), 1)
    times = {packet: numbers(packet).get(8) for packet in packets}
    span_ns = max(filter(None, times.values())) - min(filter(None, times.values())) + 1000
    repeated: Parts = []
    for packet in filter(times.get, packets):
        inner = [
            shifted(8, value, span_ns, 1) if at == 8 else [field(at, value)] for at, value in fields(packet)
        ]
        repeated += wrapped(1, [part for parts in inner for part in parts])
    return write(
        folder, b"".join(field(1, each) for each in packets if not times[each]), repeated, least_bytes
    )


def grow_interned(folder: Path, least_bytes: float) -> Path:
    """Nested slices whose names are interned, on default tracks and with times as differences."""

    def packet(thread: int, *members: bytes) -> bytes:
        return field(1, b"".join(members) + field(3, 1000) + field(10, thread) + field(79, 100))

    def event(thread: int, name: int | None) -> bytes:
        body = field(9, 2) if name is None else field(3, 1) + field(10, name + 1) + field(9, 1)
        return packet(thread, field(8, 200 + 37 * (name or thread)), field(13, 2), field(11, body))

    once, repeated = b"", b""
    for thread in range(2, 2 + THREADS):
        defaults = field(59, field(58, 64) + field(11, field(11, thread)))
        clocks = field(1, field(1, 6) + field(2, 10**9)) + field(
            1, field(1, 64) + field(2, 10**9) + field(3, 1)
        )
        names = b"".join(field(2, field(1, name + 1) + field(2, b"task %d" % name)) for name in range(NAMES))
        once += packet(thread, field(13, 1), defaults, field(6, clocks))
        once += packet(thread, field(60, field(1, thread) + field(4, field(1, 100) + field(2, 100 + thread))))
        once += packet(thread, field(12, names + field(1, field(1, 1) + field(2, b"work"))))
        for outer in range(0, NAMES, 4):
            order = [outer, outer + 1, outer + 2, None, None, outer + 3, None, None]
            repeated += b"".join(event(thread, name) for name in order)
    return write(folder, once, [repeated], least_bytes)


def peers(trace: Path) -> dict[str, list[Argument]]:
    engine = run(sys.executable, PEERS / "perfetto_engine.py").output.strip()
    title = "Perfetto's trace processor (WebAssembly build), totals only"
    return {title: ["node", PEERS / "perfetto_query.js", engine, trace, PERFETTO_TOTALS]}


CASES = [
    Case("Perfetto, from Tokio", grow_tokio, peers),
    Case("Perfetto, all interned", grow_interned, peers),
]
