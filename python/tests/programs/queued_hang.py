"""A job of three ranks whose calls are only queued, as NCCL's are. Rank 2 stops before its fourth round."""

import ctypes
import os
import sys
import time

from torch import distributed
from torch.testing._internal.distributed.fake_pg import FakeStore

KIND, rank, calls = sys.argv[1], int(os.environ["RANK"]), ctypes.CDLL("./queued_calls.so")
distributed.init_process_group("fake", store=FakeStore(), rank=rank, world_size=3)
pair = distributed.new_group([1, 2])
title = {"reduce": [b"nccl:all_reduce"] * 2, "send": [b"nccl:recv 0<-1", b"nccl:send 1->0"]}.get(KIND)
for turn in range(4):
    if turn == 3 and rank == 2:
        time.sleep(600)  # sleep
    # Taken for one group, these would leave rank 0 behind.
    for _ in range(3 * (rank > 0)):
        calls.batch()
        if title:
            calls.call(title[rank - 1], pair.group_name.encode())
    if turn < 3:
        calls.call(b"nccl:all_reduce", distributed.group.WORLD.group_name.encode())
calls.wait_for(11 if KIND == "send" else 600)
raise TimeoutError
