"""What the guides say of their programs. test_manual.py runs their commands."""

import shutil
import subprocess
import sys
import time

import pytest


@pytest.fixture
def examples(request):
    return request.config.rootpath / "examples"


def test_every_tile_is_timed_and_gives_the_right_product(scratch, examples):
    lines = scratch.run(sys.executable, examples / "tune_matmul.py").stdout.splitlines()
    tiles = [line[:7].strip() for line in lines[: lines.index("")]]
    assert {"1 x 1", "8 x 16"} <= set(tiles)
    assert lines[len(tiles) + 1].removeprefix("benchmark").strip() in tiles


def test_compare_judges_the_kernel_alone(scratch, examples):
    commands = [f"python3 '{examples}/matmul.py' {rows} 16" for rows in [8, 4]]
    [row] = scratch.json("compare", "--runs=2", "--warmup=0", "--filter=^matmul$", *commands)["ops"]
    assert [row[key] for key in ["name", "role", "base_count", "new_count"]] == ["matmul", "device", 20, 20]


def test_the_bank_shows_its_cycle_of_locks_while_it_hangs(scratch, examples):
    record = [shutil.which("tickline"), "record", "-q", "--max-size=100MB", "-o", "run"]
    cycle = {("lock savings", 2), ("lock checking", 2)}
    with subprocess.Popen(
        [*record, sys.executable, examples / "deadlock.py"], env=scratch.environment
    ) as bank:
        try:
            for _ in range(600):
                time.sleep(0.2)
                stuck = scratch.summary()["open"] if (scratch.folder / "run/LEDGER").exists() else []
                if cycle <= {(row["name"], row["depth"]) for row in stuck}:
                    break
            table = scratch.run("tickline", "summary", "run").stdout
        finally:
            bank.terminate()
    assert cycle <= {(row["name"], row["depth"]) for row in stuck}
    assert table.startswith("Still open now") and "teller-" in table
