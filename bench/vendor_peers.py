"""Counts, totals and medians by name with pandas. The arguments are the way to read, and the path."""

import json
import sqlite3
import sys
from collections.abc import Iterator
from pathlib import Path

import pandas as pd

# By table, the column that has the id of a name.
NSYS_NAMES = {
    "CUPTI_ACTIVITY_KIND_KERNEL": "demangledName",
    "CUPTI_ACTIVITY_KIND_MEMCPY": "copyKind",
    "CUPTI_ACTIVITY_KIND_MEMSET": "memKind",
    "CUPTI_ACTIVITY_KIND_RUNTIME": "nameId",
    "OSRT_API": "nameId",
    "NVTX_EVENTS": "coalesce(substr(text, 1, instr(text || ',', ',') - 1), textId)",
}


def of_nsys(path: Path) -> Iterator[pd.DataFrame]:
    database = sqlite3.connect(path)
    tables = {name for (name,) in database.execute("SELECT name FROM sqlite_master")}
    for table in tables & NSYS_NAMES.keys():
        yield pd.read_sql(f"SELECT {NSYS_NAMES[table]} name, end - start ns FROM {table}", database)
    if "SAMPLING_CALLCHAINS" in tables:
        yield pd.read_sql("SELECT symbol name, stackDepth = 0 ns FROM SAMPLING_CALLCHAINS", database)


def of_rocpd(path: Path) -> Iterator[pd.DataFrame]:
    yield pd.read_sql(
        "SELECT kernel_id name, end - start ns FROM rocpd_kernel_dispatch_a", sqlite3.connect(path)
    )


def of_json(path: Path) -> Iterator[pd.DataFrame]:
    kernels = json.loads(path.read_bytes())["rocprofiler-sdk-tool"][0]["buffer_records"]["kernel_dispatch"]
    rows = [(it["dispatch_info"]["kernel_id"], it["end_timestamp"] - it["start_timestamp"]) for it in kernels]
    yield pd.DataFrame(rows, columns=["name", "ns"])


def of_csv(engine: str, folder: Path) -> Iterator[pd.DataFrame]:
    for path in folder.iterdir():
        name = "Kernel_Name" if "kernel" in path.name else "Function"
        rows = pd.read_csv(path, engine=engine, usecols=[name, "Start_Timestamp", "End_Timestamp"])
        yield pd.DataFrame({"name": rows[name], "ns": rows["End_Timestamp"] - rows["Start_Timestamp"]})


def main(way: str, path: str) -> None:
    read = {"nsys": of_nsys, "rocpd": of_rocpd, "json": of_json}.get(way)
    for rows in read(Path(path)) if read else of_csv(way, Path(path)):
        print(rows.groupby("name")["ns"].agg(["count", "sum", "median", "min", "max"]).sort_values("sum"))


if __name__ == "__main__":
    main(*sys.argv[1:])
