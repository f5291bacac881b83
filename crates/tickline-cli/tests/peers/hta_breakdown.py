"""Prints what HolisticTraceAnalysis makes of each folder of traces, as a line of JSON."""

import json
import sys

from hta.trace_analysis import TraceAnalysis

for folder in sys.argv[1:]:
    analysis = TraceAnalysis(trace_dir=folder)
    time = analysis.get_temporal_breakdown(visualize=False)
    rank = int(time["rank"].iloc[0])
    launches = analysis.get_cuda_kernel_launch_stats([rank], visualize=False)[rank]
    result = {
        "rank": rank,
        "idle_us": float(time["idle_time(us)"].iloc[0]),
        "compute_us": float(time["compute_time(us)"].iloc[0]),
        "launches": len(launches),
    }
    print(json.dumps(result))
