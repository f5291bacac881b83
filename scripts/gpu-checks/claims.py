"""What every check uses. A check is a program that states claims and ends by calling `main`."""

import json
import subprocess
import sys
import traceback
from collections.abc import Callable
from typing import Any

import torch

TICKLINE = [sys.executable, "-m", "tickline"]

_held: list[bool] = []


def claim(what: str, holds: bool, measured: object = "") -> None:
    _held.append(holds)
    print(f"  {'ok    ' if holds else 'FAILED'} {what}" + (f": {measured}" if measured != "" else ""))


def claim_close(what: str, actual_s: float, expected_s: float, *, pct: float, us: float = 0) -> None:
    """The two differ by at most `pct` percent and `us` microseconds together."""
    holds = abs(actual_s - expected_s) <= expected_s * pct / 100 + us / 1e6
    claim(
        what,
        holds,
        f"{actual_s * 1e6:.1f} us against {expected_s * 1e6:.1f} us ({pct:g}% + {us:g} us allowed)",
    )


def tickline_json(*arguments: str) -> Any:
    return json.loads(
        subprocess.run([*TICKLINE, *arguments, "--json"], check=True, stdout=subprocess.PIPE).stdout
    )


def main(*parts: Callable[[], None]) -> None:
    """Runs every part, also after one has raised, and exits with 0 only if all claims held."""
    if not torch.cuda.is_available():
        sys.exit(f"  FAILED PyTorch {torch.__version__} finds no GPU")
    for part in parts:
        try:
            part()
        except Exception:  # noqa: BLE001
            claim(part.__name__, False, traceback.format_exc())
    sys.exit(0 if all(_held) else 1)
