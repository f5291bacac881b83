"""Prints the first line, the line table and each instruction's line of real code objects."""

import argparse
import asyncio.base_events
import sys
from pathlib import Path

sources = [Path(module.__file__).read_text() for module in (argparse, asyncio.base_events)]
sources.append("x = (1,\n" + "\n" * 70_000 + f"f({'y, ' * 300}))\nwhile x:\n" + "\n" * 300 + " x -= 1")
codes = [compile(source, "", "exec") for source in sources]
print(sys.version_info.minor)
for code in codes:
    codes += [constant for constant in code.co_consts if isinstance(constant, type(code))]
    lines = [line or 0 for start, end, line in code.co_lines() for _ in range(start, end, 2)]
    print(code.co_firstlineno, ",".join(map(str, code.co_linetable)), ",".join(map(str, lines)))
