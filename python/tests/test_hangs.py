"""Real gloo jobs that hang, or lose a rank."""

import contextlib
import subprocess
import time
from pathlib import Path

import pytest
import tickline

PROGRAM = Path(__file__).parent / "programs/hangs.py"


@contextlib.contextmanager
def job(scratch, python, fault):
    def start(rank):
        environment = scratch.environment | {"RANK": str(rank), "STORE": str(scratch.folder / "store")}
        command = ["tickline", "record", "-q", "--append", "-o", "run", "--", python, PROGRAM, fault]
        return subprocess.Popen(command, env=environment, stderr=subprocess.DEVNULL)

    ranks = [start(rank) for rank in range(3)]
    try:
        yield ranks
    finally:
        for end in [subprocess.Popen.terminate, subprocess.Popen.wait]:
            list(map(end, ranks))


def once_stuck(is_it):
    for _ in range(600):
        time.sleep(0.3)
        with contextlib.suppress(OSError, ValueError):
            if (stuck := tickline.ranks("run").stuck) and is_it(stuck):
                return stuck
    pytest.fail("the job never looked stuck")


@pytest.mark.parametrize(
    ("fault", "waiting", "marker"),
    [("subgroup", [1], "sleep"), ("mismatch", [0, 1], "mismatch"), ("timeout", [0, 1], "sleep")],
)
def test_the_rank_that_never_entered_is_named_with_its_line(scratch, torch_python, fault, waiting, marker):
    line = next(
        number
        for number, line in enumerate(PROGRAM.read_text().splitlines(), 1)
        if line.endswith(f"# {marker}")
    )
    with job(scratch, torch_python, fault):
        live = once_stuck(
            lambda stuck: stuck.index == 3 and stuck.waited_s > 2.5 and stuck.given_up == (fault == "timeout")
        )
    killed = tickline.ranks("run")
    assert killed.straggler_rank == (None if fault == "mismatch" else 2)
    assert str(killed).startswith("Call 3 of `gloo:all_reduce`")
    for stuck in [live, killed.stuck]:
        assert (stuck.index, list(stuck.waiting_ranks), list(stuck.missing_ranks)) == (3, waiting, [2])
        assert next(frame.line for frame in stuck.places[0].frames if frame.user) == line
    assert [finding.kind for finding in tickline.summarize("run").findings] == ["stuck"]


@pytest.mark.parametrize("fault", ["death", "none"])
def test_a_job_that_has_ended_is_stuck_only_if_a_rank_died(scratch, torch_python, fault):
    with job(scratch, torch_python, fault) as ranks:
        list(map(subprocess.Popen.wait, ranks))
    stuck = tickline.ranks("run").stuck
    found = stuck and (list(stuck.missing_ranks), stuck.places[0].died, stuck.places[0].signal)
    assert found == (([2], True, 9) if fault == "death" else None)
