"""A pyopencl program that knows only NVTX. It prints the times that its own events give."""

import json

import numpy as np
import nvtx
import pyopencl as cl

SOURCE = """
kernel void twice(global float* x) { x[get_global_id(0)] *= 2; }
kernel void add_one(global float* x) { x[get_global_id(0)] += 1; }
"""

context = cl.Context(cl.get_platforms()[0].get_devices()[:1])
queue = cl.CommandQueue(context, properties=cl.command_queue_properties.PROFILING_ENABLE)
program = cl.Program(context, SOURCE).build()
values = np.ones(1 << 16, np.float32)
buffer = cl.Buffer(context, cl.mem_flags.READ_WRITE, values.nbytes)
cl.enqueue_copy(queue, buffer, values)

events = {}
for name, count in [("twice", 5), ("add_one", 300)]:
    kernel = cl.Kernel(program, name)
    with nvtx.annotate(f"launch {name}"):
        events[name] = [kernel(queue, values.shape, (64,), buffer) for _ in range(count)]
cl.enqueue_copy(queue, values, buffer)
assert (values == 332).all()
print(
    json.dumps(
        {name: [event.profile.end - event.profile.start for event in of] for name, of in events.items()}
    )
)
