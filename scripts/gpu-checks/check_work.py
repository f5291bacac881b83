"""Rates beside the GPU's peaks, FLOP against PyTorch's own count, and predictions against real changes."""

import subprocess
import sys

import tickline
import torch
from claims import TICKLINE, claim, claim_close, main, tickline_json
from kernels import HERE
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.utils.flop_counter import FlopCounterMode


def work() -> None:
    query = torch.randn(8, 16, 2048, 64, device="cuda", dtype=torch.bfloat16, requires_grad=True)
    for backend in SDPBackend.FLASH_ATTENTION, SDPBackend.EFFICIENT_ATTENTION, SDPBackend.CUDNN_ATTENTION:
        with sdpa_kernel(backend):
            torch.nn.functional.scaled_dot_product_attention(query, query, query).sum().backward()
    image = torch.randn(64, 128, 56, 56, device="cuda", requires_grad=True)
    torch.nn.Conv2d(128, 256, 3, padding=1, device="cuda")(image).sum().backward()
    matrix, one = torch.randn(8192, 8192, device="cuda"), torch.ones((), device="cuda")
    torch.bmm(matrix[None], matrix[None])
    matrix.bfloat16() @ matrix.bfloat16()
    narrow = matrix.to(torch.float8_e4m3fn)
    torch._scaled_mm(narrow, narrow.T, one, one, out_dtype=torch.bfloat16)
    matrix.mul_(2)
    torch.cuda.synchronize()


def flop_are_pytorchs_and_below_the_peaks() -> None:
    with FlopCounterMode(display=False) as counter:
        work()
    with tickline.record("work", shapes=True):
        work()
    rows = {row["name"]: row for row in tickline_json("summary", "work")["ops"]}
    for operator, flop in counter.get_flop_counts()["Global"].items():
        row = rows[str(operator).replace(".", "::")]
        figures = (
            f"{row['flop']} against {flop}, {row['flop_per_s']} a second, {row['peak_pct']}% of the peak"
        )
        claim(str(operator), row["flop"] == flop and 10 < (row["peak_pct"] or 0) < 100, figures)
    row = rows["aten::mul_"]
    claim(
        "scaling is near the memory's peak", 60 < row["peak_pct"] < 100, (row["bytes_per_s"], row["peak_pct"])
    )


def predictions_come_true() -> None:
    def critical(part: str, *options: str) -> dict[str, float]:
        figures: dict[str, float] = tickline_json("critical", part, "--steps", "5:29", *options)
        return figures

    for part in "nothing", "product", "copy":
        program = [sys.executable, str(HERE / "programs" / "streams.py"), part]
        subprocess.run([*TICKLINE, "record", "-q", "-o", part, "--", *program], check=True)
    print(f"  as it is: {critical('nothing')['span_s']} s")
    for part, pattern in {"product": "nvjet|gemm", "copy": "Memcpy HtoD"}.items():
        predicted_s = critical("nothing", "--scale", f"{pattern}=0.5")["predicted_s"]
        claim_close(f"halving the {part}", predicted_s, critical(part)["span_s"], pct=10)


main(flop_are_pytorchs_and_below_the_peaks, predictions_come_true)
