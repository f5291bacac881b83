"""A range for each operator."""

from __future__ import annotations

import re
import threading
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch.overrides import TorchFunctionMode, resolve_name

from .library import Library

# Before PyTorch 2.3 it is private, and before 2.0 nothing is compiled.
is_compiling: Callable[[], bool] = getattr(getattr(torch, "compiler", None), "is_compiling", None) or getattr(
    torch._utils, "is_compiling", lambda: False
)

# The releases whose ATen/record_function.h has been compared with crates/tickline-inject/src/pytorch/abi.rs.
CHECKED = [(2, minor) for minor in range(7, 17)]


def is_checked(version: str) -> bool:
    """A pre-release lies between two releases, and both must have been checked."""
    parts = re.match(r"(\d+)\.(\d+)\.\d+(a|b|rc|\.dev)?", version)
    if not parts:
        return False
    major, minor = int(parts[1]), int(parts[2])
    return (major, minor) in CHECKED and (not parts[3] or (major, minor - 1) in CHECKED)


def attach(library: Library, *, shapes: bool) -> Callable[[], object]:
    version = str(torch.__version__)
    if is_checked(version) and library.attach(shapes):
        detach: Callable[[], object] = library.detach
        return detach
    calls = PythonCalls(library)
    library.note(
        f"Tickline does not know the insides of PyTorch {version}, so it recorded only the calls that one "
        "thread made from Python. Missing are other threads, the operators inside those calls, backward "
        "passes and compiled code, record_function ranges, collectives and shapes. Each call takes some "
        "microseconds longer, and attention layers leave their fused inference path"
    )
    return calls.start()


class PythonCalls(TorchFunctionMode):  # type: ignore[misc]
    """A public way to see calls. Unlike `emit_itt`, every build has it and torch.profiler still works."""

    def __init__(self, library: Library) -> None:
        super().__init__()
        self._library = library
        self._sites: dict[str, int] = {}
        self._thread = threading.get_ident()

    def start(self) -> Callable[[], None]:
        self.__enter__()
        return self._stop

    def _stop(self) -> None:
        # Another thread's stack of modes does not hold this one.
        if threading.get_ident() == self._thread:
            self.__exit__(None, None, None)

    def __torch_function__(
        self, func: Any, types: object, args: Sequence[object] = (), kwargs: dict[str, object] | None = None
    ) -> Any:
        # `__get__` is an attribute such as `shape`.
        if is_compiling() or (name := getattr(func, "__name__", "__get__")) == "__get__":
            return func(*args, **(kwargs or {}))
        if name not in self._sites:
            is_operator = not name.startswith("__") and hasattr(torch.ops.aten, name)
            shown = f"aten::{name}" if is_operator else resolve_name(func) or name
            self._sites[name] = self._library.site("cpu_op", shown)
        token = self._library.begin(self._sites[name])
        try:
            return func(*args, **(kwargs or {}))
        finally:
            self._library.end(token)
