"""An optimizer's step ends a step."""

from __future__ import annotations

import sys
import weakref
from collections.abc import Callable
from types import FrameType

import torch
from torch.optim.optimizer import register_optimizer_step_post_hook

from . import compiler
from .library import Library

# Before PyTorch 2.3 it is private.
is_compiling: Callable[[], bool] = getattr(getattr(torch, "compiler", None), "is_compiling", None) or getattr(
    torch._utils, "is_compiling", lambda: False
)


def tell_compiler() -> bool:
    """Dynamo calls this while it traces, and leaves nothing of it in the compiled code."""
    compiler.note_optimizer_step()
    return True


vars(tell_compiler)["_dynamo_marked_constant"] = True


def is_inside_another(step: FrameType) -> bool:
    """PyTorch also runs its hooks for a `super().step()`, and for an optimizer that another wraps."""
    caller = step.f_back
    while caller and caller.f_code is not step.f_code:
        caller = caller.f_back
    return caller is not None


def attach(library: Library) -> Callable[[], object]:
    library.forget_optimizers()
    # The last optimizer to end a step, and its id.
    leader: list[tuple[Callable[[], object], int]] = [(object, 0)]

    def stepped(optimizer: object, *_: object) -> None:
        # A call out of compiled code would split its graph.
        if is_compiling():
            tell_compiler()
        elif not is_inside_another(sys._getframe(1)):
            alive, key = leader[0]
            if library.optimizer_stepped(id(optimizer), key if alive() is None else 0):
                leader[0] = weakref.ref(optimizer), id(optimizer)

    remove: Callable[[], object] = register_optimizer_step_post_hook(stepped).remove
    return remove
