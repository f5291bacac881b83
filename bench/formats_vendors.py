"""Nsight Systems' and rocprofv3's files, grown by repeating a real run later in time and with new ids."""

import csv
import gzip
import json
import math
import sqlite3
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import Any

from format_case import PEERS_PYTHON, Case, sample
from harness import Argument

PANDAS = Path(__file__).with_name("vendor_peers.py")
# Together they have the rows of a summary.
REPORTS = "nvtx_sum,cuda_api_sum,osrt_sum,cuda_gpu_sum"
# Each copy of a run comes this much later, and has ids that are this much higher.
LATER_NS = 20 * 10**9
MORE_IDS = 100_000
KERNELS_ONLY = """
    DELETE FROM NVTX_EVENTS;
    DELETE FROM CUPTI_ACTIVITY_KIND_RUNTIME
        WHERE correlationId NOT IN (SELECT correlationId FROM CUPTI_ACTIVITY_KIND_KERNEL);
"""
ROCPD = """
    CREATE TABLE rocpd_info_kernel_symbol_a (id INTEGER PRIMARY KEY, display_name TEXT);
    CREATE TABLE rocpd_event_a (id INTEGER PRIMARY KEY, guid TEXT, category_id, stack_id, parent_stack_id,
        correlation_id, call_stack, line_info, extdata);
    CREATE TABLE rocpd_kernel_dispatch_a (id INTEGER PRIMARY KEY, guid TEXT, nid, pid, tid, agent_id,
        kernel_id, dispatch_id, queue_id, stream_id, start, end, workgroup_size_x, grid_size_x,
        event_id, extdata);
"""


def repeat_rows(path: Path, size: float, tables: dict[str, list[str]]) -> Path:
    """`tables` has those to grow, each with its columns that hold ids."""
    with closing(sqlite3.connect(path, isolation_level=None)) as database:
        database.executescript("PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF")
        statements = []
        for table, ids in tables.items():
            steps = {"start": LATER_NS, "end": LATER_NS} | dict.fromkeys(ids, MORE_IDS)
            names = [column[1] for column in database.execute(f"PRAGMA table_info({table})")]
            values = ", ".join(
                f'"{name}" + :copy * {steps[name]}' if name in steps else name for name in names
            )
            if names:
                database.execute(f"CREATE TEMP TABLE first_{table} AS SELECT * FROM {table}")
                statements.append(f"INSERT INTO {table} SELECT {values} FROM first_{table}")
        copy = 0
        while path.stat().st_size < size:
            copy += 1
            for statement in statements:
                database.execute(statement, {"copy": copy})
    return path


def grow_nsys(name: str, folder: Path, size: float, pruning: str = "") -> Path:
    path = folder / "run.sqlite"
    path.write_bytes(gzip.decompress(sample(name).read_bytes()))
    with closing(sqlite3.connect(path)) as database:
        database.executescript(pruning)
    kinds = ["KERNEL", "MEMCPY", "MEMSET", "RUNTIME", "SYNCHRONIZATION", "OVERHEAD"]
    tables = {f"CUPTI_ACTIVITY_KIND_{kind}": ["correlationId"] for kind in kinds}
    tables |= {table: ["id"] for table in ["COMPOSITE_EVENTS", "SAMPLING_CALLCHAINS", "OSRT_CALLCHAINS"]}
    return repeat_rows(
        path, size, tables | {"NVTX_EVENTS": [], "SCHED_EVENTS": [], "OSRT_API": ["callchainId"]}
    )


def rocprof_run() -> tuple[Any, list[Any]]:
    """The sample's JSON, and its kernels."""
    run = json.loads(gzip.decompress(sample("rocprofv3_results.json.gz").read_bytes()))
    return run, run["rocprofiler-sdk-tool"][0]["buffer_records"]["kernel_dispatch"]


def grow_json(folder: Path, size: float) -> Path:
    run, kernels = rocprof_run()
    compact = partial(json.dumps, separators=(",", ":"))
    numbers = [
        (it["correlation_id"]["internal"], it["start_timestamp"], it["end_timestamp"]) for it in kernels
    ]
    blanks = {
        "correlation_id": {"internal": "%d", "external": 0},
        "start_timestamp": "%d",
        "end_timestamp": "%d",
    }
    records = ",".join(compact(kernel | blanks) for kernel in kernels).replace('"%d"', "%d")
    kernels[:] = ["HERE"]
    before, after = compact(run).split('"HERE"')
    with (folder / "run_results.json").open("w") as file:
        file.write(before)
        for copy in range(math.ceil((size - len(before)) / len(records))):
            steps = (MORE_IDS, LATER_NS, LATER_NS)
            moved = (
                value + copy * step for three in numbers for value, step in zip(three, steps, strict=True)
            )
            file.write("," * bool(copy) + records % tuple(moved))
            if file.tell() >= size:
                break
        file.write(after)
    return Path(file.name)


