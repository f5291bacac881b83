"""Launches one kernel 300 times through CuPy."""

import cupy

values, halve = cupy.ones(1 << 20), cupy.ElementwiseKernel("T x", "T y", "y = x / 2 + 1", "halve")
for _ in range(300):
    values = halve(values)
print(values[0])
