"""A small bank that hangs sooner or later: two transfers take the same two locks in opposite orders."""

import queue
import random
import threading
import time

import tickline

accounts = {name: threading.Lock() for name in ("checking", "savings")}
orders: queue.Queue[tuple[str, str]] = queue.Queue()


@tickline.range("transfer")
def transfer(source: str, target: str) -> None:
    with tickline.range(f"lock {source}"), accounts[source]:
        with tickline.range("check balance"):
            time.sleep(0.001)
        with tickline.range(f"lock {target}"), accounts[target], tickline.range("book"):
            time.sleep(0.001)


def teller(number: int) -> None:
    tickline.set_thread_name(f"teller-{number}")
    while True:
        transfer(*orders.get())
        orders.task_done()


for number in range(6):
    threading.Thread(target=teller, args=[number], daemon=True).start()

chance = random.Random(4)
while True:
    with tickline.range("batch"):
        for _ in range(20):
            orders.put(("savings", "checking") if chance.random() < 0.01 else ("checking", "savings"))
        with tickline.range("wait for tellers"):
            orders.join()
