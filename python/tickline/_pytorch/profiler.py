"""Notices a torch.profiler that traces CUDA. CUPTI serves one tool, and PyTorch is silent when refused."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

from torch.autograd.profiler import profile

from .library import Library


def attach(library: Library) -> Callable[[], object]:
    original = profile.__init__

    @functools.wraps(original)
    def watched(self: object, *args: Any, **kwargs: Any) -> None:
        original(self, *args, **kwargs)
        if getattr(self, "use_device", None) == "cuda":
            library.profiler_wants_cuda()

    profile.__init__ = watched
    return lambda: setattr(profile, "__init__", original)
