"""Uses NVIDIA's nvtx package, knows nothing of Tickline, and prints its own timings as JSON."""

import json
import multiprocessing
import threading
import time

import nvtx


@nvtx.annotate("work", domain="solver", category="maths", payload=7)
def work():
    time.sleep(0.002)


def work_thrice():
    for _ in range(3):
        work()


def main():
    inside = 0.0
    start = time.monotonic()
    request = nvtx.start_range("request")
    for _ in range(5):
        with nvtx.annotate("load"):
            before = time.monotonic()
            time.sleep(0.01)
            inside += time.monotonic() - before
    around = time.monotonic() - start
    workers = [
        multiprocessing.get_context("fork").Process(target=work_thrice),
        multiprocessing.get_context("spawn").Process(target=work_thrice),
        threading.Thread(target=work_thrice),
        threading.Thread(target=nvtx.end_range, args=(request,)),
    ]
    with nvtx.annotate("workers"):
        for worker in workers:
            worker.start()
        for worker in workers:
            worker.join()
    nvtx.mark("done")
    print(json.dumps({"inside": inside, "around": around}))


if __name__ == "__main__":
    main()
