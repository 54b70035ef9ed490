"""WHERE gives exactly the rows that DuckDB picks from the unfiltered ones."""

import datetime as dt
import random
from decimal import Decimal

import duckdb
import pandas as pd
import pyarrow as pa
import pytest

from hosts.c_abi import Code, Scanner
from support import DELETION_VECTORS, DISABLED, ID_VALUE, REQUIRED, assert_same_rows, fails, plan_of

NUMBERS = ["0", "-0.0", "1", "-1", "2.5", "-2.50", "127", "128", "-129", "0.1", "1e1", "5E-1", "16777216"]
EXACT = [*NUMBERS[:10], "9223372036854775807", "-9223372036854775808", "9007199254740993", "1.005"]
FLOATS = [0.0, -0.0, 0.1, 2.5, -1.0, 16777216.0, "Infinity", "-Infinity", "NaN"]
TEXTS = ["", "a", "a ", "ab", "a%", "a_b", "a\\b", "it's", "é", "z\n", "A", "x" * 70 + "a", "x" * 70 + "b"]
MOMENTS = [
    dt.datetime(1969, 12, 31, 23, 59, 59),
    dt.datetime(2024, 1, 31),
    dt.datetime(2024, 1, 31, 12, 30, 45),
]
FINE = [*MOMENTS, dt.datetime(2024, 1, 31, 12, 30, 45, 123000)]
CALENDAR = [
    "DATE '2024-01-31'",
    "DATE '1970-01-01'",
    *(f"TIMESTAMP '{m}'" for m in FINE),
    "TIMESTAMP '2024-01-31 12:30:45.1231'",
]


def quoted(text):
    return "'" + text.replace("'", "''") + "'"


#: For each column: its type, its values, the literals that it meets, and the columns that it may meet.
COLUMNS = {
    "flag": ("BOOLEAN", [True, False], ["TRUE", "false"], "flag"),
    "tiny": ("TINYINT", [-128, -1, 0, 1, 127], NUMBERS, "small big money double"),
    "small": ("SMALLINT", [-129, 0, 2, 128], NUMBERS, "tiny float"),
    "big": ("BIGINT", [-(2**63), 0, 1, 2**53, 2**53 + 1, 2**63 - 1], EXACT, "tiny money id"),
    "money": ("DECIMAL(5, 2)", [Decimal(n) for n in ("-2.5", "0", "0.1", "1", "1.01")], EXACT, "big wide"),
    "wide": ("DECIMAL(30, 3)", [Decimal(n) for n in ("-1", "1.005", "9007199254740993")], EXACT, "money"),
    "float": ("FLOAT", FLOATS, [*NUMBERS, "'NaN'"], "float double small"),
    "double": ("DOUBLE", FLOATS, [*NUMBERS, "'-Infinity'"], "float double tiny"),
    "text": ("STRING", TEXTS, list(map(quoted, TEXTS)), "code"),
    "code": ("CHAR(2)", ["ab", "a ", "zz"], list(map(quoted, TEXTS)), "text"),
    "bytes": ("BYTES", [b"", b"a", b"a\0", b"\xff"], ["''", "'a'", "'b'"], "bytes"),
    "day": ("DATE", [m.date() for m in MOMENTS], [*CALENDAR, "'2024-01-31'"], "second micro"),
    "time": (
        "TIME(3)",
        [m.time() for m in FINE],
        ["TIME '12:30:45'", "'12:30:45.123'", "TIME '00:00:00.0001'"],
        "time",
    ),
    "second": ("TIMESTAMP(0)", MOMENTS, CALENDAR, "day micro"),
    "micro": ("TIMESTAMP(6)", FINE, [*CALENDAR, "'2024-01-31 12:30'"], "second nano"),
    "nano": ("TIMESTAMP(9)", [*FINE, pd.Timestamp("2024-01-31 00:00:00.000000001")], CALENDAR, "micro"),
    "instant": (
        "TIMESTAMP_LTZ(3)",
        [m.replace(tzinfo=dt.UTC) for m in FINE],
        [*CALENDAR, "'2024-01-31 08:00:00+08:00'"],
        "instant",
    ),
    "list": ("ARRAY<INT>", [[], [None]], [], ""),
    "part": ("STRING", ["a", "ab", "b"], list(map(quoted, TEXTS[:5])), "text"),
    "id": ("INT", [], [str(n) for n in range(0, 1500, 97)], "small"),
}


