"""Recording from inside a program."""

import itertools
import os
import sys
from collections.abc import Mapping
from dataclasses import KW_ONLY, astuple, dataclass
from pathlib import Path
from typing import Literal

from . import _checks, _native, _pytorch

# What `tickline record` calls the hooks that it has loaded.
_LAUNCHERS_HOOKS = "_tickline_pytorch"


@dataclass(frozen=True)
class Schedule:
    """Skips `skip` steps, records `record`, and does so `repeat` times or without end.

    Steps count from 0. `tickline.step` marks them, or else a PyTorch optimizer does.
    """

    _: KW_ONLY
    skip: int = 0
    record: int
    repeat: int | None = None

    def __post_init__(self) -> None:
        _checks.count("skip", self.skip, 0)
        _checks.count("record", self.record, 1)
        _checks.count("repeat", 1 if self.repeat is None else self.repeat, 1)


class Recording:
    """A recording in progress, from `tickline.record`. It can be given wherever a path can."""

    _current: "Recording | None" = None

    def __init__(self, native: _native.Recording) -> None:
        self._native, self._folder = native, Path(native.folder)
        self._watch: _pytorch.Watch | None = None
        self._environment: dict[str, str | None] = {}
        Recording._current = self

    @property
    def folder(self) -> Path:
        """The folder being written. Under `tickline record` it is that command's."""
        return self._folder

    def flush(self) -> None:
        """Compresses everything so far. Neither reading nor surviving a kill needs it."""
        self._native.flush()

    def finish(self) -> None:
        """Stops recording. OSError means that events could not be written. A second call does nothing."""
        if Recording._current is not self:
            return
        Recording._current = None
        try:
            if self._watch:
                self._watch.stop()
            _swap_environment(self._environment)
        finally:
            self._native.finish()

    def __enter__(self) -> "Recording":
        return self

    def __exit__(self, *exception: object) -> None:
        self.finish()

    def __fspath__(self) -> str:
        return str(self._folder)

    def __repr__(self) -> str:
        return f"<tickline.Recording in {str(self._folder)!r}>"


def _swap_environment(variables: Mapping[str, str | None]) -> dict[str, str | None]:
    """Sets the variables, or removes those that are None, and gives what they were."""
    before = {name: os.environ.get(name) for name in variables}
    for name, value in variables.items():
        if value is None:
            os.environ.pop(name, None)
        else:
            os.environ[name] = value
    return before


def record(
    folder: str | os.PathLike[str] | None = None,
    *,
    schedule: Schedule | None = None,
    shapes: bool = False,
    modules: bool = False,
    lines: bool = False,
    memory: bool = False,
    if_exists: Literal["refuse", "append", "replace"] = "refuse",
    on_full: Literal["wait", "drop"] | None = None,
    buffer_size: int | str | None = None,
    max_size: int | str | None = None,
) -> Recording:
    """Starts recording this process and those that it starts, until `finish` or the end of a `with` block.

    `folder` is new or empty; the default is the first free `run-N.tickline`. The other arguments are the
    options of `tickline record`, with sizes in bytes or as text such as "8MB". Under that command the
    process is being recorded already: this then joins that recording, whose settings hold.

    Raises FileExistsError for a folder that is in use, and RuntimeError if a recording is in progress.
    """
    if Recording._current:
        raise RuntimeError(f"already recording to {Recording._current.folder}; finish that recording first")
    if not isinstance(schedule, Schedule | None):
        raise TypeError(f"schedule must be a tickline.Schedule, not {type(schedule).__name__}")
    settings = (
        _checks.choice("if_exists", if_exists, ("refuse", "append", "replace")),
        _checks.choice("on_full", on_full, (None, "wait", "drop")),
        0 if buffer_size is None else _checks.size("buffer_size", buffer_size, 1),
        (schedule.skip, schedule.record, schedule.repeat or 0) if schedule else (0, 0, 0),
        0 if max_size is None else _checks.size("max_size", max_size, 1),
    )
    joins = _native.has_recording()
    outer = _swap_environment({} if joins else _native.outer_options_undone())
    try:
        native = (
            _start_numbered(settings) if folder is None else _native.Recording(os.fsdecode(folder), *settings)
        )
    except BaseException:
        _swap_environment(outer)
        raise
    recording = Recording(native)
    if not joins:
        inherited = {
            "TICKLINE_OUTPUT": native.folder,
            "TICKLINE_ON_FULL": on_full,
            "TICKLINE_BUFFER_SIZE": buffer_size,
            "TICKLINE_SCHEDULE": schedule and _native.schedule_text(*astuple(schedule)),
        }
        variables = _native.hook_variables(bool(shapes), bool(modules), bool(lines), bool(memory))
        variables |= {name: str(value) for name, value in inherited.items() if value}
        variables.update([_native.options_listing(variables)])
        recording._environment = _swap_environment(variables) | outer
        _note_earlier_workers()
    if not (joins and _LAUNCHERS_HOOKS in sys.modules):
        extras = {"shapes": shapes, "modules": modules, "lines": lines, "memory": memory}
        recording._watch = _pytorch.Watch(_native.library_path(), [name for name in extras if extras[name]])
    return recording


def _note_earlier_workers() -> None:
    """A process learns of a recording only as it starts, and a fork server's children learn from it."""
    processes, servers = (sys.modules.get(f"multiprocessing.{name}") for name in ("process", "forkserver"))
    if processes and processes.active_children():
        _native.note(
            "earlier_workers", "worker processes that were started before this recording are not in it"
        )
    if getattr(getattr(servers, "_forkserver", None), "_forkserver_pid", None):
        _native.note(
            "earlier_workers",
            "multiprocessing's fork server was started before this recording, so its workers are not in it; "
            "use the start method `spawn` or `fork`, or `tickline record`",
        )


def _start_numbered(settings: tuple[int, int, int, tuple[int, int, int], int]) -> _native.Recording:
    numbers = itertools.count(1)
    while True:
        try:
            return _native.Recording(_native.numbered_folder(next(numbers)), 0, *settings[1:])
        except FileExistsError:
            continue
