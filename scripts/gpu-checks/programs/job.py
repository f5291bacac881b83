"""One of two ranks that share a GPU. Rank 1 is late in each step or, with `hangs`, stops at the sixth."""

import os
import sys
import time

import torch
from torch import distributed

rank = int(os.environ["RANK"])
# NCCL refuses two ranks of one host on one GPU, so each claims a host of its own and they talk over loopback.
os.environ.update(NCCL_HOSTID=f"host-{rank}", NCCL_SOCKET_IFNAME="lo", NCCL_IB_DISABLE="1")
distributed.init_process_group("nccl", device_id=torch.device("cuda", 0))
model = torch.nn.parallel.DistributedDataParallel(torch.nn.Linear(512, 512).cuda())
optimizer, batch = torch.optim.SGD(model.parameters()), torch.ones(64, 512, device="cuda")
for step in range(20):
    if rank == 1:
        time.sleep(600 if "hangs" in sys.argv and step == 5 else 0.03)
    model(batch).sum().backward()
    optimizer.step()
    torch.cuda.synchronize()
distributed.destroy_process_group()
