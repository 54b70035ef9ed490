"""What a filter rules out is not read, and not asked about."""

import datetime as dt
import random
from decimal import Decimal

import pytest

from cluster import Cluster
from cluster.proxy import FETCH, KV_SNAPSHOTS, METADATA, OFFSETS, inside
from hosts.c_abi import Scanner
from support import DELETION_VECTORS, DISABLED, ID_VALUE, REQUIRED, assert_same_rows

#: For each type: a value from a random number, and its literal.
KEYS = {
    "BOOLEAN": (lambda n: n % 2 == 0, "{}"),
    "TINYINT": (lambda n: n % 256 - 128, "{}"),
    "SMALLINT": (lambda n: n % 65536 - 32768, "{}"),
    "INT": (lambda n: n % 2**32 - 2**31, "{}"),
    "BIGINT": (lambda n: n - 2**63, "{}"),
    "DECIMAL(9, 2)": (lambda n: Decimal(n % 10**6 - 500_000) / 100, "{}"),
    "DECIMAL(30, 0)": (lambda n: Decimal((n - 2**63) >> n % 64), "{}"),
    "STRING": (lambda n: f"é{n}"[: n % 13], "'{}'"),
    "BYTES": (lambda n: str(n).encode()[: n % 11], "'{}'"),
    "DATE": (lambda n: dt.date.fromordinal(n % 800_000 + 1), "DATE '{}'"),
    "TIME(3)": (lambda n: dt.time(n % 24, n % 60, 1, n % 1000 * 1000), "TIME '{}'"),
    "TIMESTAMP(3)": (lambda n: dt.datetime(1960, 1, 1) + dt.timedelta(milliseconds=n % 10**12), "'{}'"),
}


def scanned(host, uri, table, where, options=REQUIRED):
    scanner, plan = Scanner(host), host.plan(uri, f"SELECT * FROM {table.name} WHERE {where}", options)
    return scanner.rows(plan.ranges), scanner.counters()


@pytest.fixture(scope="module")
def lakeless():
    """Without a lake format, Fluss hashes keys in its own way."""
    with Cluster(lake=False) as started:
        yield started


@pytest.mark.parametrize("which", ["cluster", "lakeless"])
def test_a_key_of_every_type_is_found_in_the_one_bucket_that_is_read(host, request, which):
    cluster, rng = request.getfixturevalue(which), random.Random(1)
    columns = {f"k{n}": kind for n, kind in enumerate(KEYS)}
    table = cluster.create(columns, key=list(columns), buckets=7, lake=False)
    table.put(*(tuple(value(rng.getrandbits(64)) for value, _ in KEYS.values()) for _ in range(60)))
    for row in table.rows:
        values = [value.decode() if isinstance(value, bytes) else value for value in row]
        where = " AND ".join(
            f"{name} = {KEYS[kind][1].format(v)}"
            for (name, kind), v in zip(columns.items(), values, strict=True)
        )
        rows, counters = scanned(host, cluster.uri, table, where, DISABLED)
        assert (rows, counters["FlussPkFullRangeNum"]) == ([row], 1)


def test_a_lookup_reads_one_bucket_of_lake_and_tail(host, cluster, orders):
    for n in (7, 50, 950, 1050):
        rows, counters = scanned(host, cluster.uri, orders, f"id = {n} AND item != ''")
        assert rows == [row for row in orders.rows if row[0] == n]
        assert (counters["FlussLakeSuppressRangeNum"], counters["FlussPkTailRangeNum"]) == (n < 1000, 1)
    rows, counters = scanned(host, cluster.uri, orders, "id IN (1, 2, 3, 4, 5, 6) OR id = 8")
    assert (len(rows), counters["FlussPkTailRangeNum"]) == (7, 3)


