"""Launches 8,000 kernels from eight threads, each on its own stream. An argument says how it then ends."""

import ctypes
import os
import signal
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import torch


def work(value: torch.Tensor) -> float:
    with torch.cuda.stream(torch.cuda.Stream()):
        for _ in range(1000):
            value.add_(1)
        return float(value.item())


values = [torch.tensor([0.0], device="cuda") for _ in range(8)]
with ThreadPoolExecutor(8) as pool:
    print(sum(pool.map(work, values)), flush=True)
if "killed" in sys.argv:
    time.sleep(1.5)
    os.kill(os.getpid(), signal.SIGKILL)
if "reset" in sys.argv:
    ctypes.CDLL(f"libcudart.so.{str(torch.version.cuda).split('.')[0]}").cudaDeviceReset()
    os._exit(0)
