"""Device ranges around a kernel of known duration."""

import json
import statistics
import subprocess
from pathlib import Path

import tickline
import torch
from claims import TICKLINE, claim, claim_close, main, tickline_json
from spin import Spin


def ranges_are_timed_behind_the_hosts_back() -> None:
    spin, stream = Spin(), torch.cuda.current_stream()
    with tickline.record("run"), tickline.Stopwatch() as host:
        for _ in range(100):
            with tickline.range("launch"), tickline.device_range("spinning", stream):
                spin(10e-3)
    claim("the host does not wait for a second of kernels", host.elapsed_s < 0.25, f"{host.elapsed_s:.3f} s")

    subprocess.run([*TICKLINE, "export", "run", "--format", "chrome", "-o", "run.json"], check=True)
    events = sorted(
        json.loads(Path("run.json").read_text())["traceEvents"], key=lambda event: event.get("ts", 0)
    )
    launches, ranges = (
        [event for event in events if event["name"] == name] for name in ["launch", "spinning"]
    )
    claim(
        "every range is there", len(ranges) == 100 and tickline_json("summary", "run")["health"]["complete"]
    )
    claim(
        "none starts before its launch",
        all(a["ts"] <= b["ts"] for a, b in zip(launches, ranges, strict=True)),
    )
    claim_close("a range", statistics.median(event["dur"] for event in ranges) / 1e6, 10e-3, pct=1)


main(ranges_are_timed_behind_the_hosts_back)
