"""For each operator, the line of the user's code that called it."""

from __future__ import annotations

import atexit
import sys
from collections.abc import Callable

from .library import Library


def attach(library: Library) -> Callable[[], object]:
    if not library.start_lines(sys.hexversion, object.__basicsize__, id(sys._getframe().f_code)):
        version = sys.version.split()[0]
        library.lose(
            "lines_unrecorded", f"operators have no lines, as the frames of Python {version} cannot be read"
        )
        return lambda: None
    # The interpreter's end frees the frames of threads that may still be in an operator.
    atexit.register(library.stop_lines)

    def detach() -> None:
        library.stop_lines()
        atexit.unregister(library.stop_lines)

    return detach
