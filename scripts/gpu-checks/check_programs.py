"""Unmodified programs under the command: each ends as it does alone, and its kernels are all there."""

import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from importlib.util import find_spec

from claims import TICKLINE, claim, main, tickline_json
from kernels import HERE, claim_is_sound, kernels

ALL_OPTIONS = ["--shapes", "--modules", "--lines", "--memory"]
# The program with its arguments, and the options of `record`.
CASES: dict[str, tuple[list[str], list[str]]] = {
    "train": (["train.py"], []),
    "options": (["train.py"], ALL_OPTIONS),
    "compiled": (["train.py", "default"], []),
    "graphed": (["train.py", "reduce-overhead"], []),
    "threads": (["threads.py"], []),
    "killed": (["threads.py", "killed"], []),
    "reset": (["threads.py", "reset"], []),
} | ({"cupy": (["with_cupy.py"], [])} if find_spec("cupy") else {})


def ending(case: str, is_recorded: bool) -> tuple[int, str]:
    (script, *arguments), options = CASES[case]
    launcher = [*TICKLINE, "record", "-q", "-o", case, *options, "--"] if is_recorded else []
    command = [*launcher, sys.executable, str(HERE / "programs" / script), *arguments]
    result = subprocess.run(command, check=False, stdout=subprocess.PIPE, text=True)
    return result.returncode, result.stdout


def programs_end_as_they_do_alone() -> None:
    # The buffers of so many would not fit in the evidence.
    os.environ.pop("TICKLINE_CUPTI_BUFFERS", None)
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        runs = {case: [pool.submit(ending, case, each) for each in (False, True)] for case in CASES}
    for case, (alone, recorded) in runs.items():
        is_same = alone.result() == recorded.result() and bool(alone.result()[1])
        claim(f"{case}: the output and status are the same", is_same, (alone.result(), recorded.result()))
        claim_is_sound(case, case)


def known_kernels_are_all_there() -> None:
    for case, count in {"threads": 8000, "killed": 8000, "reset": 8000, "cupy": 300}.items():
        if case in CASES:
            claim(f"{case}: {count} launches of one kernel", count in kernels(case)[0], kernels(case)[0])
    claim("the options change no kernel", kernels("train")[0] == kernels("options")[0])


def steps_are_found() -> None:
    for case in "train", "compiled", "graphed":
        steps = tickline_json("steps", case)
        count = steps["warmup_count"] + steps["steady_count"]
        claim(f"{case}: 24 steps", count == 24, (count, steps["median_s"], steps["bound_by"]))


main(programs_end_as_they_do_alone, known_kernels_are_all_there, steps_are_found)
