"""Ranges for `torch.compile`'s work, by the events that it logs for itself."""

from __future__ import annotations

import os
import re
import sys
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from types import CodeType, FrameType
from typing import Any

import torch

from . import AfterImport, kernels
from .library import Library

FRAME, BACKWARD = "entire_frame_compile", "entire_backward_compile"
PHASES = {
    "build_guards": "guards",
    "backend_compile": "backend",
    "create_aot_dispatcher_function": "AOTAutograd",
    "inductor_compile": "Inductor",
    "PyCodeCache.load_by_key_path": "building kernels",
    "CachingAutotuner.benchmark_all_configs": "autotuning",
}
TORCH = os.path.dirname(torch.__file__) + os.sep


@dataclass
class Compiling:
    """A function that Dynamo is compiling."""

    function: str
    location: str
    # The id of the optimizer that it is a part of, or else a number for the function.
    key: int
    earlier_breaks: int
    # Dynamo starts again after a graph break, and may then stop sooner.
    attempt_with_step: int | None = None


class ThisThread(threading.local):
    def __init__(self) -> None:
        # The events that have begun, with the tokens of their ranges.
        self.events: list[tuple[str, int, Compiling | None]] = []


_thread = ThisThread()


def _attempt() -> int:
    return int(getattr(torch._guards.CompileContext.try_get(), "attempt", 0))


def note_optimizer_step() -> None:
    """Says that the code which Dynamo is tracing ends an optimizer's step."""
    for _, _, compiling in reversed(_thread.events):
        if compiling:
            compiling.attempt_with_step = _attempt()
            return


def _being_compiled(frame: FrameType | None, earlier_breaks: int) -> Compiling | None:
    while frame and not (
        frame.f_code.co_name == "_compile" and "locals" in frame.f_code.co_varnames + frame.f_code.co_cellvars
    ):
        frame = frame.f_back
    if not frame:
        return None
    code, variables = frame.f_locals["code"], frame.f_locals["locals"]
    location, function = f"{code.co_filename}:{code.co_firstlineno}", code.co_name
    if function.startswith("torch_dynamo_resume_in_"):
        name, _, line = function.removeprefix("torch_dynamo_resume_in_").rpartition("_at_")
        location, function = f"{code.co_filename}:{line}", f"{name} from line {line}"
    # `isinstance` would ask the program's objects for their class.
    arguments = variables.get("args")
    owners = [variables.get("self"), *(arguments[:1] if type(arguments) is tuple else ())]
    for owner in owners:
        if issubclass(type(owner), torch.optim.Optimizer):
            return Compiling(
                f"{type(owner).__name__} optimizer: {function}", location, id(owner), earlier_breaks
            )
    return Compiling(function, location, id(code), earlier_breaks)


def _graph_breaks(reasons: Iterable[Any], metrics: dict[str, Any]) -> Iterator[tuple[str, str]]:
    for reason in reasons:
        # A break inside PyTorch is placed at the line that called it.
        own = [frame for frame in reason.user_stack if not frame.filename.startswith(TORCH)]
        for frame in (own or reason.user_stack)[-1:]:
            yield f"{frame.filename}:{frame.lineno}", str(reason.reason).strip().partition("\n")[0]
    # Dynamo gave the whole function up, as it does for a break in a loop.
    if metrics.get("fail_reason") and metrics.get("fail_user_frame_filename"):
        location = f"{metrics['fail_user_frame_filename']}:{metrics['fail_user_frame_lineno']}"
        yield location, str(metrics["fail_reason"]).strip().partition("\n")[0]


def _shortened(guard: str) -> str:
    """Dynamo puts the old version's id before a guard, and the line that made it into comments after it."""
    test, *comments = re.split(r"\s+# ", re.sub(r"^[!\d/]+: ", "", guard.strip().partition("\n")[0]))
    places = [place[0] for comment in comments if (place := re.search(r"[^/\s]+:\d+(?= in )", comment))]
    return f"{test} (from {places[0]})" if places else test


