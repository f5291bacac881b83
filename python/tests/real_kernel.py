"""A kernel on the first OpenCL device."""

import pyopencl as cl

SOURCE = """
kernel void churn(global uint *out, uint rounds) {
    uint x = 1;
    for (uint i = 0; i < rounds; i++) x = (x ^ i) * 2654435761u;
    *out = x;
}
"""


class RealKernel:
    def __init__(self, profiling=True):
        context = cl.Context(cl.get_platforms()[0].get_devices()[:1])
        properties = cl.command_queue_properties.PROFILING_ENABLE if profiling else 0
        self.queue = cl.CommandQueue(context, properties=properties)
        self.kernel = cl.Kernel(cl.Program(context, SOURCE).build(), "churn")
        self.kernel.set_scalar_arg_dtypes([None, "uint32"])
        self.output = cl.Buffer(context, cl.mem_flags.WRITE_ONLY, 4)

    def launch(self, rounds=2_000_000):
        return self.kernel(self.queue, (1,), None, self.output, rounds)


def own_s(event):
    return (event.profile.end - event.profile.start) / 1e9
