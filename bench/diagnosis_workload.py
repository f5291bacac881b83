"""One program for diagnosis.py. Its first argument names it."""

import contextlib
import sys
import time
import timeit

import torch

torch.set_num_threads(1)


def allocate(profiler: str) -> None:
    """Prints the fastest round's nanoseconds for a tensor that needs memory, and one that needs none."""
    with (
        torch.profiler.profile(profile_memory=profiler == "memory")
        if profiler != "none"
        else contextlib.nullcontext()
    ):
        statements = ["empty(16)", "empty(0)"] * 40
        times = [
            timeit.timeit(statement, number=1000, globals={"empty": torch.empty}) for statement in statements
        ]
    print(min(times[::2]) * 1e6, min(times[1::2]) * 1e6)


def churn(count: str) -> None:
    for _ in range(int(count)):
        torch.empty(16)


def train(hurried_steps: str) -> None:
    """Makes some steps as fast as it can, says so, and goes on at 20 a second."""
    model = torch.nn.Sequential(*(torch.nn.Linear(8, 8) for _ in range(4)))
    optimizer, batch = torch.optim.SGD(model.parameters()), torch.ones(8, 8)
    for step in range(sys.maxsize):
        optimizer.zero_grad()
        model(batch).sum().backward()
        optimizer.step()
        if step == int(hurried_steps):
            print(flush=True)
        if step >= int(hurried_steps):
            time.sleep(0.05)


if __name__ == "__main__":
    {"allocate": allocate, "churn": churn, "train": train}[sys.argv[1]](sys.argv[2])
