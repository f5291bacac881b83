"""An optimizer's step ends a step."""

from __future__ import annotations

import sys
import weakref
from collections.abc import Callable
from types import FrameType

import torch
from torch.optim.optimizer import register_optimizer_step_post_hook

from .library import Library

# Before PyTorch 2.3 it is private.
is_compiling: Callable[[], bool] = getattr(getattr(torch, "compiler", None), "is_compiling", None) or getattr(
    torch._utils, "is_compiling", lambda: False
)


class Rounds:
    """Of several optimizers, the first one counts, until it is gone or another steps twice without it."""

    def __init__(self) -> None:
        self._leader: Callable[[], object] = lambda: None
        self._followers: set[int] = set()

    def ends_with(self, optimizer: object) -> bool:
        leader = self._leader()
        if leader is not None and leader is not optimizer and id(optimizer) not in self._followers:
            self._followers.add(id(optimizer))
            return False
        self._leader = weakref.ref(optimizer)
        self._followers.clear()
        return True


def is_inside_another(step: FrameType) -> bool:
    """PyTorch also runs its hooks for a `super().step()`, and for an optimizer that another wraps."""
    caller = step.f_back
    while caller and caller.f_code is not step.f_code:
        caller = caller.f_back
    return caller is not None


def attach(library: Library) -> Callable[[], object]:
    rounds = Rounds()

    def stepped(optimizer: object, *_: object) -> None:
        # A call out of compiled code would split its graph.
        if not is_compiling() and not is_inside_another(sys._getframe(1)) and rounds.ends_with(optimizer):
            library.optimizer_stepped()

    remove: Callable[[], object] = register_optimizer_step_post_hook(stepped).remove
    return remove
