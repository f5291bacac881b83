"""Names the process group of each collective.

A gloo group has threads of its own, which run all its collectives. For one of NCCL's, PyTorch tells the name.
"""

from __future__ import annotations

import contextlib
import ctypes
import functools
import os
import sys
from collections.abc import Callable, Sequence
from types import FrameType
from typing import Any, NamedTuple

import torch

from . import headers
from .library import Library

# A longer list of ranks is shortened.
RANKS_SHOWN = 8

# How often the program has destroyed all its groups. New ones then get the same names, and count anew.
_restarts = 0


class Group(NamedTuple):
    name: str
    ranks: Sequence[int]
    world_size: int


def _threads() -> list[int]:
    """The oldest comes first."""
    try:
        return [int(name) for name in os.listdir("/proc/self/task")]
    except OSError:
        return []


def _is_worker(thread: int) -> bool:
    with contextlib.suppress(OSError), open(f"/proc/self/task/{thread}/comm", "rb") as name:
        return name.read() == b"pt_gloo_runloop\n"
    return False


def _assign(library: Library, threads: Sequence[int], group: Group | None, *, is_unused: bool) -> None:
    """Without threads, the group is known by its name. The calls of one that `is_unused` are numbered."""
    name, ranks, world_size = group or ("", [], 0)
    shown = ranks if len(ranks) <= RANKS_SHOWN else [*ranks[: RANKS_SHOWN - 1], "...", ranks[-1]]
    label = f"{name} (restart {_restarts})" if name and _restarts else name
    texts = [text.encode(errors="replace") for text in (name, label, f"[{', '.join(map(str, shown))}]")]
    array = (ctypes.c_uint32 * len(threads))(*threads)
    library.set_group(array, len(threads), *texts, len(ranks), world_size, is_unused)


def _existing() -> dict[Any, Group]:
    distributed = torch.distributed
    return {
        group: Group(name, distributed.get_process_group_ranks(group), distributed.get_world_size())
        for group, name in distributed.distributed_c10d._world.pg_names.items()
    }


def _assign_existing(library: Library, gloo: Any) -> None:
    """The groups and their threads were made in the same order. A thread too many leaves all unnamed."""
    owners = []
    for group, known in _existing().items():
        backends = {id(backend): backend for backend in map(group._get_backend, group._device_types)}
        owners += [(known, backend) for backend in backends.values() if isinstance(backend, gloo)]
    workers = list(filter(_is_worker, _threads()))
    if len(workers) != sum(backend.options._threads for _, backend in owners):
        _assign(library, workers, None, is_unused=False)
        return
    for known, backend in owners:
        own, workers = workers[: backend.options._threads], workers[backend.options._threads :]
        # PyTorch's own count is no start for ours: it has sends and receives, which differ between ranks.
        _assign(library, own, known, is_unused=backend._get_sequence_number_for_group() == 0)


def _being_made(frame: FrameType | None) -> Group | None:
    """The group that torch.distributed is making. Its constructor is told neither its name nor its ranks."""
    while frame and frame.f_code.co_name != "_new_process_group_helper":
        frame = frame.f_back
    if not frame:
        return None
    name, size, ranks = (frame.f_locals[key] for key in ("group_name", "group_size", "global_ranks_in_group"))
    # The default group lists no ranks.
    return Group(name, ranks, torch.distributed.get_world_size()) if ranks else Group(name, range(size), size)


def _follow_names(library: Library) -> Callable[[], object]:
    c10d = torch.distributed.distributed_c10d
    original = c10d._register_process_group

    @functools.cache
    def find_communications() -> None:
        agree = not headers.difference(headers.COMMUNICATIONS) and torch._C._GLIBCXX_USE_CXX11_ABI
        if agree and not all(map(headers.difference, headers.INFO_KINDS)):
            library.find_communications()

    @functools.wraps(original)
    def watched(*args: Any, **kwargs: Any) -> None:
        original(*args, **kwargs)
        with contextlib.suppress(Exception):
            find_communications()
            name = args[0] if args else kwargs["group_name"]
            # A group that is split off another is made elsewhere, and its ranks are not known.
            _assign(library, [], _being_made(sys._getframe(1)) or Group(name, [], 0), is_unused=True)

    for known in _existing().values():
        find_communications()
        _assign(library, [], known, is_unused=False)
    c10d._register_process_group = watched
    return lambda: setattr(c10d, "_register_process_group", original)


def _follow_restarts() -> Callable[[], object]:
    c10d = torch.distributed.distributed_c10d
    original = c10d._unregister_all_process_groups

    @functools.wraps(original)
    def watched(*args: Any, **kwargs: Any) -> None:
        global _restarts
        original(*args, **kwargs)
        _restarts += 1

    c10d._unregister_all_process_groups = watched
    return lambda: setattr(c10d, "_unregister_all_process_groups", original)


def _follow_threads(library: Library, gloo: Any) -> Callable[[], object]:
    original = vars(gloo)["__init__"]
    # For each constructor that is running, whether it has had the process to itself.
    alone: dict[object, bool] = {}

    @functools.wraps(original)
    def watched(*args: Any, **kwargs: Any) -> None:
        this = object()
        alone[this] = True
        if len(alone) > 1:
            alone.update(dict.fromkeys(alone, False))
        before = set(_threads())
        try:
            original(*args, **kwargs)
            # Collectives without a group are still recorded, and `ranks` says that they have none.
            with contextlib.suppress(Exception):
                new = list(set(_threads()) - before)
                _assign(library, new, _being_made(sys._getframe(1)) if alone[this] else None, is_unused=True)
        finally:
            del alone[this]

    _assign_existing(library, gloo)
    gloo.__init__ = watched
    return lambda: setattr(gloo, "__init__", original)


def attach(library: Library) -> Callable[[], object]:
    undo = contextlib.ExitStack()
    if torch.distributed.is_available():
        undo.callback(_follow_names(library))
        undo.callback(_follow_restarts())
    if gloo := getattr(torch.distributed, "ProcessGroupGloo", None):
        undo.callback(_follow_threads(library, gloo))
    return undo.close
