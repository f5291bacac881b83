"""The FLOP of recorded operators against PyTorch's own count, and the critical path of real programs."""

import json

import pytest
import tickline

MODEL = """
import json, sys, torch
from torch import nn
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.utils.flop_counter import FlopCounterMode

model = nn.Sequential(
    nn.Conv2d(3, 8, 3, stride=2, padding=1),
    nn.Conv2d(8, 8, (3, 1), dilation=2),
    nn.ConvTranspose2d(8, 4, 3, stride=2, padding=1, output_padding=1),
    nn.Flatten(2),
    nn.Conv1d(4, 6, 5, stride=3),
    nn.Linear(127, 16),
    nn.TransformerEncoderLayer(16, 2, 32, dropout=0, batch_first=True),
)
torch.empty(64, 64, device="meta") @ torch.empty(64, 64, device="meta")
counter = FlopCounterMode(display=False)
with sdpa_kernel(SDPBackend.MATH), counter if "count" in sys.argv else torch.enable_grad():
    model(torch.randn(2, 3, 24, 24)).sum().backward()
print(json.dumps({str(name): flop for name, flop in counter.get_flop_counts().get("Global", {}).items()}))
"""


def flop(summary):
    return {row["name"]: row["flop"] for row in summary["ops"] if row["flop"] is not None}


def test_flop_are_those_of_pytorchs_counter_with_one_more_for_each_bias(scratch, torch_python):
    scratch.record(MODEL, "--shapes", python=torch_python)
    theirs = json.loads(scratch.run(torch_python, "program.py", "count").stdout)
    expected = {name.replace(".", "::"): count for name, count in theirs.items()}
    expected["aten::addmm"] += 2 * 6 * (16 + 16 + 32 + 16)
    assert flop(scratch.summary()) == expected
    for format in ["chrome", "perfetto"]:
        scratch.run("tickline", "export", "run", "--format", format, "-o", format)
        assert flop(scratch.summary(folder=format)) == expected

    assert scratch.summary()["rows"]["aten::mm"]["peak_pct"] is None
    scratch.run("tickline", "doctor")
    measured = scratch.summary()
    assert 0 < measured["rows"]["aten::mm"]["peak_pct"] < 100
    assert {peak["source"] for peak in measured["work"]["peaks"]} == {"tickline doctor"}
    [product] = tickline.summarize("run", filter="^aten::mm$", peak={"float32": 1e12, "bytes": "1P"}).ops
    assert product.peak_pct == pytest.approx(product.flop_per_s / 1e10)


def test_attention_counts_its_mask_and_its_backward_pass(scratch, torch_python):
    program = """
        import torch
        query = torch.randn(2, 3, 16, 8, requires_grad=True)
        for causal in False, True:
            result = torch.nn.functional.scaled_dot_product_attention(query, query, query, is_causal=causal)
            result.sum().backward()
        torch._foreach_mul_([torch.ones(10), torch.ones(20)], 2)
    """
    scratch.record(program, "--shapes", python=torch_python)
    summary, product = scratch.summary(), 1.5 * 2 * 2 * 3 * 16 * 16 * 8
    name = "aten::_scaled_dot_product_flash_attention_for_cpu"
    assert flop(summary) == {name: 2 * product, f"{name}_backward": 5 * product}
    assert summary["rows"]["aten::_foreach_mul_"]["bytes"] == 2 * 4 * 30


PIPELINE = """
import pyopencl as cl
from real_kernel import SOURCE, RealKernel

first = RealKernel()
context = first.queue.context
second = cl.Kernel(cl.Program(context, SOURCE.replace("churn", "second")).build(), "second")
second.set_scalar_arg_dtypes([None, "uint32"])
first.launch(1000).wait()
done = first.launch(1000)
first.queue.finish()
second(cl.CommandQueue(context), (1,), None, first.output, 1000, wait_for=[done]).wait()
"""


def test_an_opencl_wait_list_is_recorded_even_if_it_held_nothing_up(devices):
    devices.record(PIPELINE)
    devices.run("tickline", "export", "run", "--format", "chrome", "-o", "run.json")
    events = json.loads((devices.folder / "run.json").read_text())["traceEvents"]
    kernels = sorted(
        (event for event in events if event.get("cat") == "kernel"), key=lambda event: event["ts"]
    )
    assert kernels[2]["args"]["waits for"] == [kernels[1]["args"]["correlation"]]
    finish = next(event for event in events if event["name"] == "clFinish" and event["ts"] > kernels[0]["ts"])
    assert finish["args"]["waits for"] == kernels[2]["args"]["waits for"]
    for path in "run", "run.json":
        real, slower = (tickline.critical(path, scale={"^churn$": factor}) for factor in (1, 1e6))
        assert real.predicted_s == pytest.approx(real.span_s)
        assert slower.predicted_s > 1e6 * (kernels[0]["dur"] + kernels[1]["dur"]) / 1e6


HELPED = """
import os, time, tickline
with tickline.range("start"): pass
if os.fork() == 0:
    with tickline.range("help"): time.sleep(0.05)
    raise SystemExit
with tickline.range("wait"): os.wait()
"""


def test_a_wait_for_a_child_is_not_followed_and_that_is_said(scratch):
    scratch.record(HELPED)
    path = tickline.critical("run", scale={"wait": 0})
    assert [each.kind for each in path.assumptions] == ["independent_processes"]
    assert path.predicted_s >= 0.05


def test_a_wrong_scale_or_peak_is_refused_with_advice(scratch):
    for scale in [{"(": 1}, {"a": -1}, {"a": float("nan")}]:
        with pytest.raises(ValueError, match="scale"):
            tickline.critical("missing", scale=scale)
    assert "gemm=0.5" in scratch.run("tickline", "critical", ".", "--scale", "gemm", status=2).stderr
    assert "bfloat16=989T" in scratch.run("tickline", "summary", ".", "--peak", "fast", status=2).stderr
