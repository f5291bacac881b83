"""Sleeps in NVTX ranges: `step` holds `load`, and `solve`, which takes the milliseconds given."""

import sys
import time

import nvtx

with nvtx.annotate("step"):
    with nvtx.annotate("load"):
        time.sleep(0.002)
    with nvtx.annotate("solve"):
        time.sleep(int(sys.argv[1]) / 1000)
