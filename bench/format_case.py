"""What `formats.py` needs to know of a format."""

import os
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from harness import ROOT, Argument

# It has the packages in `peers.txt`.
PEERS_PYTHON = os.environ.get("BENCH_PEERS_PYTHON") or ROOT / "target/bench-peers/bin/python"


@dataclass
class Case:
    title: str
    # Writes a trace of at least so many bytes into an empty folder, and gives the path to read.
    grow: Callable[[Path, float], Path]
    # By their titles, the commands that make a table of counts and totals from that path.
    peers: Callable[[Path], dict[str, list[Argument]]]


def sample(name: str) -> Path:
    return Path(os.environ["TICKLINE_CORPUS"], "formats", name)
