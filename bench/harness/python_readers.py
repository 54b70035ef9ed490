"""The readers that Python drives: DuckDB, `fluss-rs` through its wheel, and laketail's command line."""

import asyncio
import json
import subprocess
import sys
import time
from collections.abc import Iterable
from typing import Any

import duckdb
import fluss
import numpy as np
import pyarrow as pa

from hosts import PROGRAM

Request = dict[str, Any]
Result = dict[str, Any]
MOST_JOINED_RUNS = 4


def column_sum(column: pa.Array) -> int:
    """The sum of integers, of the bits of floats, and of the bytes of strings."""
    column = column.drop_null()
    if not len(column):
        return 0
    if pa.types.is_string(column.type):
        _, offsets, data = column.buffers()
        first, last = np.frombuffer(offsets, np.int32)[[column.offset, column.offset + len(column)]]
        return int(np.frombuffer(data, np.uint8)[first:last].sum(dtype=np.int64))
    if pa.types.is_list(column.type):
        return column_sum(column.flatten())
    if pa.types.is_struct(column.type):
        return sum(map(column_sum, column.flatten()))
    words = np.frombuffer(column.buffers()[1], np.int64)[:: column.type.byte_width // 8]
    return int(words[column.offset : column.offset + len(column)].sum())


def tally(request: Request, began: float, batches: Iterable[pa.RecordBatch]) -> Result:
    rows, sums = 0, [0] * len(request["columns"])
    for batch in batches:
        rows += batch.num_rows if sums else batch[0][0].as_py()
        if request["verify"] and sums:
            sums = [total + column_sum(column) for total, column in zip(sums, batch.columns, strict=True)]
    wrapped = [(total + 2**63) % 2**64 - 2**63 for total in sums]
    return {"ms": (time.perf_counter() - began) * 1e3, "rows": rows, "sums": wrapped}


def sorted_runs(files: list[dict[str, Any]]) -> list[list[dict[str, Any]]]:
    """Newest first. Files whose sequence numbers overlap were written together."""
    runs: list[list[dict[str, Any]]] = []
    for file in sorted(files, key=lambda file: -file["max_sequence"]):
        if runs and file["max_sequence"] >= min(other["min_sequence"] for other in runs[-1]):
            runs[-1].append(file)
        else:
            runs.append([file])
    return runs


def read_with_duckdb(request: Request) -> Result:
    """Anti joins of each run with the newer ones. It reads no tail."""
    columns, key = ", ".join(request["columns"]) or "id", ", ".join(request["key"])
    name, low, high = request.get("between") or ("", 0, 0)
    passes = f"{name} BETWEEN {low} AND {high}" if name else "true"
    selects: list[str] = []
    newer: list[str] = []
    runs = sorted_runs(request["files"])
    # Joining each of many runs with all newer ones takes quadratic time, so they are merged by a window.
    is_many = len(runs) > MOST_JOINED_RUNS
    for run in [sum(runs[:-1], []), runs[-1]] if is_many else runs:
        paths = ", ".join(str(duckdb.ConstantExpression(file["path"])) for file in run)
        source = f"read_parquet([{paths}], hive_partitioning = false)"
        newest = f"QUALIFY row_number() OVER (PARTITION BY {key} ORDER BY _SEQUENCE_NUMBER DESC) = 1"
        rows = f"(FROM {source} {newest})" if is_many and not newer else source
        join = f"ANTI JOIN ({' UNION ALL '.join(newer)}) USING ({key})" if newer else ""
        live = "AND _VALUE_KIND IN (0, 2)" if any(file["has_deletes"] for file in run) else ""
        selects.append(f"SELECT {columns} FROM {rows} {join} WHERE {passes} {live}")
        newer.append(f"SELECT {key} FROM {source} WHERE {passes if name in request['key'] else 'true'}")
    sql = " UNION ALL ".join(selects)
    sql = sql if request["columns"] else f"SELECT count(*) FROM ({sql})"
    sql += f" LIMIT {request['limit']}" if "limit" in request else ""
    # These would materialise a run that is read twice, or build a hash table on the oldest one.
    slower = "common_subplan,join_order,build_side_probe_side"
    with duckdb.connect(config={"threads": 1, "disabled_optimizers": slower}) as connection:
        began = time.perf_counter()
        return tally(request, began, connection.sql(sql).to_arrow_reader(8192))


async def open_fluss_table(request: Request) -> fluss.FlussTable:
    config = fluss.Config({"bootstrap.servers": request["address"]})
    config.scanner_log_fetch_max_bytes_for_bucket = request["fetch_bytes"]
    connection = await fluss.FlussConnection.create(config)
    return await connection.get_table(fluss.TablePath(request["database"], request["table"]))


async def read_with_fluss_rs(request: Request) -> Result:
    table = await open_fluss_table(request)
    began, scan = time.perf_counter(), table.new_scan()
    if request["columns"] != table.arrow_schema.names:
        scan = scan.project_by_name(request["columns"])
    scanner = await scan.create_record_batch_log_scanner()
    scanner.subscribe(0, request["spans"][0]["start"])
    batches: Any = scanner.to_arrow_batch_reader()
    return tally(request, began, batches)


def read_with_command_line(request: Request) -> Result:
    """From the start of the process to its end. A timed run discards the output."""
    ranges = "\n".join(map(json.dumps, request["ranges"])).encode()
    output = subprocess.PIPE if request["verify"] else subprocess.DEVNULL
    command = ["query", request["uri"], request["sql"]] if request["plans"] else ["scan"]
    began = time.perf_counter()
    run = subprocess.run(
        [PROGRAM, *command, "--format", "arrow", "--stats"],
        input=ranges,
        stdout=output,
        stderr=subprocess.PIPE,
        check=True,
    )
    result = tally(request, began, pa.ipc.open_stream(run.stdout) if request["verify"] else [])
    return {**result, "peak_kib": int(run.stderr.split()[-2])}


def main() -> None:
    readers = {
        "lake_files": lambda _: [],
        "duckdb": read_with_duckdb,
        "fluss_rs": lambda request: asyncio.run(read_with_fluss_rs(request)),
        "laketail_cli": read_with_command_line,
    }
    for request in map(json.loads, sys.stdin):
        print(json.dumps({"result": readers[request["command"]](request)}), flush=True)


if __name__ == "__main__":
    main()
