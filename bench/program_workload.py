"""A whole program for programs.py: program_workload.py NAME SOCKET [torch.profiler].

It does a piece of its work each time that the socket asks, and answers with the time.
"""

import contextlib
import itertools
import socket
import sys
import time
from collections.abc import Callable

from sampling_workload import training_steps

Piece = Callable[[], object]
BEGAN = time.monotonic()


def generation() -> Piece:
    from transformers import AutoModelForCausalLM, AutoTokenizer

    name = "distilbert/distilgpt2"
    model = AutoModelForCausalLM.from_pretrained(name)
    prompt = AutoTokenizer.from_pretrained(name)("The first thing to know is", return_tensors="pt")
    return lambda: model.generate(**prompt, max_new_tokens=6, min_new_tokens=6, do_sample=False)


def training() -> Piece:
    steps = training_steps()
    return lambda: list(itertools.islice(steps, 8))


def opencl() -> Piece:
    import pyopencl as cl

    context = cl.create_some_context(interactive=False)
    queue, numbers = cl.CommandQueue(context), cl.Buffer(context, cl.mem_flags.READ_WRITE, 4 << 16)
    source = "kernel void halve(global float *x) { x[get_global_id(0)] = 0.5f * x[get_global_id(0)] + 1; }"
    kernel = cl.Kernel(cl.Program(context, source).build(), "halve")

    def piece() -> None:
        kernel.set_args(numbers)
        for _ in range(150):
            for _ in range(100):
                cl.enqueue_nd_range_kernel(queue, kernel, (1 << 16,), None)
            queue.finish()

    return piece


def main(name: str, address: str, *options: str) -> None:
    piece = {each.__name__: each for each in (generation, training, opencl)}[name]()
    with socket.socket(socket.AF_UNIX) as link, contextlib.ExitStack() as stack:
        link.connect(address)
        if options:
            import torch

            profile = torch.profiler.profile()
            stack.callback(lambda: profile.key_averages().table())
            stack.enter_context(profile)
        for _ in range(3):
            piece()
        link.sendall(f"{BEGAN}\n".encode())
        while link.recv(1) == b"+":
            start = time.perf_counter()
            piece()
            link.sendall(f"{time.perf_counter() - start}\n".encode())


if __name__ == "__main__":
    main(*sys.argv[1:])
