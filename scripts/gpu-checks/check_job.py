"""Two ranks of NCCL on one GPU: one of them is late, and then it hangs."""

import contextlib
import os
import subprocess
import sys
import time

from claims import TICKLINE, claim, claim_close, main, tickline_json
from kernels import HERE, claim_is_sound


def start(name: str) -> subprocess.Popen[bytes]:
    torchrun = [sys.executable, "-m", "torch.distributed.run", "--standalone", "--local-addr", "127.0.0.1"]
    job = [*torchrun, "--nproc-per-node", "2", str(HERE / "programs" / "job.py"), name]
    return subprocess.Popen([*TICKLINE, "record", "-q", "-o", name, "--", "timeout", "60", *job])


def a_late_rank_is_named() -> None:
    os.environ.pop("TICKLINE_CUPTI_BUFFERS", None)
    claim("the job ends well", start("late").wait() == 0)
    claim_is_sound("the job", "late")
    ranks = tickline_json("ranks", "late", "--steps", "2:20")
    claim("rank 1 is the straggler", ranks["straggler_rank"] == 1, ranks["findings"])
    claim_close("rank 0's wait in a step", ranks["ranks"][0]["wait_s"] / 18, 30e-3, pct=20)
    row = next(row for row in tickline_json("gpu", "late")["collectives"] if row["name"] == "allreduce")
    claim("the all-reduces have their bytes", row["bytes"] == 2 * 20 * 4 * 513 * 512, row)
    lane = tickline_json("critical", "late", "--steps", "2:20")["lanes"][0]
    claim("the critical path is on rank 1", lane["process"] == "rank 1", lane)


def a_rank_that_hangs_is_named() -> None:
    job, stuck = start("hangs"), None
    while not stuck and job.poll() is None:
        time.sleep(2)
        # At first there are no ranks to read.
        with contextlib.suppress(subprocess.CalledProcessError):
            stuck = tickline_json("ranks", "hangs")["stuck"]
    job.terminate()
    job.wait()
    found = stuck and (stuck["name"], stuck["waiting_ranks"], stuck["missing_ranks"])
    claim("rank 0 waits for rank 1", found == ("nccl:all_reduce", [0], [1]), found)


main(a_late_rank_is_named, a_rank_that_hangs_is_named)
