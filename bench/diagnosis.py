"""The cost of recording allocations, of reading them, of finding a stuck rank, and of watching a program."""

import json
import os
import subprocess
import tempfile
import time
from pathlib import Path

from harness import ROOT, TICKLINE, Argument, median_run, print_table, run, verdict

WORKLOAD = [os.environ["TICKLINE_TEST_TORCH_PYTHON"], str(ROOT / "bench/diagnosis_workload.py")]
WATCHED_S = 30


def recording(folder: Path, *flags: Argument) -> list[str]:
    return [*map(str, [TICKLINE, "record", "-q", "--force", "-o", folder, *flags]), "--", *WORKLOAD]


def allocation_rows(folder: Path) -> list[list[str]]:
    commands = [
        [*recording(folder), "allocate", "none"],
        [*recording(folder, "--memory"), "allocate", "none"],
        [*WORKLOAD, "allocate", "plain"],
        [*WORKLOAD, "allocate", "memory"],
    ]

    def memory_ns(command: list[str]) -> float:
        with_memory, without = map(float, run(*command).output.split())
        return with_memory - without

    rounds = [list(map(memory_ns, commands)) for _ in range(5)]
    plain, ours, their_plain, theirs = (sorted(costs)[2] for costs in zip(*rounds, strict=True))
    ratio = (ours - plain) / (theirs - their_plain)
    measured = f"{ratio:.2f}x ({ours - plain:.0f} ns against {theirs - their_plain:.0f} ns)"
    peaks = []
    for count in [300_000, 3_000_000]:
        run(*recording(folder, "--memory"), "churn", count)
        peaks.append(run(TICKLINE, "memory", folder).peak_mb)
    return [
        ["An allocation and its release, at most 0.5x `profile_memory`", measured, verdict(ratio <= 0.5)],
        [
            "The reader's memory for 0.3 and 3 million allocations, bounded",
            f"{peaks[0]:.0f} MB and {peaks[1]:.0f} MB",
            verdict(peaks[1] <= 1.5 * peaks[0]),
        ],
    ]


def stuck_seconds(folder: Path, size: int) -> float:
    """Each rank makes 200 calls, and then all but rank 77 enter one more."""
    folder.mkdir()
    group = {
        "Process Group Name": "0",
        "Process Group Ranks": f"[0, 1, 2, ..., {size - 1}]",
        "Group size": size,
        "World size": size,
    }
    for rank in range(size):
        edges = [(call, phase, at) for call in range(200) for phase, at in [("b", rank % 7), ("e", 100)]]
        edges += [(200, "b", 0)] * (rank != 77)
        events = [
            {
                "name": "gloo:all_reduce",
                "ph": phase,
                "id": call,
                "ts": 1000 * call + at,
                "args": group | {"Call number": call},
            }
            for call, phase, at in edges
        ]
        events.append({"name": "end", "ph": "i", "ts": 60_000_000})
        text = json.dumps({"traceEvents": [event | {"pid": rank, "tid": 1} for event in events]})
        (folder / f"rank{rank}.json").write_text(text)
    answer = median_run([run(TICKLINE, "ranks", folder, "--json", "--top", 1) for _ in range(5)])
    assert answer.json()["stuck"]["missing_ranks"] == [77]
    return answer.seconds


def watch_share(folder: Path, minutes: int) -> float:
    """Of a core, on a terminal, after as many steps as the program makes in that time."""

    def cpu_s(pid: int) -> float:
        return (
            sum(int(path.read_text().split()[0]) for path in Path(f"/proc/{pid}/task").glob("*/schedstat"))
            / 1e9
        )

    screen, terminal = os.openpty()
    with subprocess.Popen(
        [*recording(folder), "train", str(minutes * 60 * 20)], stdout=subprocess.PIPE
    ) as program:
        assert program.stdout and program.stdout.readline()
        time.sleep(7)
        with subprocess.Popen(
            [TICKLINE, "watch", folder], stdout=terminal, env=os.environ | {"TERM": "xterm"}
        ) as watch:
            os.read(screen, 1 << 16)
            start, before = time.monotonic(), cpu_s(watch.pid)
            while time.monotonic() - start < WATCHED_S:
                os.read(screen, 1 << 16)
            share = (cpu_s(watch.pid) - before) / (time.monotonic() - start)
            watch.terminate()
        program.terminate()
    return share


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        rows = allocation_rows(folder / "run")
        few, many = (stuck_seconds(folder / str(size), size) for size in [128, 1024])
        measured = f"{many / few:.1f}x ({many:.2f} s against {few:.2f} s)"
        rows.append(
            ["The stuck rank of 1,024, under 10x the time for 128", measured, verdict(many < 10 * few)]
        )
        early, late = (watch_share(folder / "run", minutes) for minutes in [1, 60])
        measured = f"{early:.1%} and {late:.1%}"
        rows.append(
            [
                "`watch` after a minute's and an hour's steps, under 3% of a core",
                measured,
                verdict(max(early, late) < 0.03),
            ]
        )
    print_table(["Bar", "Measured", ""], rows)


if __name__ == "__main__":
    main()
