"""Kernels through CUPTI, against torch.profiler."""

import subprocess
import sys
import time
from pathlib import Path
from typing import Any

import tickline
import torch
from claims import TICKLINE, claim, claim_close, main, tickline_json
from workloads import LAUNCHES

HERE = Path(__file__).parent


def run(name: str, tool: str) -> list[float]:
    """The seconds of the workload under the tool, and after it."""
    output = subprocess.check_output([sys.executable, HERE / "workloads.py", name, tool], text=True)
    return [float(word) for word in output.splitlines()[-1].split()]


def kernels(trace: str) -> tuple[list[int], float]:
    """The counts in order, since two demanglers spell names differently, and the seconds of all."""
    rows = [row for row in tickline_json("summary", trace)["ops"] if row["category"] == "kernel"]
    return sorted(row["count"] for row in rows), sum(row["total_s"] for row in rows)


def claim_is_sound(what: str, recording: str) -> Any:
    gpu = tickline_json("gpu", recording)
    notes = gpu["health"]["notes"]
    claim(f"{what}: nothing is lost", gpu["health"]["complete"] and bool(gpu["kernels"]), notes)
    # The reader moves early work to its launch, and this note is how it tells.
    claim(
        f"{what}: no kernel starts before its launch",
        not any("before their launch" in note for note in notes),
    )
    claim(
        f"{what}: every kernel has its launch",
        not any(kernel["without_launch_count"] for kernel in gpu["kernels"]),
    )
    return gpu


def claim_agrees(what: str, recording: str, trace: str) -> None:
    (counts, seconds), (their_counts, their_seconds) = kernels(recording), kernels(trace)
    claim(
        f"{what}: kernel counts are torch.profiler's",
        counts == their_counts,
        f"{sum(counts)}, {sum(their_counts)}",
    )
    claim_close(f"{what}: kernel time", seconds, their_seconds, pct=2)


def an_unmodified_cpp_program() -> None:
    # The program has no CUPTI of its own, so it gets PyTorch's.
    loaded = [
        line.split()[-1] for line in Path("/proc/self/maps").read_text().splitlines() if "/libcupti" in line
    ]
    cupti = [f"TICKLINE_CUPTI={path}" for path in loaded[:1]]
    subprocess.run(["env", *cupti, *TICKLINE, "record", "-q", "-o", "injected", HERE / "relax"], check=True)
    run("program", "torch")
    gpu = claim_is_sound("C++", "injected")
    claim_agrees("C++", "injected", "program.torch")
    graphs = [(call["call_count"], call["count"]) for call in gpu["launches"] if call["kind"] == "graph"]
    claim("10 replays of a graph of 24 show 240 kernels", graphs == [(10, 240)], graphs)
    claim("the device has its name", gpu["devices"][0]["name"] == torch.cuda.get_device_name(0))


def a_pytorch_model() -> None:
    for tool in ["tickline", "torch"]:
        run("model", tool)
    gpu = claim_is_sound("PyTorch", "model.tickline")
    claim_agrees("PyTorch", "model.tickline", "model.torch")
    operator = gpu["kernels"][0]["operators"][0]["name"]
    claim("the longest kernel belongs to an operator", operator.startswith("aten::"), operator)


def cost_of_a_launch() -> None:
    (bare, _), (ours, after), (theirs, _) = (
        min(run("launches", tool) for _ in range(3)) for tool in ["none", "tickline", "torch"]
    )
    added_us = [(seconds - bare) / LAUNCHES * 1e6 for seconds in (ours, theirs)]
    claim(
        "a launch costs no more than under torch.profiler",
        ours <= theirs,
        "{:.2f}, {:.2f} us".format(*added_us),
    )
    claim("afterwards it costs what it did before, within 5%", after <= bare * 1.05, f"{after / bare:.3f}x")


def fifty_captures() -> None:
    value = torch.zeros(1, device="cuda")
    for capture in range(50):
        torch.cuda.synchronize()
        time.sleep(0.2)
        with tickline.record(f"captures/{capture}"):
            for _ in range(50):
                value.add_(1)
            torch.cuda.synchronize()
    claim_is_sound("50 captures", "captures")
    claim("50 captures of 50 kernels hold 2,500", kernels("captures")[0] == [2500], kernels("captures")[0])


main(an_unmodified_cpp_program, a_pytorch_model, cost_of_a_launch, fifty_captures)
