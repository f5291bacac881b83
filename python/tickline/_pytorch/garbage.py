"""A range for each full garbage collection."""

from __future__ import annotations

import atexit
import gc
from collections.abc import Callable

from .library import Library


def attach(library: Library) -> Callable[[], object]:
    def detach() -> None:
        gc.callbacks[:] = [callback for callback in gc.callbacks if callback is not library.on_collection]
        atexit.unregister(detach)

    gc.callbacks.append(library.on_collection)
    # The interpreter collects again as it ends, when ctypes may be gone.
    atexit.register(detach)
    return detach
