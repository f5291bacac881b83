"""Sleeps in NVTX ranges: `step` holds `load`, and `solve`, which takes the milliseconds given or crashes."""

import os
import sys
import time

import nvtx

with nvtx.annotate("step"):
    with nvtx.annotate("load"):
        time.sleep(0.002)
    with nvtx.annotate("solve"):
        if sys.argv[1] == "crash":
            print("in solve", flush=True)
            os._exit(1)
        time.sleep(int(sys.argv[1]) / 1000)
