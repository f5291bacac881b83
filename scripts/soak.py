"""The long checks of recording that scripts/soak runs. It exits with 1 at the first that fails."""

import argparse
import contextlib
import json
import os
import random
import shutil
import signal
import statistics
import struct
import subprocess
import sys
import threading
import time
from pathlib import Path
from typing import Any

MB = 1_000_000
ENDLESS = 10**12


def require(holds: bool, what: str) -> None:
    if not holds:
        sys.exit(f"FAILED: {what}")


class Run:
    """`churn` under `tickline record`, in a process group of its own, with its folder's size watched."""

    def __init__(self, tickline: Path, scratch: Path, name: str, limit: int | None, pause_us: int) -> None:
        self.tickline, self.limit, self.largest = tickline, limit, 0
        self.folder, self.counts = scratch / name, scratch / f"{name}.counts"
        self.counts.write_bytes(bytes(16))
        options = ["--max-size", str(limit)] if limit else []
        program = [str(scratch / "churn"), str(self.counts), str(ENDLESS), str(pause_us)]
        command = [str(tickline), "record", "-q", "-o", str(self.folder), *options, "--", *program]
        self.launcher = subprocess.Popen(command, stdout=subprocess.PIPE, start_new_session=True)
        self.over = threading.Event()
        self.watcher = threading.Thread(target=self.watch, daemon=True)
        self.watcher.start()

    def __enter__(self) -> "Run":
        return self

    def __exit__(self, *exception: object) -> None:
        if not self.over.is_set():
            self.kill_group()
        # It clears away the rings that a killed launcher has left outside the folder.
        tidy = [str(self.tickline), "record", "-q", "--append", "-o", str(self.folder), "true"]
        subprocess.run(tidy, check=False)
        shutil.rmtree(self.folder)

    def size(self) -> int:
        """What `du` would say."""
        total = 0
        with contextlib.suppress(FileNotFoundError):
            for path in [self.folder, *self.folder.iterdir()]:
                with contextlib.suppress(FileNotFoundError):
                    facts = path.stat()
                    total += max(facts.st_size, facts.st_blocks * 512)
        return total

    def watch(self) -> None:
        while self.limit and not self.over.is_set():
            start = time.thread_time()
            self.largest = max(self.largest, self.size())
            self.over.wait(max(0.005, 30 * (time.thread_time() - start)))

    def await_program(self) -> int:
        """Its pid, which is the first that it prints."""
        line = self.launcher.stdout.readline() if self.launcher.stdout else b""
        require(bool(line), "the program starts")
        return int(line)

    def kill_group(self) -> None:
        os.killpg(self.launcher.pid, signal.SIGKILL)
        self.wait()

    def wait(self) -> None:
        """Until the last process that has its standard output is gone."""
        self.launcher.communicate()
        self.over.set()
        self.watcher.join()
        self.largest = max(self.largest, self.size())

    def bounds(self) -> tuple[int, int]:
        """The fewest and the most ranges that have finished."""
        finishing, finished = struct.unpack("qq", self.counts.read_bytes())
        return finished, finishing

    def read(self) -> tuple[dict[str, Any], int]:
        """The summary, checked against the program's own count, and the reader's peak memory."""
        fewest = self.bounds()[0]
        command = ["time", "--format=%M", str(self.tickline), "summary", "--json", str(self.folder)]
        reader = subprocess.run(command, capture_output=True, text=True, check=False)
        require(reader.returncode == 0, f"the recording reads: {reader.stderr}")
        summary = json.loads(reader.stdout)
        health, most = summary["health"], self.bounds()[1]
        counted = sum(row["count"] for row in summary["ops"]) + health["dropped"]
        require(fewest <= counted <= most, f"kept and dropped are {counted}, of {fewest} to {most} finished")
        require(health["intact"] and not health["unmatched_ends"], f"nothing is damaged: {health['notes']}")
        require(bool(self.limit) or health["complete"], "nothing is shed without a limit")
        require(not self.limit or self.largest <= self.limit, f"{self.largest} bytes are within {self.limit}")
        return summary, 1024 * int(reader.stderr.split()[-1])


