"""Makes the files that the manual's examples speak of as the reader's own."""

import gzip
import os
import re
import shutil
import subprocess
from pathlib import Path

from jobs import write_job

from .pages import ROOT

HERE = Path(__file__).parent
# What each of them is a copy of.
ORIGINALS = {
    "solver": ["solver", "program", "old/solver", "new/solver"],
    "solver.c": ["solver.c"],
    "script.py": ["train.py", "pack.py"],
    "recording": ["run-1.tickline", "before.tickline"],
    "recording.gz": ["after.json.gz"],
    "job": ["traces/", "ranks/"],
    "eight-ranks": ["dlrm"],
    "examples": ["examples"],
    "job/rank0.json": ["trace.json", "h100.sqlite"],
    "trace.gz": ["trace.json.gz", "vit.json.gz", "recommender.json.gz", "worker0.pt.trace.json.gz"],
    "trace.zst": ["trace.json.zst"],
}


def make(folder):
    """Fills `folder` with the originals, and with the SDK in `sdk`."""
    for name in ["solver.c", "script.py"]:
        shutil.copy(HERE / name, folder)
    shutil.copytree(ROOT / "examples", folder / "examples")
    write_job(folder / "eight-ranks", ranks=8, operator="aten::mm")
    first, _ = write_job(folder / "job", ranks=2, steps=2100, operator="aten::mm")
    (folder / "trace.gz").write_bytes(gzip.compress(first.read_bytes(), 1))
    script = """
        tickline sdk --prefix sdk
        cc solver.c -o solver $(PKG_CONFIG_PATH=$PWD/sdk/lib/pkgconfig pkg-config --cflags --libs tickline)
        tickline record --quiet -o recording -- ./solver slowly
        tickline export recording --format chrome -o recording.gz
        gzip eight-ranks/*
        zstd --quiet job/rank0.json -o trace.zst
    """
    environment = os.environ | {"XDG_CACHE_HOME": str(folder / "cache")}
    subprocess.run(["sh", "-ec", script], cwd=folder, env=environment, check=True)


def provide(originals, text, folder):
    """Copies into `folder` each input that `text` names, unless it is there or is written with `-o`."""
    for original, names in ORIGINALS.items():
        for name in names:
            named = rf"(?<![\w-]){re.escape(name)}(?![\w.])"
            if re.search(named, text) and not re.search(f"-o {named}", text) and not (folder / name).exists():
                (folder / name).parent.mkdir(exist_ok=True)
                copy = shutil.copytree if (originals / original).is_dir() else shutil.copy
                copy(originals / original, folder / name)
