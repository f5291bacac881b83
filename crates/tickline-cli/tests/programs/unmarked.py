"""Spends its time in known ways, marks none of it, and prints what it measured."""

import json
import os
import threading
import time

truth = {}


def timed(function):
    start = time.perf_counter()
    function()
    truth[function.__name__] = time.perf_counter() - start


def compute():
    until = time.thread_time() + 0.3
    while time.thread_time() < until: sum(range(200))  # fmt: skip  # noqa: E701


def nap():
    time.sleep(0.5)


def wait_for_lock():
    lock.acquire(timeout=0.4)


def read_pipe():
    os.read(reader, 1)


def idle():
    forever.wait()


lock, forever, (reader, writer) = threading.Lock(), threading.Event(), os.pipe()
lock.acquire()
for _ in range(20):
    threading.Thread(target=idle, daemon=True).start()
for phase in [compute, nap, wait_for_lock]:
    timed(phase)
threading.Timer(0.3, os.write, (writer, b"x")).start()
timed(read_pipe)
print(json.dumps(truth))
