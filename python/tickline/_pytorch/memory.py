"""A mark for each allocation and release of a tensor's memory."""

from __future__ import annotations

import functools
from collections.abc import Callable

from .library import Library


def attach(library: Library) -> Callable[[], object]:
    if not library.record_memory(True):
        library.lose(
            "memory_unrecorded", "allocations were not recorded, as this PyTorch reports them in another way"
        )
    return functools.partial(library.record_memory, False)
