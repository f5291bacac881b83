"""An optimizer's step ends a step."""

from __future__ import annotations

from collections.abc import Callable

from torch.compiler import is_compiling
from torch.optim.optimizer import register_optimizer_step_post_hook

from .library import Library


class Rounds:
    """Of several optimizers, the first one counts, until another steps twice without it."""

    def __init__(self) -> None:
        self._leader: int | None = None
        self._followers: set[int] = set()

    def ends_with(self, optimizer: int) -> bool:
        if self._leader not in (None, optimizer) and optimizer not in self._followers:
            self._followers.add(optimizer)
            return False
        self._leader = optimizer
        self._followers.clear()
        return True


def attach(library: Library) -> Callable[[], object]:
    rounds = Rounds()

    def stepped(optimizer: object, *_: object) -> None:
        # A call out of compiled code would split its graph.
        if not is_compiling() and rounds.ends_with(id(optimizer)):
            library.optimizer_stepped()

    remove: Callable[[], object] = register_optimizer_step_post_hook(stepped).remove
    return remove
