"""laketail as an ADBC driver: for Doris, and for any other client."""

import datetime as dt
import os
import re
import subprocess
import sys
import threading

import adbc_driver_manager as adbc
import pyarrow as pa
import pytest

from cluster.proxy import FETCH
from cluster.shop import paid_total
from hosts import PROGRAM, ROOT
from hosts.adbc import connect, counters, descriptors, query, read_partition
from hosts.c_abi import rows_of
from hosts.doris_adbc import Catalog
from support import ID_VALUE, assert_same_rows
from test_types import COLUMNS, typed_rows

MANUAL = (ROOT / "docs/adbc.md").read_text()
#: The options of the documented CREATE CATALOG.
DORIS = dict(
    re.findall(r'"(adbc\.[\w.]+)" = "(\w+)"', (ROOT / "docs/doris-adbc.md").read_text().split("```sql")[1])
)
SMALL_PARTITIONS = {"laketail.partition_rows": "400"}


@pytest.fixture
def connection(cluster):
    with connect(cluster.uri) as opened:
        yield opened


def as_doris_sees(value):
    """A time of day is text."""
    if isinstance(value, dt.time):
        return value.isoformat("milliseconds" if value.microsecond else "seconds")
    if isinstance(value, dict):
        return {name: as_doris_sees(field) for name, field in value.items()}
    return type(value)(map(as_doris_sees, value)) if isinstance(value, list | tuple) else value


def all_rows(tables):
    return [row for table in tables for row in rows_of(table)]


@pytest.mark.parametrize("key", [[], ["id"]], ids=["log", "keyed"])
def test_doris_reads_every_type_with_each_partition_in_a_process(cluster, key):
    table = cluster.create(COLUMNS, key=key, buckets=2, bucket_key=["id"])
    table.put(*typed_rows(0, 100))
    table.tier()
    table.put(*typed_rows(51, 100))
    catalog = Catalog({"uri": cluster.uri, **DORIS, "adbc.adbc.laketail.partition_rows": "100"})
    scan = catalog.plan(table.database, table.table)
    expected = as_doris_sees(table.rows)
    table.put(*typed_rows(500, 3))
    assert len(scan.descriptors) == 2
    assert_same_rows(all_rows(catalog.read(scan)), expected)

    # A limit cuts batches in the middle, which must not leave an array offset.
    scan = catalog.plan(
        table.database, table.table, None, ['"id" >= 3', '"c0" IS NOT NULL'], 7, partitioned=False
    )
    rows = all_rows(catalog.read(scan))
    assert len(rows) == 7 and all(row in as_doris_sees(table.rows) and row[0] >= 3 for row in rows)


def test_doris_counts_and_gets_one_partition_when_nothing_is_left(cluster, orders):
    catalog = Catalog({"uri": cluster.uri, **DORIS})
    assert all_rows(catalog.read(catalog.plan(orders.database, orders.table, []))) == [(1,)] * len(
        orders.rows
    )
    (nothing,) = catalog.read(catalog.plan(orders.database, orders.table, ["item"], ["1 = 0"]))
    assert (nothing.schema.names, nothing.num_rows) == (["item"], 0)


def test_buckets_are_packed_kept_whole_or_parted_by_their_size(cluster, orders):
    for options, count in [
        ({}, 1),
        (SMALL_PARTITIONS, 3),
        ({"laketail.partition_rows": "1"}, 6),
        ({"laketail.partition_rows": "1", "laketail.max_partitions": "2"}, 2),
    ]:
        with connect(cluster.uri, options) as connection:
            parts = descriptors(connection, f"SELECT * FROM {orders.name}")
            assert len(parts) == count
            assert parts == descriptors(connection, f"SELECT * FROM {orders.name}")
            for _ in range(2):
                assert_same_rows(
                    [row for part in parts for row in read_partition(connection, part)], orders.rows
                )


