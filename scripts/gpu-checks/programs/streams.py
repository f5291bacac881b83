"""A loop whose two streams meet in each step. An argument names the part that is halved."""

import sys

import torch

torch.manual_seed(0)
matrix, values = torch.randn(8192, 8192, device="cuda").bfloat16(), torch.ones(1 << 26, pin_memory=True)
small, on_device, side = torch.ones(8, device="cuda"), values.cuda(), torch.cuda.Stream()
optimizer = torch.optim.SGD([small])
for _ in range(30):
    side.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(side):
        count = len(values) // (2 if "copy" in sys.argv else 1)
        on_device[:count].copy_(values[:count], non_blocking=True)
    for _ in range(4 if "product" in sys.argv else 8):
        matrix @ matrix
    torch.cuda.current_stream().wait_stream(side)
    on_device.add_(1)
    small.sum().item()
    optimizer.step()
