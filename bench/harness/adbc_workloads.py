"""ADBC ranges, against the bare driver called as Doris's BE calls it."""

import contextlib
import sqlite3
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa
from adbc_driver_postgresql import dbapi

from hosts import LIBRARY
from servers import driver_path
from servers.flight_sql import FlightSql
from servers.postgres import postgres
from workload import NATIVE_DOORS, Workload


def _table(rows: int, seed: int) -> pa.Table:
    random = np.random.default_rng(seed)
    letters = random.integers(ord("a"), ord("z") + 1, 24 * rows, np.uint8).view("S24")
    columns = {"id": np.arange(rows), "a": random.integers(0, 2**32, rows), "x": random.random(rows)}
    return pa.table({**columns, "text": pa.array(letters).cast(pa.string())})


def _workload(name: str, driver: str, uri: str, key: str, values: list[str]) -> Workload:
    ranges = [{"driver_path": str(driver_path(driver)), "uri": uri, key: value} for value in values]
    request = {"columns": ["id", "a", "x", "text"], "ranges": ranges, "plans": False, "warm": False}
    proxied = [
        {**range_, "driver_path": str(LIBRARY), "adbc.driver_path": range_["driver_path"]}
        for range_ in ranges
    ]
    return Workload(
        name, [*NATIVE_DOORS, "bare_driver"], {**request, "library": str(LIBRARY)}, adbc_ranges=proxied
    )


def _sql_workloads(label: str, driver: str, uri: str, small_ranges: int) -> Iterator[Workload]:
    yield _workload(f"ADBC, {label}", driver, uri, "query_sql", ["SELECT * FROM items"])
    small = [f"SELECT * FROM items WHERE id BETWEEN {10 * n} AND {10 * n + 9}" for n in range(small_ranges)]
    yield _workload(f"ADBC, {label}, small ranges", driver, uri, "query_sql", small)


def adbc_workloads(home: Path, rows: int, seed: int, small_ranges: int) -> Iterator[Workload]:
    table = _table(max(rows * 2 // 5, 10 * small_ranges), seed)
    create = "CREATE TABLE items (id BIGINT PRIMARY KEY, a BIGINT, x DOUBLE PRECISION, text TEXT)"

    with contextlib.closing(sqlite3.connect(home / "items.db")) as database, database:
        database.execute(create)
        columns = (column.to_pylist() for column in table.columns)
        database.executemany("INSERT INTO items VALUES (?, ?, ?, ?)", zip(*columns, strict=True))
    yield from _sql_workloads("SQLite", "sqlite", str(home / "items.db"), small_ranges)

    with postgres() as server:
        server.run(create)
        with dbapi.connect(server.uri, autocommit=True) as connection, connection.cursor() as cursor:
            cursor.adbc_ingest("items", table, mode="append")
        server.run("VACUUM ANALYZE items")
        yield from _sql_workloads("PostgreSQL", "postgresql", server.uri, small_ranges)

    with FlightSql() as flight:
        flight.results["items"] = [pa.Table.from_batches(table.to_batches(8192) * 3)]
        yield _workload(
            "ADBC, Flight SQL", "flightsql", flight.uri, "partition_descriptor", flight.descriptors("items")
        )
