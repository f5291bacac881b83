"""Grows a Kineto trace by repeating its events with shifted times and ids, keeping their text as it is."""

import gzip
import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

SHIFTED = re.compile(
    r'("(?:ts|id|correlation|External id|external id|Ev Idx|Sequence number|Python id|Python parent id'
    r'|wait_on_cuda_event_record_corr_id)"\s*:\s*"?|ProfilerStep#)(\d+)'
)
SEPARATOR = re.compile(r"[\s,]*")


class Grower:
    def __init__(self, source: Path) -> None:
        raw = source.read_bytes()
        text = (gzip.decompress(raw) if raw[:2] == b"\x1f\x8b" else raw).decode()
        opening = re.search(r'"traceEvents"\s*:\s*\[', text)
        if not opening:
            raise SystemExit(f"{source} is no Kineto trace")
        at, decoder = opening.end(), json.JSONDecoder()
        self.head = text[:at]
        self.once: list[str] = []
        body: list[str] = []
        times: list[float] = []
        while (gap := SEPARATOR.match(text, at)) and text[gap.end()] != "]":
            event: dict[str, Any]
            event, end = decoder.raw_decode(text, gap.end())
            piece, at = gap.group().replace(",", "") + text[gap.end() : end], end
            if event.get("ph") == "M" or event.get("cat") == "Trace" or "ts" not in event:
                self.once.append(piece)
            else:
                body.append(piece)
                times += [float(event["ts"]), float(event["ts"]) + float(event.get("dur", 0))]
        self.tail = text[at:]
        # Text, key, number, text, key, number and so on.
        self.parts = SHIFTED.split(",".join(body))
        self.values = [int(value) for value in self.parts[2::3]]
        kinds = [
            "ts" if key.startswith('"ts"') else "step" if key[0] == "P" else "id" for key in self.parts[1::3]
        ]
        typed = list(zip(kinds, self.values, strict=True))
        steps = [value for kind, value in typed if kind == "step"] or [0]
        shift = {
            "ts": int(max(times) - min(times)) + 1000,
            "step": max(steps) - min(steps) + 1,
            "id": max((value for kind, value in typed if kind == "id"), default=0) + 1,
        }
        # An id of 0 means "none", so it stays.
        self.strides = [0 if (kind, value) == ("id", 0) else shift[kind] for kind, value in typed]

    def copies(self) -> Iterator[str]:
        for copy in range(10**9):
            shifted = zip(self.values, self.strides, strict=True)
            self.parts[2::3] = [str(value + copy * stride) for value, stride in shifted]
            yield ("," if self.once or copy else "") + "".join(self.parts)

    def write(self, target: Path, least_bytes: float) -> None:
        """Writes whole copies, so counts and totals are exact multiples of the source's."""
        with target.open("wb") as out:
            size = out.write((self.head + ",".join(self.once)).encode())
            copies = self.copies()
            while size < least_bytes:
                size += out.write(next(copies).encode())
            out.write(self.tail.encode())
