"""Runs out of descriptors for a while, as a busy server does, and then works on in many threads.

The argument is how many it leaves free.
"""

import contextlib
import os
import resource
import sys
import threading
import time

import nvtx

THREADS = 24


def leaves(name, count):
    for _ in range(count):
        nvtx.push_range(name)
        nvtx.pop_range()


leaves("before", 1)
resource.setrlimit(resource.RLIMIT_NOFILE, (64, 64))
taken = []
# More than once, as the recorder may have had some of them.
for _ in range(10):
    with contextlib.suppress(OSError):
        while True:
            taken.append(os.open(os.devnull, os.O_RDONLY))
    time.sleep(0.01)
for _ in range(int(sys.argv[1])):
    os.close(taken.pop())
# Enough for the buffer to want to grow, and long enough for the drain to want to write.
leaves("meanwhile", 5000)
time.sleep(1.2)
for descriptor in taken:
    os.close(descriptor)
time.sleep(1.2)

all_began = threading.Barrier(THREADS)


def serve():
    with nvtx.annotate("after"):
        all_began.wait()


threads = [threading.Thread(target=serve) for _ in range(THREADS)]
for thread in threads:
    thread.start()
for thread in threads:
    thread.join()
