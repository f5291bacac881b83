"""Makes short calls without end. A function calls only the one that its line names."""

import sys
import threading

STEPS = range(int(sys.argv[1]))


def a_leaf():
    for _ in STEPS:
        pass


def b_leaf(other=1, frame=2, size=3):
    for _ in STEPS:
        pass


def c_leaf(_):
    for _ in STEPS:
        pass


def d_leaf():
    for _ in STEPS:
        pass


def a():
    a_leaf()


def b(wider=0):
    b_leaf()
    b_leaf()


def c():
    max([1], key=c_leaf)


def d():
    while True:
        yield d_leaf()


def loop(generator):
    print(threading.get_native_id())
    while True:
        a()
        b()
        c()
        for _ in generator:  # d
            break


threading.Thread(target=loop, args=[d()], daemon=True).start()
sys.stdin.read()
