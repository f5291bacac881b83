"""The functions of libtickline.so that the hooks call."""

from __future__ import annotations

import ctypes
from ctypes import c_bool, c_char_p, c_size_t, c_uint32, c_uint64, c_void_p, py_object
from typing import Any


class Library:
    def __init__(self, path: str) -> None:
        # These calls are shorter than letting go of the interpreter's lock would be.
        library = ctypes.PyDLL(path)

        def function(name: str, result: Any, *arguments: Any) -> Any:
            return ctypes.PYFUNCTYPE(result, *arguments)((f"tickline_{name}", library))

        self.find = function("private_find_pytorch", c_bool)
        self.find_shapes = function("private_find_pytorch_shapes", c_bool, c_size_t, c_size_t)
        self.rehearse = function("private_rehearse_with_pytorch", None, c_bool)
        self.set_prices = function("private_set_pytorch_prices", None, *[c_uint32] * 5)
        self.attach = function("private_attach_to_pytorch", None, c_bool)
        self.detach = function("private_detach_from_pytorch", None)
        self.start_lines = function("private_start_lines", c_bool, c_uint64, c_size_t, c_uint64)
        self.stop_lines = function("private_stop_lines", None)
        self.hook_modules = function("private_hook_modules", c_void_p, c_void_p, py_object)
        self.set_group = function(
            "private_set_process_group",
            None,
            c_void_p,
            c_size_t,
            c_char_p,
            c_char_p,
            c_char_p,
            c_uint64,
            c_uint64,
            c_bool,
        )
        self.find_communications = function("private_find_communications", None)
        self.set_rank = function("private_set_rank", None, c_uint32)
        self.optimizer_stepped = function("private_optimizer_stepped", c_bool, c_uint64, c_uint64)
        self.forget_optimizers = function("private_forget_optimizers", None)
        self.name_region = function("private_name_region", None, c_char_p, c_char_p, c_uint64)
        self.begin_compiled = function("private_begin_compiled", c_uint64, c_char_p, c_bool)
        self.describe_compiled = function("private_describe_compiled", None, c_uint64, c_char_p, c_char_p)
        self.end_compiled = function("private_end_compiled", None, c_uint64)
        self.on_collection = function("private_on_collection", None, py_object, py_object)
        self.record_memory = function("private_record_memory", c_bool, c_bool)
        # These wait for CUPTI, so they let go.
        waiting = ctypes.CDLL(path)
        self.lend_cupti = ctypes.CFUNCTYPE(None, c_bool)(("tickline_private_lend_cupti", waiting))
        self.give_up_cupti = ctypes.CFUNCTYPE(None)(("tickline_private_give_up_cupti", waiting))
        self.sample_resident_memory = function("private_sample_resident_memory", None)
        self._note = function("private_note", None, c_char_p, c_char_p, c_bool)

    def note(self, code: str, text: str) -> None:
        self._note(code.encode(), text.encode(errors="replace"), False)

    def lose(self, code: str, text: str) -> None:
        """As `note`, for something that makes the recording incomplete."""
        self._note(code.encode(), text.encode(errors="replace"), True)