def test_a_count_and_a_limit_are_exact_over_partitions(cluster, orders):
    with connect(cluster.uri, SMALL_PARTITIONS) as connection:
        (part,) = descriptors(connection, f"SELECT count(*) FROM {orders.name} LIMIT 5")
        assert read_partition(connection, part) == [(len(orders.rows),)]
        (part,) = descriptors(connection, f"SELECT id FROM {orders.name} LIMIT 500")
        assert len(set(read_partition(connection, part))) == 500
        assert query(connection, f"SELECT count(*) FROM {orders.name} LIMIT 0") == []


def test_a_limit_stops_reading(connection, orders):
    assert len(query(connection, f"SELECT * FROM {orders.name} WHERE id > 5 LIMIT 3")) == 3
    assert counters(connection)["FlussLakeSuppressRangeNum"] == 1
    assert counters(connection)["FlussPkTailRangeNum"] == 0


def test_a_bad_descriptor_is_named(connection, orders):
    (good,) = descriptors(connection, f"SELECT * FROM {orders.name}")
    for bad, named in [
        (good[:8] + b"\x07" + good[9:], "format version 7.*versions 1 to 2"),
        (good[:-1], "damaged"),
        (good[:40] + bytes([good[40] ^ 4]) + good[41:], "damaged"),
        (b"SELECT", "not one of laketail's"),
    ]:
        with pytest.raises(adbc.Error, match=named):
            read_partition(connection, bad)


def test_a_descriptor_holds_no_secret_and_is_read_with_the_readers_login(fragile):
    table = fragile.create(ID_VALUE, key=["id"], lake=False)
    table.put((1, 1))
    table.call("grant", user="ann", operation="READ")
    table.call("grant", user="bob", operation="DESCRIBE")
    uri, storage = f"fluss://{fragile.addresses['CLIENT']}", {"AWS_SECRET_KEY": "tiger-Lily7"}
    with connect(uri, storage, username="ann", password="hunter2") as ann:
        (part,) = descriptors(ann, f"SELECT * FROM {table.name}")
        message = pa.input_stream(pa.py_buffer(part[14:]), compression="zstd").read()
        assert table.table.encode() in message and b"hunter2" not in message and b"tiger" not in message
        assert read_partition(ann, part) == [(1, 1)]
    with connect(uri, username="bob", password="b") as bob, pytest.raises(OSError, match="READ"):
        read_partition(bob, part)


def test_objects_at_every_depth(cluster, connection):
    cluster.create({"day": "DATE", **ID_VALUE}, key=["id", "day"], partitioned_by=["day"], name="zoo.cats")
    cluster.create({"noise": "STRING"}, name="zoo.cows", lake=False)

    def objects(depth, **filters):
        return connection.adbc_get_objects(depth=depth, **filters).read_all().to_pylist()

    assert objects("catalogs") == [{"catalog_name": "fluss", "catalog_db_schemas": None}]
    assert objects("all", catalog_filter="other") == []
    (catalog,) = objects("db_schemas", catalog_filter="fl%", db_schema_filter="z_o")
    assert catalog["catalog_db_schemas"] == [{"db_schema_name": "zoo", "db_schema_tables": None}]

    def tables(depth, **filters):
        return objects(depth, db_schema_filter="zoo", **filters)[0]["catalog_db_schemas"][0][
            "db_schema_tables"
        ]

    assert [(t["table_name"], t["table_columns"]) for t in tables("tables")] == [
        ("cats", None),
        ("cows", None),
    ]
    assert tables("tables", table_types_filter=["VIEW"]) == []
    (cats,) = tables("all", table_name_filter="ca%", column_name_filter="%d%")
    columns = [(c["column_name"], c["ordinal_position"], c["xdbc_nullable"]) for c in cats["table_columns"]]
    assert columns == [("day", 1, 0), ("id", 2, 0)]
    assert [key["constraint_column_names"] for key in cats["table_constraints"]] == [["id", "day"]]
    assert connection.adbc_get_table_types() == ["TABLE"]
    info = connection.adbc_get_info()
    assert (info["driver_name"], info["driver_adbc_version"]) == ("laketail", 1_001_000)


