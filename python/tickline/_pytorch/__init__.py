"""Attaches to PyTorch when the program imports it.

`tickline record` also loads this folder into interpreters that lack the package, so it uses nothing outside
itself, and little until PyTorch is there.
"""

from __future__ import annotations

import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Sequence
    from importlib.machinery import ModuleSpec
    from types import ModuleType


class Watch:
    """Records PyTorch from its import, or from now if that is past, until `stop`."""

    def __init__(self, library_path: str, *, shapes: bool, modules: bool, lines: bool = False) -> None:
        self._library_path, self._shapes, self._modules = library_path, shapes, modules
        self._lines = lines
        self._undo: list[Callable[[], object]] = []
        self._searching = False
        if sys.modules.get("torch"):
            self._attach()
        else:
            sys.meta_path.insert(0, self)

    def stop(self) -> None:
        self._stop_waiting()
        while self._undo:
            self._undo.pop()()

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        """Libraries look for torch without importing it, so this stays until the module has run."""
        if name != "torch" or self._searching:
            return None
        import importlib.util

        self._searching = True
        try:
            spec = importlib.util.find_spec(name)
        finally:
            self._searching = False
        if spec and spec.loader and hasattr(spec.loader, "exec_module"):
            run = spec.loader.exec_module

            def run_and_attach(module: ModuleType) -> None:
                run(module)
                if module.__name__ == name and self._stop_waiting():
                    self._attach()

            spec.loader.exec_module = run_and_attach  # type: ignore[method-assign]
        return spec

    def _stop_waiting(self) -> bool:
        if self not in sys.meta_path:
            return False
        # A new list, because another thread's import may be going through the old one.
        sys.meta_path = [finder for finder in sys.meta_path if finder is not self]
        return True

    def _attach(self) -> None:
        """Nothing that goes wrong here may fail the program's import."""
        try:
            from importlib import import_module

            from .library import Library

            library = Library(self._library_path)
        except Exception as error:  # noqa: BLE001
            print(f"tickline: PyTorch is not recorded: {error}", file=sys.stderr)
            return
        library.sample_resident_memory()
        parts = {
            "operators": {"shapes": self._shapes},
            "groups": {},
            "ranks": {},
            "steps": {},
            "profiler": {},
            "monitors": {},
        }
        if self._modules:
            parts["modules"] = {}
        if self._lines:
            parts["lines"] = {}
        for part, options in parts.items():
            try:
                self._undo.append(import_module(f".{part}", __name__).attach(library, **options))
            except Exception as error:  # noqa: BLE001
                library.lose("pytorch_hook_failed", f"PyTorch's {part} were not recorded: {error!r}")
