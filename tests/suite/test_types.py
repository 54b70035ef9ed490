"""Every type, from the lake and from the log, in one schema."""

import datetime as dt
import os
import subprocess
from decimal import Decimal

import pandas as pd
import pyarrow as pa
import pytest

from hosts import PROGRAM
from hosts.c_abi import LaketailError, Scanner, rows_of
from support import DISABLED, ID_VALUE, REQUIRED, assert_modes_agree, assert_same_rows, plan_of, read

MOMENT = dt.datetime(2024, 3, 15, 13, 45, 30)
INSTANT = MOMENT.replace(tzinfo=dt.UTC)
INNER = pa.struct([("at", pa.timestamp("s", "UTC")), ("raw", pa.binary()), ("t", pa.time32("ms"))])

#: Fluss's type, the Arrow type, and two values.
TYPES = [
    ("BOOLEAN", pa.bool_(), True, False),
    ("TINYINT", pa.int8(), -128, 127),
    ("SMALLINT", pa.int16(), -32768, 32767),
    ("INT", pa.int32(), -(2**31), 2**31 - 1),
    ("BIGINT", pa.int64(), -(2**63), 2**63 - 1),
    ("FLOAT", pa.float32(), -1.5, float("inf")),
    ("DOUBLE", pa.float64(), 1e300, -0.1),
    ("DECIMAL(5, 2)", pa.decimal128(5, 2), Decimal("-999.99"), Decimal("0.01")),
    ("DECIMAL(18, 0)", pa.decimal128(18, 0), Decimal(-(10**18) + 1), Decimal(0)),
    ("DECIMAL(38, 9)", pa.decimal128(38, 9), Decimal("-" + "9" * 29 + "." + "9" * 9), Decimal(1)),
    ("CHAR(3)", pa.string(), "abc", "a c"),
    ("STRING", pa.string(), "", 'süß, "€"\n' * 9),
    ("BINARY(2)", pa.binary(), b"\x00\xff", b"ab"),
    ("BYTES", pa.binary(), b"", b"\xff" * 40),
    ("DATE", pa.date32(), dt.date(1, 1, 1), dt.date(9999, 12, 31)),
    ("TIME(0)", pa.time32("ms"), dt.time(0), dt.time(23, 59, 59)),
    *((f"TIME({p})", pa.time32("ms"), dt.time(0), dt.time(23, 59, 59, 999000)) for p in (3, 6, 9)),
    ("TIMESTAMP(0)", pa.timestamp("s"), MOMENT, dt.datetime(1960, 1, 1, 0, 0, 1)),
    ("TIMESTAMP(3)", pa.timestamp("ms"), MOMENT, dt.datetime(1969, 12, 31, 23, 59, 59, 999000)),
    ("TIMESTAMP(6)", pa.timestamp("us"), MOMENT, dt.datetime(9999, 12, 31, 1, 1, 1, 123456)),
    ("TIMESTAMP(9)", pa.timestamp("ns"), MOMENT, pd.Timestamp("2262-01-01 00:00:00.123456789")),
    ("TIMESTAMP_LTZ(0)", pa.timestamp("s", "UTC"), INSTANT, INSTANT.replace(year=1960)),
    ("TIMESTAMP_LTZ(6)", pa.timestamp("us", "UTC"), INSTANT, INSTANT.replace(microsecond=1)),
    ("TIMESTAMP_LTZ(9)", pa.timestamp("ns", "UTC"), INSTANT, pd.Timestamp("2001-01-01 00:00:00.000000001Z")),
    ("ARRAY<TIMESTAMP_LTZ(9)>", pa.list_(pa.timestamp("ns", "UTC")), [INSTANT], [None]),
    ("ARRAY<INT>", pa.list_(pa.int32()), [], [1, None, 3]),
    ("ARRAY<ARRAY<STRING NOT NULL>>", pa.list_(pa.list_(pa.string())), [[], None], [["a"], ["b", ""]]),
    ("MAP<STRING, BOOLEAN>", pa.map_(pa.string(), pa.bool_()), [], [("k", None)]),
    (
        "ROW<a BOOLEAN, b STRING>",
        pa.struct([("a", pa.bool_()), ("b", pa.string())]),
        {"a": None, "b": None},
        {"a": True, "b": "x"},
    ),
    (
        "MAP<INT, ARRAY<ROW<`at` TIMESTAMP_LTZ(0), `raw` BINARY(1), t TIME(0)>>>",
        pa.map_(pa.int32(), pa.list_(INNER)),
        [(1, None)],
        [(2, [None, {"at": INSTANT, "raw": b"z", "t": dt.time(1)}])],
    ),
]
COLUMNS = {"id": "INT", **{f"c{n}": kind[0] for n, kind in enumerate(TYPES)}}


