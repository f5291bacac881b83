"""Runs each argument as SQL in DuckDB, and prints its rows as one line of JSON."""

import json
import sys

import duckdb

# What the wheel lacks is an error, not a download.
database = duckdb.connect(config={"autoinstall_known_extensions": False})
for query in sys.argv[1:]:
    print(json.dumps(database.sql(query).fetchall()))
