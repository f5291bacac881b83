"""Say what your program is doing, and see where its time went.

    import tickline

    with tickline.record("run.tickline"):  # not needed under `tickline record`
        with tickline.range("load"):
            ...
    print(tickline.summarize("run.tickline"))

PyTorch's operators are recorded without being marked.
"""

from . import results
from ._analysis import critical, export, gpu, memory, ranks, stacks, steps, summarize
from ._bench import BenchSample, Measurement, PathTime, RangeTime, bench
from ._native import (
    DeviceError,
    DeviceRange,
    IterationLog,
    Launch,
    LaunchReport,
    LaunchTimer,
    NoSamplesError,
    OpenRange,
    Sample,
    Stopwatch,
    Timer,
    TimerError,
    Timestamp,
    __version__,
    counter,
    device_range,
    is_recording,
    next_step,
    now,
    pause,
    pop,
    push,
    resume,
    set_thread_name,
    step,
)
from ._operators import OperatorProfiler
from ._ranges import Range, async_range, mark, range
from ._recording import Recording, Schedule, record

__all__ = [
    "BenchSample",
    "DeviceError",
    "DeviceRange",
    "IterationLog",
    "Launch",
    "LaunchReport",
    "LaunchTimer",
    "Measurement",
    "NoSamplesError",
    "OpenRange",
    "OperatorProfiler",
    "PathTime",
    "Range",
    "RangeTime",
    "Recording",
    "Sample",
    "Schedule",
    "Stopwatch",
    "Timer",
    "TimerError",
    "Timestamp",
    "__version__",
    "async_range",
    "bench",
    "counter",
    "critical",
    "device_range",
    "export",
    "gpu",
    "is_recording",
    "mark",
    "memory",
    "next_step",
    "now",
    "pause",
    "pop",
    "push",
    "range",
    "ranks",
    "record",
    "results",
    "resume",
    "set_thread_name",
    "stacks",
    "step",
    "steps",
    "summarize",
]
