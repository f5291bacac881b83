"""Trains a small transformer. It knows nothing of Tickline."""

import argparse
import contextlib
import os
import signal
import time

import torch
from torch import nn

parser = argparse.ArgumentParser()
parser.add_argument("--steps", type=int, default=4)
parser.add_argument("--workers", choices=["fork", "spawn"])
parser.add_argument("--profile", help="where torch.profiler's trace goes")
parser.add_argument("--die-at", type=int, help="the step in whose forward pass the process kills itself")
parser.add_argument("--straggler", type=int, help="the slow rank, under torchrun")


class Tokens(torch.utils.data.IterableDataset):
    def __iter__(self):
        while True:
            with torch.profiler.record_function("make batch"):
                batch = torch.randint(0, 50, (2, 8))
            yield batch


class Model(nn.Module):
    def __init__(self):
        super().__init__()
        self.embed = nn.Embedding(50, 16)
        self.layers = nn.Sequential(
            *(nn.TransformerEncoderLayer(16, 2, 32, batch_first=True) for _ in range(2))
        )
        self.head = nn.Linear(16, 50)

    def forward(self, tokens):
        return self.head(self.layers(self.embed(tokens)))


def train(options):
    model = Model()
    if options.straggler is not None:
        torch.distributed.init_process_group("gloo")
        model = nn.parallel.DistributedDataParallel(model)
    optimizer = torch.optim.AdamW(model.parameters())
    workers = {"num_workers": 2, "multiprocessing_context": options.workers} if options.workers else {}
    loader = torch.utils.data.DataLoader(Tokens(), batch_size=None, **workers)
    for step, tokens in zip(range(options.steps), loader, strict=False):
        with torch.profiler.record_function("forward"):
            if step == options.die_at:
                os.kill(os.getpid(), signal.SIGKILL)
            if options.straggler == int(os.environ.get("RANK", "-1")):
                time.sleep(0.3)
            loss = nn.functional.cross_entropy(model(tokens).flatten(0, 1), tokens.flatten())
        loss.backward()
        optimizer.step()
        optimizer.zero_grad()
    if options.straggler is not None:
        torch.distributed.destroy_process_group()
        # Gloo's workers outlive that, and PyTorch aborts if one still frees a tensor as Python shuts down.
        time.sleep(0.5)


if __name__ == "__main__":
    options = parser.parse_args()
    with torch.profiler.profile() if options.profile else contextlib.nullcontext() as profile:
        train(options)
    if options.profile:
        profile.export_chrome_trace(options.profile)
