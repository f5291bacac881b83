"""Uses the package from many threads of a free-threaded Python, and fails if a range is lost."""

import sys
import threading

import tickline

THREADS, ROUNDS = 8, 5000
SHARED = tickline.range("shared")


def work() -> None:
    for number in range(ROUNDS):
        # With so many names, the tables of ranges are emptied while other threads look into them.
        with SHARED, tickline.range("kept"), tickline.range(f"name {number}", domain=f"domain {number % 40}"):
            pass


def flush_until_told() -> None:
    while not has_finished.is_set():
        recording.flush()


has_finished = threading.Event()
with tickline.record("threads.tickline") as recording:
    threading.Thread(target=flush_until_told).start()
    threads = [threading.Thread(target=work) for _ in range(THREADS)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
has_finished.set()
summary = tickline.summarize("threads.tickline")
assert not sys._is_gil_enabled()  # type: ignore[attr-defined,unused-ignore]
assert summary.ranges == 3 * THREADS * ROUNDS, summary.ranges
assert (summary.health.open_ranges, summary.health.unmatched_ends) == (0, 0), summary.health
assert tickline.bench(lambda: sum(range(100)), time_limit_s=0.5).median_s > 0
print("ok: the package works without a GIL")
