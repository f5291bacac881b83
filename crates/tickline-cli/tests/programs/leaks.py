"""Leaves very many ranges of both kinds open, among 100,001 that it finishes."""

import nvtx

nvtx.push_range("main")
session = nvtx.start_range("session")
for _ in range(50_000):
    nvtx.push_range("leaked")
    nvtx.start_range("leaked")
    with nvtx.annotate("work"):
        nvtx.end_range(nvtx.start_range("request"))
nvtx.end_range(session)
