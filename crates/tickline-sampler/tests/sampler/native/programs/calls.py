"""Calls the library in its first argument, in the way that its second names."""

import ctypes
import gc
import sys
import threading


def library() -> ctypes.CDLL:
    return ctypes.CDLL(sys.argv[1])


def inner() -> None:
    library().rest()  # rest


def nest() -> None:
    library().call_back(ctypes.CFUNCTYPE(None)(inner))  # nest


def alternate() -> None:
    first, other = library().first, library().other
    while True:
        for count in (1_000, 5_000, 20_000, 100_000):
            first(count)  # first
            other(count)  # other


def collect() -> None:
    kept: list[list[int]] = [[] for _ in range(100_000)]
    while kept:
        gc.collect()


def contend() -> None:
    threading.Thread(target=spin, daemon=True).start()
    spin()


def spin() -> None:
    while True:
        pass


print("started", flush=True)
globals()[sys.argv[2]]()
