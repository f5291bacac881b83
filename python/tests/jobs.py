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