@pytest.mark.parametrize("mode", [REQUIRED, DISABLED], ids=["union", "snapshots"])
def test_a_partition_filter_makes_no_call_for_other_partitions(host, cluster, proxy, mode):
    table = cluster.create({"day": "DATE", **ID_VALUE}, key=["day", "id"], partitioned_by=["day"], buckets=2)
    days = [dt.date(2024, 1, day) for day in (1, 2, 3)]
    table.put(*((day, n, 0) for day in days for n in range(9)))
    table.tier()
    table.put(*((day, n, 1) for day in days for n in range(5, 14)))
    ids, names = set(), set()

    def noting(found, pick):
        return lambda request, ask: (found.update(pick(request)), ask())[1]

    proxy.hooks[OFFSETS] = noting(ids, lambda request: request[4])
    proxy.hooks[FETCH] = noting(ids, lambda request: [bucket[1][0] for bucket in inside(request, 3, 4)])
    proxy.hooks[KV_SNAPSHOTS] = noting(names, lambda request: request[2])
    rows, counters = scanned(
        host, proxy.uri, table, "day > '2024-01-01' AND NOT day = DATE '2024-01-03'", mode
    )
    assert_same_rows(rows, [row for row in table.rows if row[0] == days[1]])
    assert len(ids) == 1 and names <= {b"2024-01-02"}
    assert proxy.calls.count(METADATA) == 1
    assert counters["FlussLakeFilesOpened"] == (2 if mode is REQUIRED else 0)
    assert scanned(host, proxy.uri, table, "day < '2024-01-01'", mode)[0] == []


@pytest.mark.parametrize("properties", [{}, DELETION_VECTORS], ids=["runs", "deletion vectors"])
def test_files_and_pages_are_skipped_but_never_a_newer_version(host, cluster, properties):
    small_pages = {"paimon.parquet.page.row.count.limit": "500"}
    table = cluster.create(ID_VALUE, key=["id"], properties={**small_pages, **properties})
    for changed in (range(20_000), range(0, 20_000, 200), range(100)):
        table.put(*((n, n if len(changed) > 100 else -1) for n in changed))
        table.tier()
    for where, wanted in [
        ("id BETWEEN 9000 AND 9400", lambda n, _: 9000 <= n <= 9400),
        ("v IN (9000, 9001, 15001)", lambda _, v: v in (9001, 15001)),
    ]:
        rows, counters = scanned(host, cluster.uri, table, where)
        assert_same_rows(rows, [row for row in table.rows if wanted(*row)])
        assert counters["FlussLakeRowsRead"] < 2000
    if not properties:
        assert scanned(host, cluster.uri, table, "id > 100")[1]["FlussLakeFilesSkipped"] == 1
    assert host.plan(cluster.uri, f"SELECT * FROM {table.name} WHERE v > 20000").ranges == []


@pytest.mark.parametrize("mode", [REQUIRED, DISABLED])
def test_a_tail_keeps_only_the_keys_that_pass_and_is_not_shared_with_another_filter(host, cluster, mode):
    table = cluster.create(ID_VALUE, key=["id"])
    table.put(*((n, n) for n in range(100)))
    table.tier()
    table.snapshot()
    table.put(*((n, -n) for n in range(120)))
    table.delete((4,), (50,))
    for condition, passes, kept in [
        ("id < 10 AND v < -2", lambda n, v: n < 10 and v < -2, 10),
        ("id < 60 AND v < -2", lambda n, v: n < 60 and v < -2, 60),
        ("id > 500 AND v < 0", lambda n, v: False, 0),
        ("id < 10 OR v = -99", lambda n, v: n < 10 or v == -99, 120),
    ]:
        scanner = Scanner(host)
        rows = scanner.rows(
            host.plan(cluster.uri, f"SELECT * FROM {table.name} WHERE {condition}", mode).ranges
        )
        assert_same_rows(rows, [row for row in table.rows if passes(*row)])
        assert scanner.counters()["FlussUnionTailKeysRetained"] == kept
