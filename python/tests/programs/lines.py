"""Calls operators of `fake_torch.c` from many kinds of frame. Each name ends in the line that is due."""

import asyncio
import ctypes
import multiprocessing
import os
import sys
import threading
import warnings

from _tickline_pytorch import lines
from _tickline_pytorch.library import Library

TORCH = ctypes.CDLL(sys.argv[1])
LIBRARY = Library(os.environ["TICKLINE_LIBRARY"])
LIBRARY.find()
LIBRARY.attach(False)
lines.attach(LIBRARY)

PACKAGE = {"TORCH": TORCH, "NOTHING": ctypes.c_long(0)}
SOURCE = """
def operate(name, depth=0):
    if depth:
        return max([depth - 1], key=lambda depth: operate(name, depth))
    TORCH.operate(name, None, None, NOTHING)
"""
exec(compile(SOURCE, "/env/site-packages/package.py", "exec"), PACKAGE)  # noqa: S102
operate = PACKAGE["operate"]


def here(name):
    return f"{name} {__file__}:{sys._getframe(1).f_lineno}".encode()


def generator():
    yield operate(here("generator"))


async def coroutine():
    await asyncio.sleep(0)
    operate(here("coroutine"))


class Größe:
    def __init__(self):
        operate(here("specialized"), 1)


def callback():
    operate(here("callback"))


def loop():
    for _ in range(200):
        operate(here("first"))
        operate(here("second"), 20)
        Größe()


warnings.simplefilter("ignore")
worker = multiprocessing.get_context("fork").Process(target=operate, args=[b"worker None"])
worker.start()
worker.join()
list(generator())
asyncio.run(coroutine())
operate(here("&async"))
TORCH.operate(here("outer"), ctypes.CFUNCTYPE(None)(callback), here("inner"), ctypes.c_long(2))
exec("operate(name)", {"operate": operate, "name": here("string")})  # noqa: S102
for number in range(10, 40):
    source = "\n" * (number % 3) + f"operate(b'remade /cell{number // 2}.py:{number % 3 + 1}')"
    exec(compile(source, f"/cell{number // 2}.py", "exec"))  # noqa: S102
threads = [threading.Thread(target=loop) for _ in range(3)]
threads.append(threading.Thread(target=operate, args=[b"thread None"]))
for thread in threads:
    thread.start()
for thread in threads:
    thread.join()
# These are in operators, without the lock, while the interpreter ends and frees their frames.
for _ in range(2):
    threading.Thread(target=TORCH.repeat, args=[b"daemon None", ctypes.c_long(-1)], daemon=True).start()
