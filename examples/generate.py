"""Generates text with distilgpt2 on the CPU. docs/guides/slow-generation.md finds where the time goes.

It needs `pip install torch transformers`, and downloads the model (350 MB) on its first run.
"""

import sys
import time

import torch
from transformers import AutoModelForCausalLM, AutoTokenizer, Conv1D

MODEL = "distilbert/distilgpt2"
PROMPT = "The first thing to know about a slow program is"
TOKENS = 100


def with_half_weights(model: torch.nn.Module) -> torch.nn.Module:
    """Stores the matrices in 16 bits. The arithmetic stays in 32."""
    # GPT-2's Conv1D is a Linear with its matrix transposed, and `quantize_dynamic` would pass it over.
    for name, layer in list(model.named_modules()):
        if isinstance(layer, Conv1D):
            linear = torch.nn.Linear(layer.nx, layer.nf, device="meta")
            linear.weight, linear.bias = torch.nn.Parameter(layer.weight.T.contiguous()), layer.bias
            model.set_submodule(name, linear)
    return torch.ao.quantization.quantize_dynamic(model, {torch.nn.Linear}, torch.float16, inplace=True)


if __name__ == "__main__":
    tokenizer, model = AutoTokenizer.from_pretrained(MODEL), AutoModelForCausalLM.from_pretrained(MODEL)
    if "--half-weights" in sys.argv:
        model = with_half_weights(model)
    prompt = tokenizer(PROMPT, return_tensors="pt")
    start = time.perf_counter()
    with torch.profiler.record_function("generate"):
        [tokens] = model.generate(**prompt, max_new_tokens=TOKENS, do_sample=False)
    print(f"{(time.perf_counter() - start) / TOKENS * 1e3:.1f} ms a token: {tokenizer.decode(tokens)!r}")