def typed_rows(first_id, count):
    """Rows of first values, of second values and of nulls, in turn."""
    values = [[kind[2] for kind in TYPES], [kind[3] for kind in TYPES], [None] * len(TYPES)]
    return [(first_id + n, *values[n % 3]) for n in range(count)]


CODEC, LOG, KV = "table.log.arrow.compression.type", "table.log.format", "table.kv.format"
ORC = {"paimon.file.format": "orc"}
FORMATS = [
    *(({CODEC: codec}, key) for codec in ("ZSTD", "LZ4_FRAME", "NONE") for key in ([], ["id"])),
    ({LOG: "INDEXED"}, []),
    ({LOG: "COMPACTED"}, []),
    ({LOG: "COMPACTED"}, ["id"]),
    ({KV: "INDEXED"}, ["id"]),
    *(({**ORC, "paimon.orc.timestamp-ltz.legacy.type": "false"}, key) for key in ([], ["id"])),
]


@pytest.mark.parametrize(("properties", "key"), FORMATS, ids=str)
def test_every_type_in_every_format(host, cluster, properties, key):
    table = cluster.create(COLUMNS, key=key, properties=properties)
    table.put(*typed_rows(0, 100))
    table.tier()
    if key:
        table.snapshot()
    table.put(*typed_rows(50, 100))
    table.put(*typed_rows(200, 1))
    assert plan_of(host, cluster, table).schema.types[1:] == [kind[1] for kind in TYPES]
    assert_modes_agree(host, cluster, table)
    # Each column alone, so that the server projects every type and skips every type.
    for position, name in enumerate(COLUMNS):
        expected = [(row[position], row[0]) for row in table.rows]
        for mode in (REQUIRED, DISABLED):
            actual = read(host, cluster, table, f"{name}, id", mode)
            assert_same_rows([(n, value) for value, n in actual], [(n, value) for value, n in expected])


@pytest.mark.parametrize(("properties", "key"), FORMATS[:2] + FORMATS[6:], ids=str)
def test_a_column_added_between_writes(host, cluster, properties, key):
    table = cluster.create(ID_VALUE, key=key, properties=properties)
    table.put((1, 1))
    table.tier()
    table.put((2, 2))
    earlier, earlier_rows = plan_of(host, cluster, table), table.rows
    table.add_column("note", "STRING")
    table.put((3, 3, "new"))
    for _ in ("in the log", "in the lake and a snapshot"):
        assert_modes_agree(host, cluster, table, [(1, 1, None), (2, 2, None), (3, 3, "new")])
        for mode in (REQUIRED, DISABLED):
            assert_same_rows(read(host, cluster, table, "note", mode), [(None,), (None,), ("new",)])
        table.tier()
        if key:
            table.snapshot()
    assert_same_rows(Scanner(host).rows(earlier.ranges), earlier_rows)


@pytest.mark.parametrize(("properties", "key"), FORMATS[:2] + FORMATS[6:9] + FORMATS[10:], ids=str)
def test_a_char_shorter_than_its_length_is_not_padded(host, cluster, properties, key):
    # Not with INDEXED rows in the KV store, where Fluss itself pads the value in its log.
    table = cluster.create({"id": "INT", "code": "CHAR(3)"}, key=key, properties=properties)
    table.put((1, "é"), (2, ""))
    table.tier()
    if key:
        table.snapshot()
    table.put((3, "é"))
    assert_modes_agree(host, cluster, table)


