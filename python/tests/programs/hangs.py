"""A gloo job of three ranks that goes wrong at its fourth round, in the way that its argument names."""

import datetime
import os
import signal
import sys
import time

import torch
from torch import distributed

FAULT, rank = sys.argv[1], int(os.environ["RANK"])
patience = datetime.timedelta(seconds=3 if FAULT == "timeout" else 600)
distributed.init_process_group("gloo", init_method=f"file://{os.environ['STORE']}", rank=rank, world_size=3)
if FAULT == "restart":
    for _ in range(20):
        distributed.all_reduce(torch.ones(8))
    distributed.destroy_process_group()
    distributed.init_process_group(
        "gloo", init_method=f"file://{os.environ['STORE']}2", rank=rank, world_size=3
    )
everyone = distributed.new_group([0, 1, 2], timeout=patience) if FAULT == "timeout" else None
pair = distributed.new_group([1, 2]) if FAULT == "subgroup" else None
values = torch.ones(8)
for turn in range(8):
    # Rank 0 is the slow one, and never the one that hangs.
    time.sleep(0.05 if rank == 0 else 0)
    is_due = turn == 3 and rank == 2
    if is_due and FAULT in ("restart", "subgroup", "timeout"):
        time.sleep(600)  # sleep
    if is_due and FAULT == "death":
        os.kill(os.getpid(), signal.SIGKILL)
    if is_due and FAULT == "mismatch":
        distributed.broadcast(values, 0)  # mismatch
    if FAULT == "subgroup" and rank > 0:
        distributed.all_reduce(values, group=pair)
    distributed.all_reduce(values, group=everyone)
distributed.destroy_process_group()
