"""A job of three ranks whose calls are only queued, as NCCL's are. Rank 2 stops before its fourth round."""

import ctypes
import os
import time

from torch import distributed
from torch.testing._internal.distributed.fake_pg import FakeStore

rank, calls = int(os.environ["RANK"]), ctypes.CDLL("./queued_calls.so")
distributed.init_process_group("fake", store=FakeStore(), rank=rank, world_size=3)
pair = distributed.new_group([1, 2])
for turn in range(6):
    if turn == 3 and rank == 2:
        time.sleep(600)  # sleep
    # Taken for one group, these would leave rank 0 behind.
    for _ in range(3 * (rank > 0)):
        calls.all_reduce(pair.group_name.encode())
        calls.batch()
    if turn < 3:
        calls.all_reduce(distributed.group.WORLD.group_name.encode())
if rank == 0:
    time.sleep(600)
calls.wait_for_ever()
