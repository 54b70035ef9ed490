"""Each type's extremes, in each of the lake's file formats: the value that was written, or an error."""

import datetime as dt
import random
from decimal import Decimal

import pytest

from hosts.c_abi import Code, LaketailError, Scanner
from support import DISABLED, REQUIRED, assert_same_rows, fails, plan_of, read
from test_types import TYPES

#: Wall clocks that calendars, the epoch or daylight saving make hard.
HARD_TIMES = [
    dt.datetime.fromisoformat(text)
    for text in (
        "0001-01-02 00:00:00",
        "1000-03-01 12:00:00",
        "1582-10-10 00:00:00",
        "1890-06-01 00:00:00",
        "1969-12-31 23:59:59.5",
        "1969-12-31 18:59:59.999",
        "1970-01-01 00:00:00.5",
        "1970-01-01 07:59:59.25",
        "1988-04-17 02:30:00",
        "2024-03-10 02:30:00",
        "2024-11-03 01:30:00",
        "2200-07-01 12:00:00",
        "9999-12-30 23:59:59.999",
    )
]
IN_NANOSECONDS = [time for time in HARD_TIMES if 1700 < time.year < 2260]


def in_utc(times):
    return [time.replace(tzinfo=dt.UTC) for time in times]


MORE = {
    "FLOAT": [-0.0, 2.0**127, 2.0**-149],
    "DOUBLE": [-0.0, 5e-324, 1.7976931348623157e308, float("-inf")],
    "DECIMAL(38, 9)": [Decimal("9" * 29 + "." + "9" * 9), Decimal("-0.000000001")],
    "CHAR(3)": ["a", "a ", " ", ""],
    "STRING": [" trailing ", "\0", "😀" * 999],
    "DATE": [time.date() for time in HARD_TIMES],
    "TIMESTAMP(0)": [time.replace(microsecond=0) for time in HARD_TIMES],
    "TIMESTAMP(3)": HARD_TIMES,
    "TIMESTAMP(6)": HARD_TIMES,
    "TIMESTAMP(9)": IN_NANOSECONDS,
    "TIMESTAMP_LTZ(6)": in_utc(HARD_TIMES),
    "TIMESTAMP_LTZ(9)": in_utc(IN_NANOSECONDS),
}
VALUES = {kind: [first, second, *MORE.get(kind, [])] for kind, _, first, second in TYPES}
VALUES["ROW<a INT>"] = [{"a": 7}, {"a": None}]
VALUES["ARRAY<ROW<t TIMESTAMP(6), d DATE>>"] = [[None, {"t": time, "d": time.date()}] for time in HARD_TIMES]
ORC = {"paimon.file.format": "orc", "paimon.orc.timestamp-ltz.legacy.type": "false"}
FORMATS = {"parquet": {}, "orc": ORC, "avro": {"paimon.file.format": "avro"}}
ZONES = ["UTC", "America/New_York", "Asia/Shanghai"]


def is_stored(format_, kind):
    """Paimon's Avro writer has no nanoseconds, and no TIME finer than milliseconds."""
    return format_ != "avro" or not any(part in kind for part in ("(9)", "TIME(6)"))


@pytest.mark.parametrize("zone", ZONES)
@pytest.mark.parametrize("format_", FORMATS)
def test_extremes_after_leading_nulls(host, cluster, format_, zone):
    rng = random.Random(format_ + zone)
    kinds = [kind for kind in VALUES if is_stored(format_, kind)]
    columns = {"id": "INT", **{f"c{n}": kind for n, kind in enumerate(kinds)}}
    key = ["id"] if ZONES.index(zone) != 1 else []
    table = cluster.create(columns, key=key, properties=FORMATS[format_])
    cells = []
    for kind in kinds:
        values = [*VALUES[kind], *rng.choices([*VALUES[kind], None], k=40)][:40]
        cells.append(([None] * rng.randint(1, 3) + rng.sample(values, 40) + [None] * 2)[:43])
    table.put(*((n, *row) for n, row in enumerate(zip(*cells, strict=True))))
    table.tier(zone=zone)

    for position, (name, kind) in list(enumerate(columns.items()))[1:]:
        expected = [(row[0], row[position]) for row in table.rows]
        for mode in ({}, DISABLED):
            assert_same_rows(read(host, cluster, table, f"id, {name}", mode), expected)
        if format_ != "orc" or not ("TIMESTAMP" in kind or "CHAR" in kind):
            assert plan_of(host, cluster, table, f"id, {name}").kinds == ["LAKE"], kind
        elif "TIMESTAMP" in kind:
            try:
                assert_same_rows(read(host, cluster, table, f"id, {name}", REQUIRED), expected)
            except LaketailError as error:
                assert f"`{name}`" in str(error) and "shifted" in str(error)


@pytest.mark.parametrize("zone", ZONES)
def test_orc_gives_each_hard_time_unshifted_or_not_at_all(host, cluster, zone):
    table = cluster.create({"p": "INT", "t": "TIMESTAMP(6)"}, partitioned_by=["p"], properties=ORC)
    table.put(*enumerate([dt.datetime(2024, 7, 1, 12), *HARD_TIMES]))
    table.tier(zone=zone)
    given = []
    for row in table.rows:
        plan = host.plan(cluster.uri, f"SELECT * FROM {table.name} WHERE p = {row[0]}", REQUIRED)
        try:
            assert Scanner(host).rows(plan.ranges) == [row]
            given.append(row)
        except LaketailError as error:
            assert "`t`" in str(error) and "shifted" in str(error)
    assert given[0] == table.rows[0] and len(given) > 5


def test_a_time_that_nanoseconds_cannot_hold_is_an_error_that_names_its_column(host, cluster):
    # In an Arrow log, Fluss's own writer would wrap the value.
    table = cluster.create({"id": "INT", "far": "TIMESTAMP(9)"}, properties={"table.log.format": "INDEXED"})
    table.put((1, dt.datetime(9999, 12, 31)))
    table.tier()
    for mode in (REQUIRED, DISABLED):
        with pytest.raises(LaketailError, match="`far`"):
            read(host, cluster, table, options=mode)


@pytest.mark.parametrize(
    ("old", "value", "new", "as_in_paimon"),
    [
        ("TIMESTAMP(3)", dt.datetime(2024, 11, 26, 6, 38), "STRING", None),
        ("DOUBLE", 1e10, "STRING", None),
        ("STRING", "abcdef", "VARCHAR(3)", None),
        ("INT", 7, "STRING", "7"),
        ("DATE", dt.date(2024, 11, 26), "STRING", "2024-11-26"),
    ],
)
def test_a_changed_type_gives_paimons_value_or_an_error(host, cluster, old, value, new, as_in_paimon):
    table = cluster.create({"id": "INT", "c": old}, key=["id"])
    table.put((1, value))
    table.tier()
    (range_,) = plan_of(host, cluster, table).ranges
    table.call("change_lake_type", column="c", type=new)
    if as_in_paimon:
        assert Scanner(host).rows([{**range_, "lake.schema_id": "1"}]) == [(1, as_in_paimon)]
    else:
        with fails(Code.UNSUPPORTED, "column `c`"):
            Scanner(host).rows([{**range_, "lake.schema_id": "1"}])
