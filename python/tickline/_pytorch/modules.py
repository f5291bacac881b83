"""A range for each call of an `nn.Module`.

PyTorch's tracers see a hook or a wrapper, and then fail, warn or compile something else. So the function
behind `Module.__call__` stays the object that it is, and only the pointer by which CPython enters it changes.
"""

from __future__ import annotations

import ctypes
import sys
from collections.abc import Callable
from types import FunctionType

import torch

from .library import Library

WORD = ctypes.sizeof(ctypes.c_void_p)


def _entry(function: FunctionType) -> ctypes.c_void_p:
    """The function's `vectorcall`, where the `tp_vectorcall_offset` of its class says that it is."""
    # Between the header and that field are ob_size, tp_name, tp_basicsize, tp_itemsize and tp_dealloc.
    offset = ctypes.c_ssize_t.from_address(id(FunctionType) + object.__basicsize__ + 5 * WORD).value
    if type(function) is not FunctionType or not 0 < offset <= FunctionType.__basicsize__ - WORD:
        raise TypeError("modules are not called through a plain function of CPython")
    return ctypes.c_void_p.from_address(id(function) + offset)


def _set_entry(function: FunctionType, entry: int | None) -> None:
    if sys.version_info >= (3, 12):
        # This also undoes the calls that the interpreter has specialized.
        ctypes.pythonapi["PyFunction_SetVectorcall"](ctypes.py_object(function), ctypes.c_void_p(entry))
    else:
        _entry(function).value = entry


def attach(library: Library) -> Callable[[], object]:
    module = torch.nn.Module
    # Python 3.11 does not use the pointer for a plain `super().__call__(x)`, but does for the inner function.
    # Later ones always do, and there the inner one would use up more of their limit on recursion through C.
    function = module._wrapped_call_impl if sys.version_info >= (3, 12) else module._call_impl
    original = _entry(function).value
    ours = library.hook_modules(original, module)
    if not ours:
        raise RuntimeError("the interpreter lacks a function of CPython's stable ABI")
    _set_entry(function, ours)
    return lambda: _set_entry(function, original)
