"""Loads the fake CUDA or HIP library, and makes streams on it that look like PyTorch's and CuPy's."""

import ctypes
import sys
import types


class FakeGpu:
    def __init__(self, api, rate=1.0):
        self.prefix = "cu" if api == "cuda" else "hip"
        self.library = ctypes.CDLL("libcuda.so.1" if api == "cuda" else "libamdhip64.so")
        self.library.fake_stream.restype = ctypes.c_void_p
        self.library.fake_reset(None, ctypes.c_double(rate))
        self.handle = self.library.fake_stream(1)
        sys.modules["torch.version"] = types.SimpleNamespace(hip="6.3" if api == "hip" else None)
        sys.modules["cupy.cuda.runtime"] = types.SimpleNamespace(is_hip=api == "hip")
        self.torch_stream = types.SimpleNamespace(cuda_stream=self.handle, device_index=1)
        self.cupy_stream = types.SimpleNamespace(ptr=self.handle, device_id=1, wait_event=None)

    def launch(self, seconds):
        self.library.fake_launch(ctypes.c_void_p(self.handle), ctypes.c_int64(round(seconds * 1e9)))

    def synchronize(self):
        self.library.fake_synchronize(ctypes.c_void_p(self.handle))

    def capture(self, capturing):
        self.library.fake_capture(ctypes.c_void_p(self.handle), capturing)

    def fail(self, function, code, skip=0):
        """`function` is without the vendor's prefix."""
        self.library.fake_fail((self.prefix + function).encode(), skip, code)

    def count(self, name):
        return self.library.fake_count(name.encode())

    def calls(self, function):
        return self.count(self.prefix + function)
