"""A range for each call of a kernel that Inductor has made for the CPU. Those for a GPU are seen there."""

from __future__ import annotations

import sys
from collections.abc import Callable
from typing import Any

from .library import Library

MODULE = "torch._inductor.async_compile"


def _timed(library: Library, name: bytes, kernel: Callable[..., Any]) -> Callable[..., Any]:
    begin, end = library.begin_compiled, library.end_compiled

    def timed(*arguments: Any) -> Any:
        token = begin(name, True)
        try:
            return kernel(*arguments)
        finally:
            end(token)

    return timed


def attach(library: Library) -> Callable[[], object]:
    module = sys.modules[MODULE]
    # It is the last call of `AsyncCompile.wait`, which has put the finished kernels into a graph's module.
    original = module._compile_end

    def wrap_kernels() -> None:
        original()
        scope = sys._getframe(1).f_locals.get("scope", {})
        for name, kernel in list(scope.items()):
            if name.startswith("cpp_") and callable(kernel):
                scope[name] = _timed(library, name.encode(), kernel)

    vars(module)["_compile_end"] = wrap_kernels
    return lambda: setattr(module, "_compile_end", original)
