"""How fast a large Kineto trace is read, beside other readers. KINETO_TRACE names the trace to grow."""

import json
import os
import sys
import tempfile
from pathlib import Path

from grow_trace import Grower
from harness import ROOT, TICKLINE, Argument, Run, median_run, print_table, run, verdict

PEERS = ROOT / "crates/tickline-cli/tests/peers"
BYTES = 320e6
REPEATS = 5

PERFETTO_TOTALS = (
    "select name, category, count(*), sum(dur) from slice group by 1, 2 order by 4 desc limit 20"
)
DUCKDB_TOTALS = """
    select name, cat, count(*), sum(dur)
    from read_json('{}', format = 'newline_delimited',
                   columns = {{name: text, cat: text, ph: text, dur: double}})
    where ph = 'X' group by all order by 4 desc limit 20
"""
HTA_BREAKDOWN = """
import sys
from hta.trace_analysis import TraceAnalysis
analysis = TraceAnalysis(trace_dir=sys.argv[1])
analysis.get_temporal_breakdown(visualize=False)
analysis.get_comm_comp_overlap(visualize=False)
"""


def cut_events(trace: Path, target: Path) -> None:
    """One event a line, which DuckDB needs to be fast. This is not counted in its time."""
    with target.open("w") as out:
        out.writelines(json.dumps(event) + "\n" for event in json.loads(trace.read_bytes())["traceEvents"])


def interleaved(commands: dict[str, list[Argument]], repeats: int) -> dict[str, Run]:
    rounds = [{name: run(*command) for name, command in commands.items()} for _ in range(repeats)]
    return {name: median_run([runs[name] for runs in rounds]) for name in commands}


def main() -> None:
    grower = Grower(Path(os.environ["KINETO_TRACE"]))
    with tempfile.TemporaryDirectory() as folder:
        trace, tenfold, events = (Path(folder, name) for name in ("one/trace.json", "tenfold.json", "events"))
        trace.parent.mkdir()
        grower.write(trace, BYTES)
        grower.write(tenfold, 10 * trace.stat().st_size)
        cut_events(trace, events)
        size, tenfold_size = trace.stat().st_size, tenfold.stat().st_size
        engine = run(sys.executable, PEERS / "perfetto_engine.py").output.strip()
        fast: dict[str, list[Argument]] = {
            "summary": [TICKLINE, "summary", trace, "--json"],
            "gpu": [TICKLINE, "gpu", trace, "--json"],
            "tenfold summary": [TICKLINE, "summary", tenfold, "--json"],
            "duckdb": [sys.executable, PEERS / "duckdb_query.py", DUCKDB_TOTALS.format(events)],
            "perfetto": ["node", PEERS / "perfetto_query.js", engine, trace, PERFETTO_TOTALS],
        }
        runs = interleaved(fast, REPEATS) | {"hta": run(sys.executable, "-c", HTA_BREAKDOWN, trace.parent)}

    titles = {
        "summary": "`tickline summary`",
        "gpu": "`tickline gpu`",
        "duckdb": "DuckDB on pre-cut events, totals only",
        "perfetto": "Perfetto's trace processor (WebAssembly build), totals only",
        "hta": "HolisticTraceAnalysis, time breakdown and overlap",
        "tenfold summary": f"`tickline summary` of {tenfold_size / 1e6:,.0f} MB",
    }
    print_table(
        [f"Reader of {size / 1e6:.0f} MB", "Seconds", "Peak MB"],
        [
            [title, f"{runs[name].seconds:.2f}", f"{runs[name].peak_mb:,.0f}"]
            for name, title in titles.items()
        ],
    )

    def faster(ours: str, peer: str, title: str, bar: int) -> list[str]:
        ratio = runs[peer].seconds / runs[ours].seconds
        return [
            f"`{ours}` against {title}",
            f"{ratio:.1f}x as fast",
            f"at least {bar}x",
            verdict(ratio >= bar),
        ]

    one, ten = runs["summary"], runs["tenfold summary"]
    growth = {"time": ten.seconds / one.seconds, "memory": ten.peak_mb / one.peak_mb}
    rows = [
        faster("summary", "perfetto", "Perfetto's trace processor (WebAssembly build)", 10),
        faster("summary", "perfetto", "the same, as a goal", 20),
        faster("summary", "duckdb", "DuckDB on pre-cut events", 1),
        faster("gpu", "hta", "HolisticTraceAnalysis", 40),
        ["Memory of `summary`", f"{one.peak_mb:.0f} MB", "at most 150 MB", verdict(one.peak_mb <= 150)],
        *(
            [f"Ten times the size: {k}", f"{v:.1f}x", "at most 11x", verdict(v <= 11)]
            for k, v in growth.items()
        ),
    ]
    print_table(["What", "Measured", "Bar", ""], rows)


if __name__ == "__main__":
    main()
