"""Long and deep conditions: in bounded memory, on small stacks, and open to a cancel."""

import json
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from hosts.adbc import connect, descriptors, query, read_partition
from hosts.c_abi import Code, Host, LaketailError, Scanner
from measured import MIB, within
from support import DISABLED, ID_VALUE, assert_same_rows, fails, wait_until
from test_cli import laketail

BUCKETS = 200
#: About 850 KiB as a list.
WANTED = range(0, 360_000, 3)


@pytest.fixture(scope="module")
def scattered(cluster):
    table = cluster.create(ID_VALUE, buckets=BUCKETS, bucket_key=["id"])
    table.put(*((n, n) for n in range(2000)))
    table.tier()
    table.put(*((n, n) for n in range(2000, 4000)))
    yield table
    table.call("drop")


def through_adbc(_, uri, sql):
    with connect(uri) as connection:
        parts = descriptors(connection, sql)
        return query(connection, sql), [row for part in parts for row in read_partition(connection, part)]


@pytest.mark.parametrize("column", ID_VALUE)
def test_a_long_list_on_many_buckets(cluster, scattered, column):
    sql = f"SELECT * FROM {scattered.name} WHERE {column} IN ({','.join(map(str, WANTED))}) AND v <> 3"
    for rows in within(64 * MIB, through_adbc, cluster.uri, sql):
        assert_same_rows(rows, [(n, n) for n in range(0, 4000, 3) if n != 3])


def test_each_bucket_gets_only_its_own_keys(host, cluster, scattered):
    sql = f"SELECT * FROM {scattered.name} WHERE id IN (NULL, 0.5, {','.join(map(str, WANTED))})"
    ranges = host.plan(cluster.uri, sql).ranges
    assert len(ranges) > BUCKETS and sum(len(range_["laketail.where"]) for range_ in ranges) < 3 * len(sql)


@pytest.mark.parametrize("options", [{}, DISABLED], ids=["union", "disabled"])
def test_a_list_of_strings_on_a_keyed_table_stays_text(cluster, options):
    table = cluster.create({"k'ey": "STRING", "v": "INT"}, key=["k'ey"], buckets=4)
    keys = [f"it's {n}') OR ('' = '" for n in range(200)]
    table.put(*((key, 0) for key in keys))
    table.tier()
    table.put(*((key, 1) for key in keys[::3]))
    listed = ", ".join("'" + key.replace("'", "''") + "'" for key in keys[:100])
    sql = f"""SELECT * FROM {table.name} WHERE "K'EY" IN ({listed})"""
    flags = [f"--option={name}={value}" for name, value in options.items()]
    printed = laketail("plan", cluster.uri, sql, *flags).stdout.splitlines()
    assert_same_rows(Scanner(Host()).rows(map(json.loads, printed)), table.rows[:100])


def test_a_cancel_ends_a_filter_in_the_middle_of_a_batch(host, cluster):
    table = cluster.create({"s": "STRING"}, lake=False)
    table.put(*(("a" * 1000,) for _ in range(500)))
    # Uncancelled, its one batch would outlast the test's timeout.
    slow = " OR ".join([f"s LIKE '%{'a_' * 50}b%'"] * 8000)
    scanner = Scanner(host)
    scanner.open(host.plan(cluster.uri, f"SELECT * FROM {table.name} WHERE {slow}").ranges[0])
    with ThreadPoolExecutor() as pool:
        call = pool.submit(scanner.next)
        wait_until(lambda: scanner.counters()["FlussLogFetches"])
        threading.Event().wait(0.2)
        scanner.cancel()
        with fails(Code.CANCELLED):
            call.result(timeout=30)


def test_a_long_pattern(host, cluster):
    table = cluster.create({"s": "STRING"}, lake=False)
    table.put(("aé" * 10_000,), ("aé" * 9_999 + "bé",))
    plan = host.plan(cluster.uri, f"SELECT * FROM {table.name} WHERE s LIKE '%{'a_' * 10_000}%'")
    assert Scanner(host).rows(plan.ranges) == table.rows[:1]


def on_a_stack(_, kib, uri, statements):
    """Each statement's count of rows with the lake and without, or the code of its error."""
    threading.stack_size(kib << 10)

    def count(sql, options):
        host = Host()
        scanner, rows = Scanner(host), 0
        try:
            for range_ in host.plan(uri, sql, options).ranges:
                scanner.open(range_)
                while (batch := scanner.next()) is not None:
                    rows += batch.num_rows
        except LaketailError as error:
            assert "stack" in str(error)
            return error.code
        return rows

    with ThreadPoolExecutor(1) as pool:
        return [pool.submit(count, sql, options).result() for sql in statements for options in ({}, DISABLED)]


def nested_table(cluster, depth, format_):
    kind, value = "INT", 1
    for _ in range(depth // 2):
        kind, value = f"ARRAY<ROW<f {kind}>>", [{"f": value}]
    table = cluster.create(
        {"id": "INT", "deep": kind}, key=["id"], properties={"paimon.file.format": format_}
    )
    table.put((1, value), (2, value))
    table.tier()
    table.snapshot()
    table.put((3, value))
    return f"SELECT * FROM {table.name}"


def test_the_deepest_conditions_on_a_small_stack(cluster):
    conditions = [
        "(id > 0 AND (id = 9 OR " * 63 + "id < 3" + "))" * 63,
        "NOT " * 126 + "id < 3",
        "TRUE IN (" * 126 + "id < 3" + ")" * 126,
        "(id < 3)" + " = TRUE" * 120,
    ]
    select = nested_table(cluster, 4, "parquet")
    statements = [f"{select} WHERE {condition}" for condition in conditions]
    assert within(64 * MIB, on_a_stack, 128, cluster.uri, statements) == [2] * 8


@pytest.mark.parametrize("format_", ["parquet", "orc", "avro"])
def test_deep_types_are_read_or_refused_on_a_small_stack(cluster, format_):
    statements = [nested_table(cluster, depth, format_) for depth in (8, 30)]
    assert within(64 * MIB, on_a_stack, 128, cluster.uri, statements) == [3, 3, Code.LIMIT_EXCEEDED, 3]
    assert within(64 * MIB, on_a_stack, 320, cluster.uri, statements) == [3] * 4
