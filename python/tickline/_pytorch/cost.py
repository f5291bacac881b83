"""Times what PyTorch takes to call us, by running a few operators with a callback that stores nothing."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from time import perf_counter_ns

import torch

from .library import Library

# Rounds are short, so that some are left undisturbed.
ROUNDS, CALLS = 150, 30


def measure(library: Library, *, shapes: bool) -> None:
    if torch.autograd._profiler_enabled():
        # It would record these operators.
        library.note(
            "the overhead leaves out PyTorch's work, as torch.profiler was on when the recording began"
        )
        library.set_prices(0, 0, 0)
        return
    library.detach()
    # The program's modes must not see this. No kernel runs, so PyTorch starts no threads either.
    with torch._C.DisableTorchFunction(), torch._C._DisableTorchDispatch():
        empty = torch.empty(0, device="cpu")
        two_tensors = partial(empty.is_same_size, empty)
        operator_ns = _added_ns(library, two_tensors, shapes=False)
        tensor_ns = list_ns = 0.0
        if shapes:
            tensor_ns = max(0, _added_ns(library, two_tensors, shapes=True) - operator_ns) / 2
            list_ns = _added_ns(library, partial(empty.view, 0), shapes=True) - operator_ns - tensor_ns
        # A backward pass would start autograd's threads. This too builds a text in a C++ stream.
        library.set_autograd_price(round(min(_each_ns(empty.device.__repr__) for _ in range(20))))
    library.set_prices(*(max(0, round(ns)) for ns in (operator_ns, tensor_ns, list_ns)))


def _added_ns(library: Library, operator: Callable[[], object], *, shapes: bool) -> float:
    plain_ns, calling_ns = [], []
    for _ in range(ROUNDS):
        plain_ns.append(_each_ns(operator))
        library.rehearse(shapes)
        try:
            calling_ns.append(_each_ns(operator))
        finally:
            library.detach()
    return min(calling_ns) - min(plain_ns)


def _each_ns(operator: Callable[[], object]) -> float:
    # The first call after a change of callbacks does more.
    operator()
    start = perf_counter_ns()
    for _ in range(CALLS):
        operator()
    return (perf_counter_ns() - start) / CALLS
