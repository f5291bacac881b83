"""Real gloo jobs that hang or lose a rank, and one that hangs on a stand-in for NCCL."""

import contextlib
import subprocess
import time
from pathlib import Path

import pytest
import tickline

PROGRAMS = Path(__file__).parent / "programs"
PROGRAM = PROGRAMS / "hangs.py"


@contextlib.contextmanager
def job(scratch, python, fault, program=PROGRAM, folder="run"):
    def start(rank):
        environment = scratch.environment | {"RANK": str(rank), "STORE": str(scratch.folder / "store")}
        command = ["tickline", "record", "-q", "--append", "-o", folder, "--", python, program, fault]
        return subprocess.Popen(command, env=environment, stderr=subprocess.DEVNULL)

    ranks = [start(rank) for rank in range(3)]
    try:
        yield ranks
    finally:
        for end in [subprocess.Popen.terminate, subprocess.Popen.wait]:
            list(map(end, ranks))


def line_of(marker, program=PROGRAM):
    lines = enumerate(program.read_text().splitlines(), 1)
    return next(number for number, line in lines if line.endswith(f"# {marker}"))


def once(is_it, folder):
    for _ in range(600):
        time.sleep(0.3)
        with contextlib.suppress(OSError, ValueError):
            if is_it(ranks := tickline.ranks(folder)):
                return ranks
    pytest.fail("the job never looked stuck")


def once_stuck(is_it):
    return once(lambda ranks: ranks.stuck and is_it(ranks.stuck), "run").stuck


@pytest.mark.parametrize(
    ("fault", "waiting", "marker"),
    [
        ("subgroup", [1], "sleep"),
        ("restart", [0, 1], "sleep"),
        ("mismatch", [0, 1], "mismatch"),
        ("timeout", [0, 1], "sleep"),
    ],
)
def test_the_rank_that_never_entered_is_named_with_its_line(scratch, torch_python, fault, waiting, marker):
    with job(scratch, torch_python, fault):
        live = once_stuck(
            lambda stuck: stuck.index == 3 and stuck.waited_s > 2.5 and stuck.given_up == (fault == "timeout")
        )
    killed = tickline.ranks("run")
    assert killed.straggler_rank == (None if fault == "mismatch" else 2)
    assert str(killed).startswith("Call 3 of `gloo:all_reduce`")
    for stuck in [live, killed.stuck]:
        assert (stuck.index, list(stuck.waiting_ranks), list(stuck.missing_ranks)) == (3, waiting, [2])
        assert next(frame.line for frame in stuck.places[0].frames if frame.user) == line_of(marker)
    assert [finding.kind for finding in tickline.summarize("run").findings] == ["stuck"]


@pytest.mark.parametrize("fault", ["death", "none"])
def test_a_job_that_has_ended_is_stuck_only_if_a_rank_died(scratch, torch_python, fault):
    with job(scratch, torch_python, fault) as ranks:
        list(map(subprocess.Popen.wait, ranks))
    stuck = tickline.ranks("run").stuck
    found = stuck and (list(stuck.missing_ranks), stuck.places[0].died, stuck.places[0].signal)
    assert found == (([2], True, 9) if fault == "death" else None)


def test_queued_calls_are_compared_within_their_groups(scratch, torch_python):
    prefix, program = Path(torch_python).parent.parent, PROGRAMS / "queued_hang.py"
    flags = [f"-I{prefix}/include", f"-L{prefix}/lib", "-ltorch_cpu", "-lc10", "-o", "queued_calls.so"]
    scratch.run("c++", "-std=c++20", "-shared", "-fPIC", PROGRAMS / "queued_calls.cpp", *flags)
    with (
        job(scratch, torch_python, "reduce", program),
        job(scratch, torch_python, "send", program, "sends") as senders,
        job(scratch, torch_python, "batch", program, "batches"),
    ):
        live = once_stuck(lambda stuck: stuck.index == 9)
        with subprocess.Popen(
            ["tickline", "watch", "run"], env=scratch.environment, stdout=subprocess.PIPE
        ) as watch:
            seen = watch.stdout.readline() + watch.stdout.readline()
            watch.terminate()
        senders[1].wait()
        batches = once(lambda ranks: "hang_not_judged" in ranks.health.codes, "batches")
    assert b"Call 9 of `nccl:all_reduce`" in seen and batches.stuck is None
    found = [live, tickline.ranks("run").stuck, tickline.ranks("sends").stuck]
    assert [stuck.name for stuck in found] == ["nccl:all_reduce", "nccl:all_reduce", "nccl:recv 0<-1"]
    for stuck in found:
        assert (stuck.group, stuck.index, stuck.places[0].died) == ("1 [1, 2]", 9, False)
        assert (list(stuck.waiting_ranks), list(stuck.missing_ranks)) == ([1], [2])
        assert next(frame.line for frame in stuck.places[0].frames if frame.user) == line_of("sleep", program)
