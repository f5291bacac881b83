"""The functions of libtickline.so that the hooks call."""

from __future__ import annotations

import ctypes
from ctypes import c_bool, c_char_p, c_uint32, c_uint64, c_void_p
from typing import Any


class Library:
    def __init__(self, path: str) -> None:
        # These calls are shorter than letting go of the interpreter's lock would be.
        library = ctypes.PyDLL(path)

        def function(name: str, result: Any, *arguments: Any) -> Any:
            return ctypes.PYFUNCTYPE(result, *arguments)((f"tickline_{name}", library))

        self.begin = function("begin", c_uint64, c_uint32)
        self.end = function("end", None, c_uint64)
        self.attach = function("private_attach_to_pytorch", c_bool, c_bool)
        self.detach = function("private_detach_from_pytorch", None)
        self.optimizer_stepped = function("private_optimizer_stepped", None)
        self.profiler_wants_cuda = function("private_torch_profiler_wants_cuda", None)
        self.sample_resident_memory = function("private_sample_resident_memory", None)
        self._domain = function("domain_named", c_void_p, c_char_p)
        self._site = function("site_named", c_uint32, c_void_p, c_char_p)
        self._note = function("private_note", None, c_char_p)

    def site(self, domain: str, name: str) -> int:
        return int(self._site(self._domain(domain.encode()), name.encode(errors="replace")))

    def note(self, text: str) -> None:
        self._note(text.encode(errors="replace"))
