"""Works and waits inside ranges and between them, beside a pool that only waits."""

import contextlib
import ctypes
import os
import sys
import threading
import time
from collections.abc import Iterator

HAS_RANGES = "plain" not in sys.argv


@contextlib.contextmanager
def marked(name: str) -> Iterator[None]:
    if not HAS_RANGES:
        yield
        return
    library = ctypes.CDLL(os.environ["TICKLINE_LIBRARY"])
    library.tickline_push(None, name.encode())
    yield
    library.tickline_pop(None)


def spin(seconds: float) -> None:
    until = time.thread_time() + seconds
    while time.thread_time() < until:
        sum(range(2000))


def rest() -> None:
    time.sleep(0.1)


def idle(done: threading.Event) -> None:
    done.wait()


rest.__code__ = rest.__code__.replace(co_name="rest;</script><img src=x>")
if hasattr(rest.__code__, "co_qualname"):
    rest.__code__ = rest.__code__.replace(co_qualname=rest.__code__.co_name)
finished = threading.Event()
for _ in range(20):
    threading.Thread(target=idle, args=[finished]).start()
for _ in range(2):
    with marked("~outer"):
        spin(0.05)
        with marked("inner"):
            rest()
    rest()
if "killed" in sys.argv:
    with marked("stuck"):
        time.sleep(0.3)
        os.kill(os.getpid(), 9)
finished.set()
