"""A range for each call of an `nn.Module`, named by its path in the model."""

from __future__ import annotations

import threading
import weakref
from collections.abc import Callable, Iterator
from typing import NamedTuple

from torch.nn import Module
from torch.nn.modules.module import register_module_forward_hook, register_module_forward_pre_hook

from .library import Library
from .operators import is_compiling


class Place(NamedTuple):
    path: str
    site: int
    # Takes the place out of the table when the module goes.
    module: weakref.ref[Module]


class Calls(threading.local):
    def __init__(self) -> None:
        self.open: list[tuple[Place, int]] = []


def _tree(module: Module, path: str, seen: set[int]) -> Iterator[tuple[str, Module]]:
    """As `named_modules`, which wrappers override to hide themselves, and which hashes each module."""
    seen.add(id(module))
    yield path, module
    for name, child in module._modules.items():
        if child is not None and id(child) not in seen:
            yield from _tree(child, f"{path}.{name}", seen)


class ModuleRanges:
    def __init__(self, library: Library) -> None:
        self._library = library
        # By id, because a module need not be hashable.
        self._places: dict[int, Place] = {}
        self._calls = Calls()

    def begin(self, module: Module, *_: object) -> None:
        if not is_compiling():
            place = self._places.get(id(module)) or self._name_tree(module)
            self._calls.open.append((place, self._library.begin(place.site)))

    def end(self, module: Module, *_: object) -> None:
        if is_compiling():
            return
        calls = self._calls.open
        # PyTorch calls no hook for the modules that a KeyboardInterrupt leaves, so several may end here.
        for depth in reversed(range(len(calls))):
            if calls[depth][0].module() is module:
                while len(calls) > depth:
                    self._library.end(calls.pop()[1])
                return

    def _name_tree(self, root: Module) -> Place:
        """Names a module that no model has shown to be its own, and all that is in it."""
        calls, name = self._calls.open, type(root).__name__
        for path, module in _tree(root, f"{calls[-1][0].path}.{name}" if calls else name, set()):
            # One that is made on the fly, such as a slice of a Sequential, does not rename those in it.
            if not calls or id(module) not in self._places:
                self._place(module, path)
        return self._places[id(root)]

    def _place(self, module: Module, path: str) -> None:
        key, places = id(module), self._places
        reference = weakref.ref(module, lambda _: places.pop(key, None))
        places[key] = Place(path, self._library.site("module", path), reference)


def attach(library: Library) -> Callable[[], object]:
    ranges = ModuleRanges(library)
    hooks = [
        register_module_forward_hook(ranges.end, always_call=True),
        register_module_forward_pre_hook(ranges.begin),
    ]
    return lambda: [hook.remove() for hook in hooks]
