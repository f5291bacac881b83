"""Parks threads and children in many kinds of stack. Each prints its own, as Python tells it."""

import asyncio
import ctypes
import dataclasses
import multiprocessing
import os
import sys
import threading
import traceback
import warnings

PRINTING = threading.Lock()
TOLD = multiprocessing.get_context("fork").Semaphore(0)


def tell(label):
    frames = [
        f"{getattr(frame.f_code, 'co_qualname', frame.f_code.co_name)}|{frame.f_code.co_filename}|{line}"
        for frame, line in traceback.walk_stack(sys._getframe(1))
    ]
    with PRINTING:
        print(label, os.getpid(), threading.get_native_id(), ";".join(reversed(frames)))
    TOLD.release()
    return 0


def park(label):
    os.read(tell(label) + INPUT, 1)
    os._exit(0)


def generator():
    def inner():
        yield park("generator")

    def outer():
        yield from inner()

    for _ in outer():
        pass


def coroutine():
    async def inner():
        await asyncio.sleep(0)
        park("coroutine")

    async def outer():
        await inner()

    asyncio.run(outer())


def größe():
    def 函数():
        exec(compile("park('names')", "/tmp/🐍.py", "exec"))  # noqa: S102

    函数()


class Made:
    def __init__(self, count):
        if count == 500:
            park("specialized")


@dataclasses.dataclass
class Generated:
    def __post_init__(self):
        park("generated")


def through_c():
    return sorted(
        [1],
        key=lambda _: park("through_c"),
    )


def recurse(depth, label):
    return recurse(depth - 1, label) if depth else park(label)


def called_from_c(_):
    park("c_thread")


def in_subinterpreter():
    module = __import__("_interpreters" if sys.version_info >= (3, 13) else "_xxsubinterpreters")
    source = f"import os\ndef inside(): os.read({INPUT}, 1)\ninside()"
    module.run_string(module.create(), source + " " * tell("subinterpreter"))


INPUT = os.dup(0)
if __name__ == "__main__":
    warnings.simplefilter("ignore")
    sys.setrecursionlimit(10_000)
    threading.stack_size(16 << 20)
    if os.fork() == 0:
        park("forked")
    TOLD.acquire()
    multiprocessing.get_context("fork").Process(target=park, args=["worker"]).start()
    TOLD.acquire()
    targets = [generator, coroutine, größe, Generated, through_c, in_subinterpreter]
    targets += [lambda: [Made(count) for count in range(501)]]
    targets += [lambda: recurse(900, "deep"), lambda: recurse(5000, "too_deep")]
    for target in targets:
        threading.Thread(target=target).start()
    callback = ctypes.CFUNCTYPE(None, ctypes.c_void_p)(called_from_c)
    ctypes.CDLL(None).pthread_create(ctypes.byref(ctypes.c_ulong()), None, callback, None)
    park("main")
