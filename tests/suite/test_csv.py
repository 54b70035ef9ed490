"""CSV in which no two values look alike, and CSV for spreadsheets."""

import csv
import datetime as dt
import io
import json
import subprocess

import pandas as pd
import pyarrow.csv

from hosts import PROGRAM
from test_cli import laketail


def export(cluster, table, format_):
    return laketail("query", cluster.uri, f"SELECT * FROM {table.name}", "--format", format_).stdout


def test_values_can_be_told_apart(cluster):
    table = cluster.create({"s": "STRING", "items": "ARRAY<STRING>", "at": "TIMESTAMP(6)"}, lake=False)
    noon = dt.datetime(2024, 1, 31, 12)
    table.put(("", ["a", "b"], noon), (None, ["a, b"], noon.replace(microsecond=500_000)))
    output = export(cluster, table, "csv")
    options = pyarrow.csv.ConvertOptions(strings_can_be_null=True, quoted_strings_can_be_null=False)
    parsed = pyarrow.csv.read_csv(io.BytesIO(output), convert_options=options).to_pydict()
    assert parsed["s"] == ["", None]
    assert [json.loads(items) for items in parsed["items"]] == [["a", "b"], ["a, b"]]
    assert list(pd.to_datetime(pd.read_csv(io.BytesIO(output))["at"])) == [row[2] for row in table.rows]


def test_no_text_runs_as_a_formula_in_a_spreadsheet(cluster):
    table = cluster.create({"s": "STRING", "n": "INT"}, lake=False)
    table.put(*((text, -1) for text in ("=1+1", " @SUM(A1)", "+1", "-1", "\t=1", "a;=1", "é")))
    output = export(cluster, table, "excel")
    assert output.startswith("\ufeff".encode())
    _, *rows = csv.reader(io.StringIO(output.decode()))
    assert rows == [[text, "-1"] for text in ("'=1+1", "' @SUM(A1)", "'+1", "'-1", "\t'=1", "a;'=1", "é")]


def test_a_dash_is_standard_output(cluster, orders, tmp_path):
    command = [
        PROGRAM,
        "query",
        cluster.uri,
        f"SELECT count(*) FROM {orders.name}",
        "--format=csv",
        "-o",
        "-",
    ]
    assert subprocess.check_output(command, cwd=tmp_path).split()[1] == b"%d" % len(orders.rows)
    assert not any(tmp_path.iterdir())
