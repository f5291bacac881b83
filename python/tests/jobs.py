"""The trace files of a made-up training job."""

import json

STRAGGLER = 1


def write_job(folder, ranks, steps=20, operator="net/Mul-op1"):
    """Gives the files' paths. In each step all ranks launch a collective, and the straggler does so late."""
    folder.mkdir()
    for rank in range(ranks):
        late = 400 if rank == STRAGGLER else rank % 7
        events = []
        for step in range(steps):
            work = {"correlation": step + 1, "device": 0, "stream": 7}
            ranges = [
                ("user_annotation", f"ProfilerStep#{step}", 9, 0, 999, {}),
                ("cpu_op", operator, 9, 1, 20 + late, {"Input Dims": [[step % 2]]}),
                ("cuda_runtime", "cudaLaunchKernel", 9, 10 + late, 5, work),
                ("kernel", "ncclKernel_AllReduce", 0, 30 + late, 900 - late, work),
                ("gpu_user_annotation", "reduce", 0, 29 + late, 902 - late, {}),
            ]
            events += [
                {"ph": "X", "cat": category, "name": name, "pid": pid, "tid": 7, "args": args}
                | {"ts": 1000 * step + at, "dur": length}
                for category, name, pid, at, length, args in ranges
            ]
        events += [
            {"ph": phase, "name": name, "pid": 9, "tid": 7, "ts": 5, "args": {"value": rank}}
            for phase, name in [("i", "mark"), ("C", "loss"), ("B", "never ended")]
        ]
        trace = {"distributedInfo": {"rank": rank, "world_size": ranks}, "traceEvents": events}
        (folder / f"rank{rank}.json").write_text(json.dumps(trace))
    return [folder / f"rank{rank}.json" for rank in range(ranks)]


def troubled_job():
    """A slow step, a drift, a compilation, a wait, a leak, a failed allocation and a stuck collective."""
    events, now = [], 0
    for step in range(30):
        length = 9_000_000 if step == 20 else 10_000 + 1000 * step
        allocation = {"Addr": step, "Bytes": 100, "Device Type": 1, "Total Reserved": 4000}
        events += [
            {"ph": "X", "name": f"ProfilerStep#{step}", "ts": now, "dur": length},
            {"ph": "X", "name": "cudaDeviceSynchronize", "cat": "cuda_runtime", "ts": now + 1, "dur": 5},
            {"ph": "X", "name": "Torch-Compiled Region: 0/0", "cat": "cpu_op", "ts": now + 10, "dur": 5},
            {"ph": "X", "name": "work", "ts": now + 20, "dur": length - 30},
            {
                "ph": "i",
                "name": "[OutOfMemory]" if step == 29 else "[memory]",
                "ts": now + 1,
                "args": allocation,
            },
        ]
        now += length
    events += [
        {"ph": "X", "cat": "compile", "name": name, "ts": 30, "dur": 1}
        for name in ["compile f", "graph break"]
    ]
    events.append({"ph": "C", "cat": "process", "name": "resident_bytes", "ts": 0, "args": {"value": 1}})
    events.append({"ph": "b", "name": "gloo:barrier", "id": 1, "ts": 0})
    return {"distributedInfo": {"rank": 0}, "traceEvents": [event | {"pid": 1, "tid": 1} for event in events]}


def trace_with_work():
    """A product with its shapes and its kernel, and a copy with its size."""
    shapes = {"Input Dims": [[8, 8], [8, 8]], "Input type": ["float", "float"]}
    events = [
        {"name": "aten::mm", "cat": "cpu_op", "ts": 0, "dur": 9, "args": shapes},
        {"name": "cudaLaunchKernel", "cat": "cuda_runtime", "ts": 1, "dur": 1, "args": {"correlation": 1}},
        {"name": "gemm", "cat": "kernel", "pid": 0, "ts": 5, "dur": 20, "args": {"correlation": 1}},
        {"name": "Memcpy DtoH", "cat": "gpu_memcpy", "pid": 0, "ts": 30, "dur": 5, "args": {"bytes": 256}},
    ]
    return [{"ph": "X", "pid": 1, "tid": 1} | event for event in events]
