"""Blocks a thread in each kind of wait, and then keeps the GIL from one more."""

import ctypes
import os
import queue
import socket
import sys
import threading
import time

HELD = threading.Lock()
HELD.acquire()


def sleep():
    with open(os.devnull) as file:
        file.read()
        time.sleep(1000)


def enter():
    with HELD:
        pass


def acquire():
    HELD.acquire()


def get():
    queue.SimpleQueue().get()


def receive():
    ours, _theirs = socket.socketpair()
    ours.recv(1)


def unknown():
    ctypes.CDLL(None).pause()


def gil():
    while True:
        time.sleep(0.001)


for target in [sleep, enter, acquire, get, receive, unknown, gil]:
    thread = threading.Thread(target=target, daemon=True)
    thread.start()
    print(target.__name__, thread.native_id)
sys.stdin.readline()
ctypes.PyDLL(None).getchar()