class Listener:
    def __init__(self, library: Library, undo: ExitStack) -> None:
        self._library, self._undo = library, undo
        self._utils = sys.modules["torch._dynamo.utils"]
        # By id, for the backward pass, which is compiled when it first runs.
        self._compiled: dict[str, Compiling] = {}
        self._has_kernels = False

    def start(self, event: str, metadata: dict[str, Any]) -> None:
        if not self._has_kernels and hasattr(sys.modules.get(kernels.MODULE), "_compile_end"):
            self._has_kernels = True
            self._undo.callback(kernels.attach(self._library))
        compile_id, compiling = str(metadata.get("compile_id")), None
        if event == FRAME and (
            compiling := _being_compiled(sys._getframe(), len(self._utils.graph_break_reasons))
        ):
            self._compiled[compile_id] = compiling
            token = self._begin(f"compile {compiling.function}", id=compile_id, location=compiling.location)
        elif event == BACKWARD and (forward := self._compiled.get(compile_id)):
            token = self._begin(
                f"compile backward of {forward.function}", id=compile_id, location=forward.location
            )
        elif event in PHASES:
            token = self._begin(PHASES[event])
        else:
            return
        _thread.events.append((event, token, compiling))

    def end(self, event: str, metadata: dict[str, Any]) -> None:
        if not _thread.events or _thread.events[-1][0] != event:
            return
        _, token, compiling = _thread.events.pop()
        try:
            if compiling:
                self._conclude(token, compiling, str(metadata.get("compile_id")))
        finally:
            self._library.end_compiled(token)

    def _conclude(self, token: int, compiling: Compiling, compile_id: str) -> None:
        optimizer = compiling.key if compiling.attempt_with_step == _attempt() else 0
        self._library.name_region(compile_id.encode(), compiling.function.encode(errors="replace"), optimizer)
        metrics = getattr(self._utils.get_metrics_context(), "_metrics", {})
        if guard := metrics.get("recompile_reason"):
            self._describe(token, guard=_shortened(str(guard)))
        reasons = self._utils.graph_break_reasons[compiling.earlier_breaks :]
        breaks, error = dict(_graph_breaks(reasons, metrics)), sys.exc_info()[1]
        if error and "recompile limit" in str(error).lower().replace("_", " "):
            self._describe(token, refused="recompile limit")
            breaks[compiling.location] = "Dynamo's recompile limit was reached, so new cases are not compiled"
        for location, reason in breaks.items():
            self._library.end_compiled(self._begin("graph break", location=location, reason=reason))

    def _begin(self, name: str, **arguments: str) -> int:
        token: int = self._library.begin_compiled(name.encode(errors="replace"), False)
        self._describe(token, **arguments)
        return token

    def _describe(self, token: int, **arguments: str) -> None:
        for key, value in arguments.items():
            self._library.describe_compiled(token, key.encode(), value.encode(errors="replace"))


def _listen(library: Library, undo: ExitStack) -> None:
    listener, logger = Listener(library, undo), sys.modules["torch._dynamo.utils"].ChromiumEventLogger

    def follow(method: str, tell: Callable[[str, dict[str, Any]], None]) -> None:
        original = getattr(logger, method)

        def followed(
            self: object, event_name: str, time_ns: int, metadata: Any, *args: Any, **kwargs: Any
        ) -> Any:
            result = original(self, event_name, time_ns, metadata, *args, **kwargs)
            try:
                tell(event_name, metadata)
            except Exception as error:  # noqa: BLE001
                library.lose(
                    "pytorch_hook_failed", f"a part of PyTorch's compilations was not recorded: {error!r}"
                )
            return result

        _hide(followed.__code__)
        setattr(logger, method, followed)
        undo.callback(setattr, logger, method, original)

    follow("log_event_start", listener.start)
    follow("log_event_end", listener.end)


def _hide(code: CodeType) -> None:
    """Dynamo compiles any frame that it does not know. This has it pass over one, and all that it calls."""
    frames = torch._C._dynamo.eval_frame
    skip = frames._FrameAction.SKIP
    frames.set_code_exec_strategy(code, frames._FrameExecStrategy(skip, skip))


def attach(library: Library) -> Callable[[], object]:
    undo = ExitStack()

    def listen() -> None:
        try:
            _listen(library, undo)
        except Exception as error:  # noqa: BLE001
            library.note(
                "compilations_unrecorded", f"this PyTorch's compilations cannot be recorded: {error!r}"
            )

    undo.callback(AfterImport("torch._dynamo", listen).cancel)
    return undo.close