def test_instants_that_orc_shifted_by_the_writers_zone_are_never_returned(host, cluster):
    columns = {"id": "INT", "times": "ARRAY<TIMESTAMP_LTZ(6)>"}
    log, keyed = (cluster.create(columns, key=key, properties=ORC) for key in ([], ["id"]))
    for table in (log, keyed):
        table.put((1, [INSTANT]))
        table.tier()
        assert read(host, cluster, table, "id", REQUIRED) == [(1,)]
        with pytest.raises(LaketailError, match=r"`times`.*orc\.timestamp-ltz\.legacy\.type=false"):
            read(host, cluster, table, options=REQUIRED)
    assert read(host, cluster, keyed) == keyed.rows


def test_char_keys_that_orc_cannot_tell_apart_are_read_from_fluss(host, cluster):
    table = cluster.create({"id": "CHAR(3)", "value": "INT"}, key=["id"], properties=ORC)
    table.put(("a ", 1))
    table.tier()
    table.put(("a ", 2))
    assert read(host, cluster, table) == [("a ", 2)]


def test_every_type_inside_an_array_inside_a_row_inside_a_map(host, cluster):
    nested = {name: f"MAP<INT, ROW<items ARRAY<{kind}>>>" for name, kind in list(COLUMNS.items())[1:]}
    row = [
        [(1, {"items": [first, None, second]}), (2, {"items": None}), (3, None)]
        for *_, first, second in TYPES
    ]
    table = cluster.create({"id": "INT", **nested}, key=["id"])
    table.put((1, *row), (2, *[None] * len(row)))
    table.tier()
    table.snapshot()
    table.put((3, *row))
    assert_modes_agree(host, cluster, table)


def test_a_pruned_struct_equals_the_whole_one_from_every_source(host, cluster):
    table = cluster.create({"id": "INT", "m": "MAP<INT, ARRAY<ROW<a INT, Bee STRING>>>"}, key=["id"])
    table.put((1, [(1, [{"a": 1, "Bee": "x"}, None])]))
    table.tier()
    table.snapshot()
    table.put((2, [(2, [{"a": 2, "Bee": "y"}])]))
    scanner = Scanner(host)
    scanner.request_schema(
        pa.schema([("m", pa.map_(pa.int32(), pa.list_(pa.struct([("bee", pa.string())]))))])
    )
    for mode in (REQUIRED, DISABLED):
        rows = scanner.rows(plan_of(host, cluster, table, options=mode).ranges)
        assert rows == [([(1, [{"bee": "x"}, None])],), ([(2, [{"bee": "y"}])],)]


def test_nanoseconds_before_1970_whole_and_cut_to_microseconds(host, cluster):
    table = cluster.create({"at": "TIMESTAMP(9)"}, lake=False)
    table.put((pd.Timestamp("1969-12-31 23:59:59.123456789"),))
    assert read(host, cluster, table) == table.rows
    scanner = Scanner(host)
    scanner.request_schema(pa.schema([("at", pa.timestamp("us"))]))
    assert scanner.rows(plan_of(host, cluster, table).ranges) == [
        (dt.datetime(1969, 12, 31, 23, 59, 59, 123456),)
    ]


def test_a_requested_schema_picks_and_casts_the_columns_of_every_kind_of_range(host, cluster, orders):
    scanner, wanted = Scanner(host), pa.schema([("amount", pa.decimal128(9, 1)), ("id", pa.string())])
    scanner.request_schema(wanted)
    ranges = plan_of(host, cluster, orders).ranges
    unlisted = [
        {key: value for key, value in range_.items() if key != "required_fields"} for range_ in ranges
    ]
    for given in (ranges, unlisted):
        assert_same_rows(scanner.rows(given), [(amount, str(n)) for n, _, amount in orders.rows])
        assert scanner.schema == wanted
    scanner.request_schema(None)
    assert_same_rows(scanner.rows(ranges), orders.rows)


def test_the_zone_of_the_process_does_not_matter(cluster):
    table = cluster.create({"id": "INT", "wall": "TIMESTAMP(6)", "instant": "TIMESTAMP_LTZ(6)"}, key=["id"])
    table.put((1, MOMENT, INSTANT))
    table.tier()
    table.put((2, MOMENT, INSTANT))
    for zone in ("UTC", "CST-8"):
        command = [PROGRAM, "query", cluster.uri, f"SELECT * FROM {table.name}", "--format", "arrow"]
        output = subprocess.check_output(command, env={**os.environ, "TZ": zone})
        assert_same_rows(rows_of(pa.ipc.open_stream(output).read_all()), table.rows)
