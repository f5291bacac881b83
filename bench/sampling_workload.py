"""The programs that bench/sampling.py samples. Each runs for some seconds, and saves what it measured."""

import ctypes
import errno
import itertools
import json
import select
import sys
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator
from pathlib import Path


def left_leaf(x: int) -> int:
    return x * x % 7 + x * x % 11 + x * x % 13 + x * x % 17 + x * x % 19


def right_leaf(x: int) -> int:
    return x * x % 23 + x * x % 29 + x * x % 31 + x * x % 37 + x * x % 41


def left(x: int) -> int:
    return left_leaf(x) + left_leaf(x + 1)


def right(x: int) -> int:
    return right_leaf(x) + right_leaf(x + 1)


def compute(rounds: int) -> None:
    """Calls of about a microsecond. A left function under a right one cannot have existed."""
    for x in range(rounds):
        left(x)
        right(x)


def nap(seconds: float) -> None:
    time.sleep(seconds)


def wait(seconds: float) -> None:
    HELD.acquire(timeout=seconds)


def mixed(until: float) -> object:
    """Half computation, 30% sleep and 20% lock wait."""
    times = Counter[str]()
    while time.monotonic() < until:
        moments = [time.perf_counter_ns()]
        compute(20_000)
        moments.append(time.perf_counter_ns())
        spent = (moments[1] - moments[0]) / 1e9
        for phase, share in [(nap, 0.6), (wait, 0.4)]:
            phase(share * spent)
            moments.append(time.perf_counter_ns())
        for name, start, end in zip(["compute", "nap", "wait"], moments, moments[1:], strict=False):
            times[name] += end - start
    return {name: ns / 1e9 for name, ns in times.items()}


def idle(until: float) -> object:
    for _ in range(200):
        threading.Thread(target=threading.Event().wait, daemon=True).start()
    return mixed(until)


def busy(until: float) -> object:
    """The moments between equal pieces of work."""
    moments = [time.monotonic()]
    while moments[-1] < until:
        compute(1000)
        moments.append(time.monotonic())
    return moments


def waits(until: float) -> object:
    """The kernel never restarts this call, and Python would hide its failure."""
    libc, poll, events = ctypes.CDLL(None, use_errno=True), select.epoll(), ctypes.create_string_buffer(64)
    failures = []
    while time.monotonic() < until:
        failures.append(
            libc.epoll_wait(poll.fileno(), events, 1, 3) < 0 and ctypes.get_errno() == errno.EINTR
        )
        compute(500)
    return [sum(failures), len(failures)]


def training_steps() -> Iterator[None]:
    import torch  # type: ignore[import-not-found,unused-ignore]

    data = torch.utils.data.TensorDataset(torch.randn(4096, 32, 64), torch.randn(4096, 32, 64))
    loader = torch.utils.data.DataLoader(data, batch_size=16, num_workers=2, persistent_workers=True)
    model = torch.nn.TransformerEncoder(torch.nn.TransformerEncoderLayer(64, 4, 256, batch_first=True), 2)
    optimizer = torch.optim.AdamW(model.parameters())
    for inputs, targets in itertools.chain.from_iterable(itertools.repeat(loader)):
        optimizer.zero_grad()
        (model(inputs) - targets).square().mean().backward()
        optimizer.step()
        yield


def training(until: float) -> object:
    return next(step for step in training_steps() if time.monotonic() > until)


HELD = threading.Lock()
WORKLOADS: list[Callable[[float], object]] = [mixed, idle, busy, waits, training]

if __name__ == "__main__":
    HELD.acquire()
    workload = next(each for each in WORKLOADS if each.__name__ == sys.argv[1])
    Path(sys.argv[3]).write_text(json.dumps(workload(time.monotonic() + float(sys.argv[2]))))
