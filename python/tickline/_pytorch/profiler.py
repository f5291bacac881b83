"""Notices a torch.profiler that traces CUDA. CUPTI serves one tool, and PyTorch is silent when refused."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

from torch.autograd.profiler import profile

from .library import Library


def attach(library: Library) -> Callable[[], object]:
    # A wrapper around the constructor would be named as the source of its warnings.
    original = profile._prepare_trace

    @functools.wraps(original)
    def watched(self: object, *args: Any, **kwargs: Any) -> Any:
        if getattr(self, "use_device", None) == "cuda":
            library.profiler_wants_cuda()
        return original(self, *args, **kwargs)

    profile._prepare_trace = watched
    return lambda: setattr(profile, "_prepare_trace", original)