def resident(pid: int) -> int:
    return int(Path(f"/proc/{pid}/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE")


def soak(tickline: Path, scratch: Path, seconds: float, pause_us: int) -> None:
    with contextlib.ExitStack() as stack:
        limits = {"1MB": MB, "8MB": 8 * MB, "no limit": None}
        runs = {
            name: stack.enter_context(Run(tickline, scratch, f"soak-{limit}", limit, pause_us))
            for name, limit in limits.items()
        }
        pids = {name: run.await_program() for name, run in runs.items()}
        memory: dict[str, list[int]] = {name: [] for name in runs}
        readers: dict[str, list[int]] = {name: [] for name in runs}
        start = time.monotonic()
        for sample in range(1, 101):
            time.sleep(max(0, start + seconds * sample / 100 - time.monotonic()))
            for name, run in runs.items():
                memory[name].append(resident(pids[name]))
                if run.limit and sample % 5 == 0:
                    readers[name].append(run.read()[1])
        for name, run in runs.items():
            os.kill(pids[name], signal.SIGKILL)
            run.wait()
        for name, run in runs.items():
            summary, reader = run.read()
            health, shed = summary["health"], summary["health"]["shed"]
            early, late = (statistics.median(part) for part in (memory[name][10:20], memory[name][90:]))
            processes = len(health["processes"]) + (shed["processes"] if shed else 0)
            print(f"{name}: {run.bounds()[0]:,} ranges and {processes:,} processes in {seconds:g} s")
            print(
                f"  program: {early / MB:.2f} MB resident in the second tenth, {late / MB:.2f} MB in the last"
            )
            print(f"  folder: at most {run.largest:,} bytes; {health['dropped']:,} ranges shed")
            if shed:
                print(f"  window: the last {shed['to_s'] - shed['from_s']:.1f} s")
            peaks = [*readers[name], reader]
            print(
                f"  reader: {min(peaks) / MB:.1f} to {max(peaks) / MB:.1f} MB in {len(peaks)} reads",
                flush=True,
            )
            require(late <= early + MB, "the program's memory is flat")


def kills(tickline: Path, scratch: Path, count: int, seed: int, limit: int | None, pause_us: int) -> None:
    chance, finished, after_shedding, largest = random.Random(seed), 0, 0, 0
    for number in range(count):
        with Run(tickline, scratch, "killed", limit, pause_us) as run:
            program = run.await_program()
            # Under a limit, most kills are to come when shedding is under way.
            ranges = chance.randrange(600_000 if limit else 100_000)
            while run.bounds()[0] < ranges:
                require(run.launcher.poll() is None, "the program runs")
                time.sleep(0.005)
            time.sleep(chance.uniform(0, 0.02))
            if number % 3 == 0:
                os.kill(program, signal.SIGKILL)
                run.wait()
            else:
                if number % 3 == 1:
                    run.launcher.kill()
                    time.sleep(chance.uniform(0, 0.3))
                run.kill_group()
            after_shedding += run.read()[0]["health"]["shed"] is not None
            finished, largest = finished + run.bounds()[0], max(largest, run.largest)
    print(f"{count} kills of the program, of record and then the rest, or of the group, with limit {limit}:")
    print(f"  none of {finished:,} finished ranges lost; {after_shedding} kills after shedding began")
    print(f"  folder: at most {largest:,} bytes", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(prog="scripts/soak")
    parser.add_argument("tickline", type=Path, help=argparse.SUPPRESS)
    parser.add_argument("scratch", type=Path, help=argparse.SUPPRESS)
    parser.add_argument("--seconds", type=float, default=600, help="how long to soak")
    parser.add_argument("--kills", type=int, default=200, help="how many, with a limit and again without")
    parser.add_argument("--seed", type=int, default=1, help="for the moments of the kills")
    options = parser.parse_args()
    if options.seconds:
        soak(options.tickline, options.scratch, options.seconds, pause_us=50_000)
    for limit in (MB, None) if options.kills else ():
        kills(options.tickline, options.scratch, options.kills, options.seed, limit, pause_us=3000)


if __name__ == "__main__":
    main()
