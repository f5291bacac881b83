"""Programs with one planted fault each, and a healthy one."""

from pathlib import Path

import pytest
import tickline

PLANTED = Path(__file__).parent / "programs/planted.py"


def place_of(text):
    line = next(
        number for number, line in enumerate(PLANTED.read_text().splitlines(), 1) if line.endswith(text)
    )
    return f"{PLANTED}:{line}"


@pytest.mark.parametrize(
    "fault", ["input", "line", "slow_steps", "drift", "garbage_collection", "memory_growth", "out_of_memory"]
)
def test_a_planted_fault_is_found_at_its_line(scratch, torch_python, fault):
    command = ["tickline", "record", "-o", "run", "--memory", "--", torch_python, PLANTED, fault]
    table = scratch.run(*command, status=int(fault == "out_of_memory")).stderr
    found = {finding["kind"]: finding for finding in scratch.summary()["findings"]}
    # A line that sleeps for longer and longer is also one that takes much of each step.
    assert set(found) - {"line" if fault == "drift" else None} == {fault}
    assert table.index("Findings") < table.index("Where the wall time")
    if fault not in ("input", "garbage_collection"):
        assert found[fault]["location"] == place_of(f"# {fault}")
    if fault == "out_of_memory":
        assert tickline.steps("run").last_step == 20
    if fault == "slow_steps":
        slow = tickline.steps("run").slow
        assert {10, 20, 30} <= {step.step for step in slow if step.location == found[fault]["location"]}
        assert tickline.steps("run", steps=range(12, 18)).steady_count == 6
        assert tickline.summarize("run", steps="12:18").ops[0].count % 6 == 0


def test_a_healthy_program_raises_no_alarm_and_its_phases_add_up(scratch, torch_python):
    scratch.run("tickline", "record", "-o", "run", "--memory", "--", torch_python, PLANTED, "none")
    assert scratch.summary()["findings"] == []
    steps = scratch.json("steps", "run")
    assert (steps["warmup_count"] + steps["steady_count"], steps["bound_by"]) == (40, "host")
    assert sum(steps["phases"].values()) == pytest.approx(steps["mean_s"])
    assert all(steps["phases"][f"{phase}_s"] > 0 for phase in ["data", "forward", "backward", "optimizer"])


def test_a_late_rank_is_found_with_its_line(scratch, torch_python):
    rank = f"tickline record -q --append -o run -- {torch_python} {PLANTED} late_rank"
    scratch.run("sh", "-c", f"RANK=0 {rank} & RANK=1 {rank}; wait $!", STORE=str(scratch.folder / "store"))
    late = next(finding for finding in scratch.summary()["findings"] if finding["kind"] == "late_rank")
    assert "rank 1" in late["text"] and late["location"] == place_of("# late_rank")


def test_a_worker_that_ends_and_an_error_that_is_caught_are_no_lack_of_memory(scratch, torch_python):
    program = """
        import contextlib, os, torch
        with contextlib.suppress(RuntimeError):
            torch.empty(1 << 46)
        if not os.fork():
            kept = torch.empty(100 << 20, dtype=torch.uint8)
            os._exit(0)
        os.wait()
    """
    scratch.record(program, "--memory", python=torch_python)
    memory = tickline.memory("run")
    assert (len(memory.findings), memory.devices[0].peak_bytes) == (0, 100 << 20)
    assert memory.devices[1].failure.survived


def test_a_plain_program_that_sleeps_is_told_so(scratch):
    scratch.record("import time\ntime.sleep(1)")
    [finding] = scratch.summary()["findings"]
    assert (finding["kind"], Path(finding["location"]).name) == ("sleep", "program.py:2")


@pytest.mark.parametrize(
    "arguments", [{"steps": 1, "last": 1}, {"last": 0}, {"steps": range(0, 9, 2)}, {"steps": "5:5"}]
)
def test_a_window_that_makes_no_sense_is_refused(shed_recording, arguments):
    with pytest.raises(ValueError, match="steps|last"):
        tickline.steps(shed_recording, **arguments)
