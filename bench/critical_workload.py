"""`critical_workload.py PROGRAM [PART]` runs a program, with that part of it halved."""

import sys
import time

STEPS = 20


def share(part: str) -> float:
    return 0.5 if part in sys.argv[2:] else 1


def pipeline() -> None:
    """One queue fills two buffers in turn, another drains them, and has time left for other work."""
    import pyopencl as cl

    rounds = {"produce": 20e6, "consume": 13e6, "aside": 3e6}
    body = "uint x = 1; for (uint i = 0; i < rounds; i++) x = (x ^ i) * 2654435761u; *out = x;"
    source = "".join(f"kernel void {name}(global uint *out, uint rounds) {{ {body} }}" for name in rounds)
    context = cl.Context(cl.get_platforms()[0].get_devices()[:1])
    program, queues = cl.Program(context, source).build(), [cl.CommandQueue(context) for _ in range(2)]
    kernels = {
        name: (cl.Kernel(program, name), cl.Buffer(context, cl.mem_flags.WRITE_ONLY, 4)) for name in rounds
    }
    for kernel, _ in kernels.values():
        kernel.set_scalar_arg_dtypes([None, "uint32"])

    def launch(name: str, queue: int, after: list[cl.Event]) -> cl.Event:
        kernel, output = kernels[name]
        return kernel(queues[queue], (1,), None, output, int(rounds[name] * share(name)), wait_for=after)

    drained: list[cl.Event] = []
    for _ in range(STEPS):
        filled = launch("produce", 0, drained[-2:-1])
        drained.append(launch("consume", 1, [filled]))
        launch("aside", 1, [])
    for queue in queues:
        queue.finish()


def job() -> None:
    """Rank 1 has more to do than rank 0 before each all-reduce."""
    import torch

    torch.distributed.init_process_group("gloo")
    name, length_s = [("light", 0.028), ("heavy", 0.04)][torch.distributed.get_rank()]
    gradient = torch.ones(100_000)
    torch.distributed.barrier()
    for _ in range(STEPS):
        with torch.profiler.record_function(name):
            end = time.perf_counter() + length_s * share(name)
            while time.perf_counter() < end:
                pass
        torch.distributed.all_reduce(gradient)
    torch.distributed.destroy_process_group()


{"pipeline": pipeline, "job": job}[sys.argv[1]]()
