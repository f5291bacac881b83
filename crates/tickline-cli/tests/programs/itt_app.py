"""A program that knows only Intel's Python package."""

import asyncio
import os
import threading

import ittapi


@ittapi.task("work", "solver")
def work():
    with ittapi.task("inner", "solver"):
        pass


def helper():
    ittapi.thread_set_name("helper")
    work()


async def request():
    with ittapi.overlapped_task("request", "net"):
        await asyncio.sleep(0)


async def requests():
    await asyncio.gather(request(), request())


work()
thread = threading.Thread(target=helper)
thread.start()
thread.join()
asyncio.run(requests())
with ittapi.event("event"):
    pass

ittapi.pause()
work()
ittapi.resume()

if os.fork() == 0:
    work()
    os._exit(0)
os.wait()

ittapi.detach()
ittapi.resume()
work()
