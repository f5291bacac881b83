"""The names that a Python example may use without defining them. `torch` stands on the fake CUDA library."""

import itertools
import math
import types

import tickline
from fake_gpu import FakeGpu

__all__ = ["a", "b", "batch", "converged", "launch", "model", "norm", "recurrent", "tickline", "torch", "x"]


class Number(float):
    def __matmul__(self, other):
        return self * other


class TrueInTheEnd:
    asked = itertools.count()

    def __bool__(self):
        return next(self.asked) >= 3


def launch(*_inputs):
    gpu.launch(0.001)


def __getattr__(name):
    """OpenCL takes a while to load, so only the examples that name `queue` get it."""
    if name != "queue":
        raise AttributeError(name)
    from real_kernel import RealKernel

    return RealKernel().queue


gpu = FakeGpu("cuda")
torch = types.SimpleNamespace(cuda=types.SimpleNamespace(current_stream=lambda: gpu.torch_stream))
model, batch = launch, None
a, b, x, recurrent = map(Number, [2, 4, 1, 0.5])
norm = math.fabs
converged = TrueInTheEnd()
