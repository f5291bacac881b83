"""One thread after another enters Python, from C or from `threading`, and tells its id."""

import ctypes
import os
import threading

LIBC = ctypes.CDLL(None)


def visit(_=None):
    os.write(1, b"%d\n" % threading.get_native_id())
    os.read(0, 1)


callback, pthread = ctypes.CFUNCTYPE(None, ctypes.c_void_p)(visit), ctypes.c_ulong()
for number in range(12):
    if number % 4 < 2:
        LIBC.pthread_create(ctypes.byref(pthread), None, callback, None)
        LIBC.pthread_join(pthread, None)
    else:
        thread = threading.Thread(target=visit)
        thread.start()
        thread.join()
