"""Trains a small language model in bfloat16, fed by workers. A first argument is torch.compile's mode."""

import sys
from typing import Any

import torch
from torch import nn
from torch.utils.data import DataLoader, TensorDataset

STEPS, BATCH, LENGTH, WIDTH, WORDS = 24, 16, 256, 512, 4096

torch.manual_seed(0)
layers = [nn.TransformerEncoderLayer(WIDTH, 8, dropout=0, batch_first=True) for _ in range(2)]
model: Any = nn.Sequential(nn.Embedding(WORDS, WIDTH), *layers, nn.Linear(WIDTH, WORDS)).cuda()
optimizer = torch.optim.AdamW(model.parameters())
if sys.argv[1:]:
    model = torch.compile(model, mode=sys.argv[1])
texts = TensorDataset(torch.randint(WORDS, (STEPS * BATCH, LENGTH)))
for (batch,) in DataLoader(texts, BATCH, num_workers=2, pin_memory=True):
    words = batch.cuda(non_blocking=True)
    with torch.autocast("cuda", torch.bfloat16):
        loss = nn.functional.cross_entropy(model(words).flatten(0, 1), words.flatten())
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
print(f"{loss.item():.1f}")