def condition(rng, depth=0):
    if depth < 3 and rng.random() < 0.45:
        parts = [
            rng.choice(["", "", "NOT "]) + f"({condition(rng, depth + 1)})" for _ in range(rng.randint(1, 3))
        ]
        return "".join(part + rng.choice([" AND ", " or "]) for part in parts[1:]) + parts[0]
    name = rng.choice([*COLUMNS, "id", "id", "part"])
    _, _, literals, peers = COLUMNS[name]
    column, negated = f'"{name}"', rng.choice(["", "NOT "])
    forms = [f"{column} IS {negated}NULL"]
    if literals:
        one, comparison = rng.choice(literals), rng.choice(["=", "!=", "<>", "<", "<=", ">", ">="])
        # DuckDB gives all operands of IN and BETWEEN one type, so these are of one kind.
        alike = [
            text
            for text in literals
            if (text[0] == "'", "e" in text.lower()) == (one[0] == "'", "e" in one.lower())
        ]
        items = [one, *rng.choices([*alike, "NULL"], k=2)]
        forms += [f"{column} {comparison} {one}", f"{one} {comparison} {column}"] * 2
        forms += [
            f"{column} {negated}IN ({', '.join(items)})",
            f"{column} {negated}BETWEEN {items[0]} AND {items[1]}",
            f'{column} {comparison} "{rng.choice(peers.split())}"',
            f"({column} {comparison} {one}) {rng.choice(['IS NULL', '= flag', 'IN (TRUE, NULL)'])}",
        ]
    if name in ("text", "code", "part"):
        pattern = rng.choice(["'a%'", "'%b'", "'_'", "'a_b'", "'a\\b'", "'z_'", "'a!%' ESCAPE '!'", "'%x%a'"])
        forms += [f"{column} {negated}LIKE {pattern}"] * 3
    return rng.choice([*forms, *(["flag"] * 3 if name == "flag" else [])])


