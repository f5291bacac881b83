"""A kernel of known duration. The driver compiles it, so it needs no nvcc."""

import ctypes
from typing import Any

import torch

PTX = b"""
.version 7.0
.target sm_50
.address_size 64
.visible .entry spin(.param .u64 length_ns) {
    .reg .u64 %end, %now;
    .reg .pred %early;
    ld.param.u64 %end, [length_ns];
    mov.u64 %now, %globaltimer;
    add.u64 %end, %end, %now;
again:
    mov.u64 %now, %globaltimer;
    setp.lt.u64 %early, %now, %end;
    @%early bra again;
    ret;
}
"""


class Spin:
    def __init__(self) -> None:
        # This makes PyTorch's context the current one.
        torch.zeros(1, device="cuda")
        self._driver, module, self._kernel = ctypes.CDLL("libcuda.so.1"), ctypes.c_void_p(), ctypes.c_void_p()
        self._call("cuModuleLoadData", ctypes.byref(module), PTX)
        self._call("cuModuleGetFunction", ctypes.byref(self._kernel), module, b"spin")
        self(0)
        torch.cuda.synchronize()

    def __call__(self, seconds: float) -> None:
        """Launches it on PyTorch's current stream."""
        length_ns, stream = ctypes.c_uint64(round(seconds * 1e9)), torch.cuda.current_stream().cuda_stream
        arguments = (ctypes.c_void_p * 1)(ctypes.addressof(length_ns))
        self._call("cuLaunchKernel", self._kernel, *[1] * 6, 0, ctypes.c_void_p(stream), arguments, None)

    def _call(self, function: str, *arguments: Any) -> None:
        if code := getattr(self._driver, function)(*arguments):
            raise RuntimeError(f"{function} failed with {code}")
