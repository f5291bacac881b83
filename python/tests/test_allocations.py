"""`record --memory` on real PyTorch."""

import signal
from pathlib import Path

import tickline

MB = 1 << 20


def holders(device):
    return [
        (holder.name, Path(holder.location).name, holder.bytes)
        for holder in device.at_peak
        if holder.bytes >= MB
    ]


def test_a_killed_program_shows_what_filled_its_memory_on_any_thread(scratch, torch_python):
    program = """\
        import os, threading, torch
        tensors = [torch.empty(50 << 20, dtype=torch.uint8)]
        thread = threading.Thread(target=tensors.clear); thread.start(); thread.join()
        tensors += [torch.ones(1 << 20) for _ in range(20)]
        thread = threading.Thread(target=lambda: tensors.append(torch.zeros(1 << 20)))
        thread.start(); thread.join(); os.kill(os.getpid(), 9)
    """
    scratch.record(program, "--memory", python=torch_python, status=128 + signal.SIGKILL)
    memory = tickline.memory("run")
    [device] = memory.devices
    assert (device.device, device.peak_bytes, device.killed) == ("cpu", 84 * MB, True)
    assert holders(device) == [
        ("aten::ones", "program.py:4", 80 * MB),
        ("aten::zeros", "program.py:5", 4 * MB),
    ]
    assert memory.findings[0].kind == "out_of_memory"


def test_torch_profiler_sees_what_it_would_have_and_agrees_on_the_peak(scratch, torch_python):
    program = """
        import torch
        with torch.profiler.profile(profile_memory=True) as profile:
            model = torch.nn.Sequential(torch.nn.Linear(64, 512), torch.nn.GELU(), torch.nn.Linear(512, 8))
            model(torch.ones(256, 64)).sum().backward()
        profile.export_chrome_trace("theirs.json")
        print(sorted((row.key, row.cpu_memory_usage) for row in profile.key_averages()))
    """
    assert (
        scratch.python(program, torch_python).stdout
        == scratch.record(program, "--memory", python=torch_python).stdout
    )
    ours, theirs = (tickline.memory(path).devices[0] for path in ["run", "theirs.json"])
    assert (ours.peak_bytes, ours.allocation_count) == (theirs.peak_bytes, theirs.allocation_count)
    assert ours.at_peak[0].name == theirs.at_peak[0].name


def test_a_devices_allocator_is_heard(scratch, torch_python):
    source = Path(__file__).parent / "programs/device_allocator.c"
    where = scratch.run(torch_python, "-c", "import importlib.util as u; print(u.find_spec('torch').origin)")
    folder = Path(where.stdout.strip()).parent / "lib"
    flags = [f"-L{folder}", f"-Wl,-rpath,{(folder / 'libc10.so').resolve().parent}", "-lc10", "-Wl,-z,now"]
    scratch.run("cc", "-shared", "-fPIC", source, "-o", "libc10_fake.so", *flags)
    program = "import ctypes\nallocator = ctypes.CDLL('./libc10_fake.so')\nimport torch\nallocator.run()"
    scratch.record(program, "--memory", python=torch_python)
    [device] = tickline.memory("run").devices
    assert (device.device, device.peak_bytes, device.end_bytes, device.reserved_bytes) == (
        "cuda:2",
        1536,
        1024,
        2048,
    )
    assert device.failure.requested_bytes == 4096


def test_the_summary_says_what_its_finding_on_memory_has_not_seen(scratch, torch_python):
    program = """
        import time, torch, tickline
        kept = [torch.ones(1 << 20)]
        for _ in range(2):
            tickline.pause(); time.sleep(0.01); tickline.resume()
            kept.append(torch.ones(1 << 20))
        torch.empty(1 << 60, dtype=torch.uint8)
    """
    scratch.record(program, "--memory", python=torch_python, status=1)
    summary = scratch.summary()
    assert summary["findings"][0]["kind"] == "out_of_memory"
    assert "allocations_unseen" in summary["health"]["codes"]