def random_row(rng, n):
    """Neighbouring ids have like values, so that statistics rule pages out."""
    values = []
    for _, choices, *_ in list(COLUMNS.values())[:-2]:
        usual = random.Random(n // 60 + len(values)).choice([*choices, None])
        values.append(usual if rng.random() < 0.98 else rng.choice([*choices, None]))
    return (*values, COLUMNS["part"][1][n % 3], n)


SMALL_PAGES = {"paimon.parquet.page.row.count.limit": "20", "paimon.parquet.page.size.row.check.min": "10"}
SHAPES = {
    "log": ([], {}),
    "keyed": (["part", "id"], {}),
    "deletion vectors": (["part", "id"], DELETION_VECTORS),
    "orc": (["part", "id"], {"paimon.file.format": "orc", "paimon.orc.timestamp-ltz.legacy.type": "false"}),
}


@pytest.mark.parametrize("shape", SHAPES)
def test_random_filters_agree_with_duckdb(host, cluster, shape):
    rng, (key, properties) = random.Random(shape), SHAPES[shape]
    kinds = {name: column[0] for name, column in COLUMNS.items()}
    table = cluster.create(
        kinds,
        key=key,
        partitioned_by=["part"],
        buckets=2,
        bucket_key=["id"],
        properties={**SMALL_PAGES, **properties},
    )
    table.put(*(random_row(rng, n) for n in range(1500)))
    for _ in range(2):
        table.tier()
        table.put(
            *(
                (*random_row(rng, rng.randrange(1500))[:-2], *random_row(rng, n)[-2:])
                for n in rng.sample(range(1600), 200)
            )
        )
        if key:
            table.delete(*(random_row(rng, n) for n in rng.sample(range(1500), 50)))
            table.snapshot()

    scanner, oracle = Scanner(host), duckdb.connect()
    unfiltered = pa.Table.from_batches(
        scanner.batches(plan_of(host, cluster, table, options=REQUIRED).ranges)
    )
    assert sorted(unfiltered["id"].to_pylist()) == sorted(row[-1] for row in table.rows)
    oracle.execute("SET TimeZone = 'UTC'")
    oracle.register("unfiltered", unfiltered)
    oracle.execute("CREATE TABLE t AS SELECT * FROM unfiltered")
    selective = 0
    for n in range(160):
        where = condition(rng)
        expected = oracle.execute(f"SELECT id, text FROM t WHERE {where}").fetchall()
        mode = DISABLED if n % 5 == 0 and shape != "orc" else REQUIRED
        plan = host.plan(cluster.uri, f"SELECT id, text FROM {table.name} WHERE {where}", mode)
        assert sorted(scanner.rows(plan.ranges), key=repr) == sorted(expected, key=repr), where
        selective += 0 < len(expected) < len(unfiltered)
    assert selective > 80


@pytest.mark.parametrize("properties", [{}, DELETION_VECTORS], ids=str)
def test_a_superseded_value_never_matches(host, cluster, properties):
    table = cluster.create(ID_VALUE, key=["id"], properties=properties)
    table.put((1, 10), (2, 10))
    table.tier()
    table.snapshot()
    table.put((1, 11), (2, 12))
    table.delete((2,))
    for _ in ("in the tail", "in a newer file"):
        for mode in (REQUIRED, DISABLED):
            for where, expected in [("v = 10", []), ("v = 11", [(1, 11)]), ("v < 11 OR id = 7", [])]:
                plan = host.plan(cluster.uri, f"SELECT * FROM {table.name} WHERE {where}", mode)
                assert Scanner(host).rows(plan.ranges) == expected
        table.tier()


def test_conditions_as_people_and_doris_write_them(host, cluster):
    table = cluster.create({"Id": "INT", "raw bytes": "BYTES", "date": "DATE"}, lake=False)
    table.put((1, b"\x00\xff", dt.date(2024, 1, 31)), (2, None, None), (None, b"", None))
    for where, expected in [
        ("`raw bytes` = x'00FF' aNd \"id\" == +1 ;\r\n", [1]),
        ("date = date '2024-01-31' -- a comment\n", [1]),
        ('"Id" = 1 IS NULL', [None]),
        ("1 = 1 AND 'a' < 'b' AND 1.50 IN (1.5) AND NULL IS NULL AND Id > 1", [2]),
        ("NOT NULL = NULL OR Id IN (0E-10, 1E+0)", [1]),
        (f"Id IN ({', '.join(map(str, range(2, 50_000)))})", [2]),
        (" OR ".join(f"Id = {n}" for n in range(2, 5000)), [2]),
    ]:
        plan = host.plan(cluster.uri, f"select id from {table.name} where {where}")
        assert_same_rows(Scanner(host).rows(plan.ranges), [(n,) for n in expected])
    for where, named in [
        ("Id = '1'", "Int32 cannot be compared with the string '1'"),
        ("date > '2024-02-30'", "the string '2024-02-30'"),
        ("date > '2024-01-31 00:00:00+08:00'", "Date32"),
        ("Id LIKE '1%'", "LIKE takes a column of strings"),
        ("Id = date", "Int32 cannot be compared with Date32"),
        ("Id", "a truth value"),
    ]:
        with fails(Code.INVALID_INPUT, named):
            host.plan(cluster.uri, f"SELECT * FROM {table.name} WHERE {where}")
