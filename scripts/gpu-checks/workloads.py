"""`workloads.py NAME TOOL` runs one of these under `tickline`, `torch` or `none`, in a process of its own.

CUPTI serves one tool at a time. The trace goes to NAME.TOOL, and the seconds of the timed part are printed.
"""

import contextlib
import ctypes
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import tickline
import torch

LAUNCHES = 20_000


def program() -> Callable[[], object]:
    work: Callable[[], object] = ctypes.CDLL(str(Path(__file__).with_name("relax.so"))).work
    return work


def model() -> Callable[[], object]:
    torch.manual_seed(0)
    layer = torch.nn.TransformerEncoderLayer(1024, 8, 4096, batch_first=True, device="cuda")
    optimizer, batch = torch.optim.SGD(layer.parameters(), lr=1e-3), torch.randn(32, 256, 1024, device="cuda")

    def train() -> None:
        for _ in range(20):
            optimizer.zero_grad()
            layer(batch).square().mean().backward()
            optimizer.step()

    return train


def launches() -> Callable[[], object]:
    value = torch.zeros(1, device="cuda")
    return lambda: [value.add_(1) for _ in range(LAUNCHES)]


def seconds_of(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    torch.cuda.synchronize()
    return time.perf_counter() - start


def run(name: str, tool: str) -> None:
    work = {"program": program, "model": model, "launches": launches}[name]()
    seconds_of(work)
    tools: dict[str, Callable[[], Any]] = {
        "tickline": lambda: tickline.record(f"{name}.tickline", if_exists="replace"),
        "torch": torch.profiler.profile,
        "none": contextlib.nullcontext,
    }
    with tools[tool]() as watching:
        during_s = seconds_of(work)
    if tool == "torch":
        watching.export_chrome_trace(f"{name}.torch")
    print(during_s, min(seconds_of(work) for _ in range(3)))


if __name__ == "__main__":
    run(*sys.argv[1:])