def test_schemas_are_given_without_a_read(cluster, proxy, orders):
    with connect(proxy.uri) as connection, connection.cursor() as cursor:
        schema = connection.adbc_get_table_schema(orders.table, db_schema_filter=orders.database)
        assert schema.names == list(orders.columns)
        assert cursor.adbc_execute_schema(f"SELECT * FROM fluss.{orders.name} WHERE 1 = 0") == schema
        assert cursor.adbc_execute_schema(f"select COUNT(*) from {orders.name};").types == [pa.int64()]
        assert FETCH not in proxy.calls


def test_nothing_that_laketail_cannot_read_is_called_not_implemented(cluster, connection, orders):
    for sql, status in [
        (f"SELECT max(id) FROM {orders.name}", "INVALID_ARGUMENT"),
        (f"SELECT * FROM {orders.name}$log", "INVALID_ARGUMENT"),
        ("SELECT * FROM db.missing", "NOT_FOUND"),
    ]:
        with pytest.raises(adbc.Error) as caught:
            descriptors(connection, sql)
        assert caught.value.status_code == adbc.AdbcStatusCode[status]
    with pytest.raises(adbc.ProgrammingError, match="unknown option `laketail.filter`"):
        connect(cluster.uri, {"laketail.filter": "superset"})


def test_cancel_ends_a_call_and_a_stream_but_not_the_statement(proxy, orders):
    with connect(proxy.uri) as connection, connection.cursor() as cursor:
        released = threading.Event()

        def cancel_and_hang(request, ask):
            cursor.adbc_cancel()
            released.wait()
            return ask()

        proxy.hooks[FETCH] = cancel_and_hang
        with pytest.raises(adbc.OperationalError, match="CANCELLED"):
            cursor.execute(f"SELECT * FROM {orders.name}")
        del proxy.hooks[FETCH]
        cursor.execute(f"SELECT * FROM {orders.name}")
        proxy.hooks[FETCH] = cancel_and_hang
        with pytest.raises(OSError, match="cancelled"):
            cursor.fetch_arrow_table()
        del proxy.hooks[FETCH]
        released.set()
        cursor.execute(f"SELECT * FROM {orders.name}")
        assert_same_rows(rows_of(cursor.fetch_arrow_table()), orders.rows)

        (part,) = descriptors(connection, f"SELECT * FROM {orders.name}")
        stream = pa.RecordBatchReader.from_stream(connection.adbc_connection.read_partition(part))
        connection.adbc_cancel()
        for _ in range(2):
            with pytest.raises(OSError, match="cancelled"):
                stream.read_next_batch()


@pytest.mark.parametrize("place", ["plan", "open", "next"])
def test_a_panic_harms_no_later_call(cluster, connection, orders, place, capfd):
    with connect(cluster.uri, {"laketail.force_panic": place}) as panicking:
        for _ in range(2):
            with pytest.raises((adbc.InternalError, OSError), match="laketail panicked: forced"):
                query(panicking, f"SELECT * FROM {orders.name}")
        assert panicking.adbc_get_table_types() == ["TABLE"]
    assert_same_rows(query(connection, f"SELECT * FROM {orders.name}"), orders.rows)
    assert capfd.readouterr().err == ""


@pytest.mark.parametrize("client", ["DB-API", "Polars", "DuckDB", "Dask"])
def test_the_manuals_examples(cluster, shop, tmp_path, client):
    environment = {"PATH": f"{PROGRAM.parent}:{os.environ['PATH']}", "HOME": str(tmp_path)}
    subprocess.run(["sh", "-ec", re.search(r"```sh\n(.*?)```", MANUAL, re.S)[1]], env=environment, check=True)
    example = re.search(rf"### {client}\n.*?```python\n(.*?)```", MANUAL, re.S)[1]
    example = example.replace("fluss://localhost:9123", cluster.uri).replace("1000000", "500")
    (tmp_path / "example.py").write_text(example)
    done = subprocess.run(
        [sys.executable, "example.py"], cwd=tmp_path, env=environment, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    assert done.stdout.split() == [str(paid_total(shop))]