def grow_csv(folder: Path, size: float) -> Path:
    steps = {"Correlation_Id": MORE_IDS, "Start_Timestamp": LATER_NS, "End_Timestamp": LATER_NS}
    names = [f"rocprofv3_decode_{kind}_trace.csv" for kind in ["hip_api", "kernel"]]
    copies = math.ceil(size / sum(sample(name).stat().st_size for name in names))
    for name in names:
        header, *rows = csv.reader(sample(name).read_text().splitlines())
        cells = [pair for row in rows for pair in zip(header, row, strict=True)]
        numbers = [(int(value), steps[key]) for key, value in cells if key in steps]
        text = "".join(
            ('"%d"' if key in steps else f'"{value}"') + ("\n" if key == header[-1] else ",")
            for key, value in cells
        )
        with (folder / name).open("w") as file:
            file.write(",".join(f'"{key}"' for key in header) + "\n")
            for copy in range(copies):
                file.write(text % tuple(value + copy * step for value, step in numbers))
    return folder


def grow_rocpd(folder: Path, size: float) -> Path:
    """No real database is at hand, so this has the JSON's kernels in the main columns of schema 3."""
    run, kernels = rocprof_run()
    guid, path = "00001eca-d4de-74de-b70e-c34ecf8c3a87", folder / "run_results.db"
    with closing(sqlite3.connect(path)) as database, database:
        database.executescript(ROCPD)
        symbols = run["rocprofiler-sdk-tool"][0]["kernel_symbols"]
        names = ((symbol["kernel_id"], symbol["formatted_kernel_name"]) for symbol in symbols)
        database.executemany("INSERT OR IGNORE INTO rocpd_info_kernel_symbol_a VALUES (?, ?)", names)
        for number, kernel in enumerate(kernels, 1):
            info = kernel["dispatch_info"]
            place = [number, guid, 1, 908, 908, 2, info["kernel_id"], number, info["queue_id"]["handle"], 0]
            times = [kernel["start_timestamp"], kernel["end_timestamp"]]
            values = [*place, *times, info["workgroup_size"]["x"], info["grid_size"]["x"], number, "{}"]
            database.execute(f"INSERT INTO rocpd_kernel_dispatch_a VALUES (?{', ?' * 15})", values)
            event = "INSERT INTO rocpd_event_a VALUES (?, ?, 1, ?, ?, 0, '{}', '{}', '{}')"
            database.execute(event, (number, guid, number, number))
    ids = {"rocpd_event_a": ["id", "stack_id"], "rocpd_kernel_dispatch_a": ["id", "event_id"]}
    return repeat_rows(path, size, ids)


def pandas(way: str, path: Path) -> dict[str, list[Argument]]:
    return {"pandas": [PEERS_PYTHON, PANDAS, way, path]}


def nsys_peers(path: Path) -> dict[str, list[Argument]]:
    stats: list[Argument] = ["nsys", "stats", "--quiet", "--format=csv", f"--report={REPORTS}", path]
    return pandas("nsys", path) | {"nsys stats": stats}


def csv_peers(path: Path) -> dict[str, list[Argument]]:
    return pandas("c", path) | {"pandas with pyarrow": pandas("pyarrow", path)["pandas"]}


CASES = [
    Case("Nsight Systems, with NVTX", partial(grow_nsys, "nsys_h100_2gpu.sqlite.gz"), nsys_peers),
    Case(
        "Nsight Systems, mostly kernels",
        partial(grow_nsys, "nsys_h100_2gpu.sqlite.gz", pruning=KERNELS_ONLY),
        nsys_peers,
    ),
    Case("Nsight Systems, with samples", partial(grow_nsys, "nsys_cloverleaf.sqlite.gz"), nsys_peers),
    Case("rocprofv3 JSON", grow_json, partial(pandas, "json")),
    Case("rocprofv3 CSV", grow_csv, csv_peers),
    Case("rocprofv3 rocpd", grow_rocpd, partial(pandas, "rocpd")),
]
