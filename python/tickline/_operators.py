"""The operator profiler, for those who write frameworks."""

import operator
import os

from . import _native
from ._native import OpenRange, Span
from ._recording import Recording, record


class OperatorProfiler:
    """Starts a recording in `folder`, and times a framework's operators by their full names.

        with tickline.OperatorProfiler("run.tickline") as profiler:
            for number in range(10):
                profiler.step(number, enabled=number >= 2)
                with profiler.begin("Default/net/Conv2D-op12", worker=0):
                    ...

    An operator is a range in the domain `operator` with the argument `worker`, so any number of threads may
    share the profiler and run the same operator at once. For other settings, give it a `Recording`.
    """

    def __init__(self, folder: str | os.PathLike[str]) -> None:
        self._recording = folder if isinstance(folder, Recording) else record(os.fspath(folder))
        self._enabled, self._stopped = True, False

    def set_enabled(self, enabled: bool) -> None:
        """Switches operators on or off. Those that have begun are kept, and other ranges are not affected."""
        self._enabled = bool(enabled)

    def step(self, number: int, enabled: bool = True) -> None:
        """Begins step `number`, with operators on or off."""
        _native.step(number)
        self.set_enabled(enabled)

    def begin(self, full_name: str, worker: int = 0) -> OpenRange:
        """Begins an operator that ends on this thread, by `end` or `with`. Operators may nest."""
        span = self._span(full_name, worker)
        return span.begin() if self._enabled else OpenRange()

    def begin_async(self, full_name: str, worker: int = 0) -> OpenRange:
        """Begins an operator that may end on another thread. It has no self time."""
        span = self._span(full_name, worker)
        return span.begin_async() if self._enabled else OpenRange()

    def stop(self) -> None:
        """Finishes the recording."""
        self._stopped = True
        self._recording.finish()

    def __enter__(self) -> "OperatorProfiler":
        return self

    def __exit__(self, *exception: object) -> None:
        self.stop()

    def _span(self, full_name: str, worker: int) -> Span:
        if self._stopped:
            raise RuntimeError("the operator profiler has been stopped")
        if operator.index(worker) < 0:
            raise ValueError(f"worker must not be negative, but is {worker}")
        return Span(full_name, "operator", {"worker": worker})
