"""XPlane files for `formats.py`: each line's events are repeated, later and with other correlation ids."""

import math
import tempfile
from pathlib import Path

from format_case import PEERS_PYTHON, Case, sample
from grow_protobuf import Parts, field, fields, head, messages, numbers, repeat, shifted, size, wrapped
from harness import Argument, run

ID_STRIDE = 2000

TRAINING = """
import sys, jax, jax.numpy as jnp
step = jax.jit(lambda w, x: w - 0.01 * jax.grad(lambda w: jnp.sum(jnp.tanh(x @ w) ** 2))(w))
w, x = jnp.ones((256, 256)), jnp.ones((128, 256))
with jax.profiler.trace(sys.argv[1]):
    for _ in range(100):
        w = step(w, x).block_until_ready()
"""
JAX_TOTALS = """
import collections, sys
from jaxlib._profile_data import ProfileData
counts, totals = collections.Counter(), collections.Counter()
for plane in ProfileData.from_file(sys.argv[1]).planes:
    for line in plane.lines:
        for event in line.events:
            name = event.name
            counts[name] += 1
            totals[name] += event.duration_ns
print([(name, counts[name], total) for name, total in totals.most_common(20)])
"""
XPROF_TOTALS = """
import sys
from xprof.convert.raw_to_tool_data import xspace_to_tool_data
print(len(xspace_to_tool_data([sys.argv[1]], "kernel_stats", {})[0]))
"""


def events_of(line: bytes, plane: bytes, span_ps: int, copies: int) -> Parts:
    ids = [numbers(entry)[1] for entry in messages(plane, 5) if entry.endswith(b"\x0ecorrelation_id")]
    parts: Parts = []
    for event in messages(line, 4):
        inner: Parts = []
        for number, value in fields(event):
            if number == 4 and isinstance(value, bytes) and numbers(value).get(1) in ids:
                (_, key), (kind, correlation) = fields(value)
                inner += wrapped(4, [field(1, key), *shifted(kind, correlation, ID_STRIDE, copies)])
            else:
                inner += shifted(2, value, span_ps, copies) if number == 2 else [field(number, value)]
        parts += wrapped(4, inner)
    return parts


def without(message: bytes, left_out: int) -> tuple[bytes, bytes]:
    """The fields that a writer puts before those with this number, and after them."""
    before = b"".join(field(number, value) for number, value in fields(message) if number < left_out)
    return before, b"".join(field(number, value) for number, value in fields(message) if number > left_out)


def grow(source: Path, folder: Path, least_bytes: float) -> Path:
    space, target = source.read_bytes(), folder / "host.xplane.pb"
    lines = {plane: messages(plane, 3) for plane in messages(space, 1)}
    every_line = [line for its in lines.values() for line in its]
    bases = {line: numbers(line).get(3, 0) for line in every_line}
    times = [(base, numbers(event)) for line, base in bases.items() for event in messages(line, 4)]
    span_ps = max(1000 * base + event.get(2, 0) + event.get(3, 0) for base, event in times)
    most = math.ceil(least_bytes / sum(map(len, every_line)))
    events = {line: events_of(line, plane, span_ps, most) for plane, its in lines.items() for line in its}
    copies = math.ceil(least_bytes / sum(map(size, events.values())))
    lengths = {line: sum(map(len, without(line, 4))) + copies * size(parts) for line, parts in events.items()}
    with target.open("wb") as out:
        for plane, its in lines.items():
            before, after = without(plane, 3)
            length = sum(len(head(3, lengths[line])) + lengths[line] for line in its)
            out.write(head(1, len(before) + length + len(after)) + before)
            for line in its:
                out.write(head(3, lengths[line]) + without(line, 4)[0])
                repeat(events[line], copies, out)
                out.write(without(line, 4)[1])
            out.write(after)
        out.write(without(space, 1)[1])
    return target


def grow_recorded(folder: Path, least_bytes: float) -> Path:
    with tempfile.TemporaryDirectory() as logs:
        run(PEERS_PYTHON, "-c", TRAINING, logs)
        return grow(next(Path(logs).rglob("*.xplane.pb")), folder, least_bytes)


def with_jax(trace: Path) -> dict[str, list[Argument]]:
    return {"JAX's `ProfileData`, totals only": [PEERS_PYTHON, "-c", JAX_TOTALS, trace]}


CASES = [
    Case(
        "XPlane of JAX on 8 GPUs",
        lambda folder, least_bytes: grow(sample("jax_conv.xplane.pb"), folder, least_bytes),
        lambda trace: with_jax(trace) | {"XProf, kernels only": [PEERS_PYTHON, "-c", XPROF_TOTALS, trace]},
    ),
    Case("XPlane of JAX on the CPU", grow_recorded, with_jax),
]
