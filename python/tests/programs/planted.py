"""A training loop with the one fault that its argument names. It prints its own timers as JSON."""

import collections
import gc
import json
import os
import sys
import time

import torch

FAULT, STEPS = sys.argv[1], 40
torch.set_num_threads(1)
if "RANK" in os.environ:
    torch.distributed.init_process_group(
        "gloo", init_method=f"file://{os.environ['STORE']}", rank=int(os.environ["RANK"]), world_size=2
    )


def spin(seconds):
    start = time.thread_time()
    while time.thread_time() - start < seconds:
        pass


class Samples(torch.utils.data.Dataset):
    def __len__(self):
        return STEPS

    def __getitem__(self, index):
        if FAULT == "input":
            spin(0.03)
        return torch.ones(256, 512)


model = torch.nn.Sequential(torch.nn.Linear(512, 512), torch.nn.ReLU(), torch.nn.Linear(512, 512))
optimizer = torch.optim.SGD(model.parameters(), lr=1e-6)
timers, kept = collections.Counter(), []
last = time.perf_counter()


def lap(phase):
    global last
    last, before = time.perf_counter(), last
    timers[phase] += last - before


for step, batch in enumerate(torch.utils.data.DataLoader(Samples(), batch_size=None)):
    lap("data")
    if FAULT == "late_rank" and os.environ["RANK"] == "1":
        time.sleep(0.08)  # late_rank
    lap("other")
    output = model(batch)
    loss = output.square().mean()
    lap("forward")
    optimizer.zero_grad()
    loss.backward()
    lap("backward")
    if "RANK" in os.environ:
        torch.distributed.all_reduce(model[0].bias.grad)
    lap("communication")
    optimizer.step()
    lap("optimizer")
    if FAULT == "line":
        time.sleep(0.06)  # line
    if FAULT == "slow_steps" and step % 10 == 9:
        time.sleep(0.6)  # slow_steps
    if FAULT == "drift":
        time.sleep(0.008 * step)  # drift
    if FAULT == "garbage_collection" and step % 10 == 9:
        gc.collect()
    if FAULT == "memory_growth":
        kept.append(output.detach().clone())  # memory_growth
    if FAULT == "out_of_memory" and step == 20:
        torch.empty(1 << 46)  # out_of_memory
    lap("other")
print(json.dumps(timers))
if "RANK" in os.environ:
    torch.distributed.destroy_process_group()
