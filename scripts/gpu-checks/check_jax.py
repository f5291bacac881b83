"""A program in JAX under the command, and the files of JAX's own profiler."""

import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from claims import TICKLINE, claim, claim_close, main
from kernels import HERE, claim_is_sound, kernels

PROGRAM = [sys.executable, str(HERE / "programs" / "with_jax.py")]
RECORD = [*TICKLINE, "record", "-q", "-o"]


def kernels_in(profile: str, suffix: str) -> tuple[list[int], float]:
    return kernels(str(next(Path(profile).rglob(f"*{suffix}"))))


def the_program_is_recorded() -> None:
    # Tuning would choose other kernels in each run.
    os.environ.update(XLA_PYTHON_CLIENT_PREALLOCATE="false", XLA_FLAGS="--xla_gpu_autotune_level=0")
    commands = [[*PROGRAM, "alone"], [*RECORD, "both", "--", *PROGRAM, "beside"], [*RECORD, "run", *PROGRAM]]
    with ThreadPoolExecutor() as pool:
        alone, beside, _ = pool.map(subprocess.check_output, commands)
    claim("the output is the same", alone == beside, (alone, beside))
    claim_is_sound("JAX", "run")


def its_two_files_agree() -> None:
    (counts, seconds), (in_json, json_s) = kernels_in("alone", ".xplane.pb"), kernels_in("alone", ".json.gz")
    claim("the XPlane and the JSON have the same kernels", bool(counts) and counts == in_json, counts)
    claim_close("their time", seconds, json_s, pct=0.01)


def its_profile_is_what_it_is_unrecorded() -> None:
    alone, beside = (kernels_in(profile, ".xplane.pb")[0] for profile in ["alone", "beside"])
    claim("JAX's own profile has its kernels under the command", alone == beside, (alone, beside))


main(the_program_is_recorded, its_two_files_agree, its_profile_is_what_it_is_unrecorded)
