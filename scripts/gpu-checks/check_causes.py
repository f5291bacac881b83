"""What `steps`, `memory` and `ranks` take from a device: its waits, its allocator and NCCL's groups."""

import json
import subprocess
import sys
from pathlib import Path

from claims import TICKLINE, claim, main, tickline_json

PROGRAM = """\
import torch
from torch import distributed
distributed.init_process_group("nccl", store=distributed.HashStore(), rank=0, world_size=1)
model, batch = torch.nn.Linear(4096, 4096).cuda(), torch.ones(4096, 4096, device="cuda")
optimizer, group = torch.optim.SGD(model.parameters()), distributed.new_group([0])
for _ in range(20):
    loss = model(batch).sum()
    loss.item()
    loss.backward()
    distributed.all_reduce(model.bias.grad, group=group)
    optimizer.step()
print(torch.cuda.max_memory_allocated())
distributed.destroy_process_group()
"""


def a_training_loop() -> None:
    Path("train.py").write_text(PROGRAM)
    command = [*TICKLINE, "record", "-q", "--memory", "-o", "run", "--", sys.executable, "train.py"]
    peak = int(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout.split()[-1])
    peaks = {each["device"]: each["peak_bytes"] for each in tickline_json("memory", "run")["devices"]}
    claim("the device's peak is PyTorch's own", peaks.get("cuda:0") == peak, f"{peaks} against {peak}")
    waits = [wait["location"] or "" for wait in tickline_json("steps", "run")["device_waits"]]
    claim("the longest wait is at `.item()`", any(at.endswith("train.py:8") for at in waits[:1]), waits)
    subprocess.run([*TICKLINE, "export", "run", "--format", "chrome", "-o", "run.json"], check=True)
    events = json.loads(Path("run.json").read_text())["traceEvents"]
    calls = [event["args"] for event in events if event.get("name") == "nccl:all_reduce" and "args" in event]
    found = [(call.get("Process Group Ranks"), call.get("Call number")) for call in calls]
    claim("each collective has its group and number", found == [("[0]", n) for n in range(20)], found[:3])


main(a_training_loop)
