"""PK_FULL: KV snapshots, and the tables that only a change log explains."""

import contextlib
import datetime as dt
import random
import re

import pandas as pd
import pytest

from hosts.c_abi import Code, LaketailError, Scanner
from support import (
    DISABLED,
    ID_VALUE,
    assert_modes_agree,
    assert_same_rows,
    damage_file,
    doris_range,
    fails,
    plan_of,
    read,
    wait_until,
)

NO_LEASE = {"laketail.kv_snapshot_lease": "0s"}


def table_files(cluster, table):
    files = (cluster.home / "remote/kv/db").glob(f"{table.table}-*/0/shared/*")
    return [file for file in files if file.read_bytes().endswith(bytes.fromhex("f7cff485b741e288"))]


def test_snapshots_that_were_flushed_and_compacted_many_times_agree_with_rocksdb(host, fragile):
    table = fragile.create({**ID_VALUE, "filler": "STRING"}, key=["id"], lake=False)
    rng, compressions, most_files = random.Random(0), set(), 0
    for _ in range(8):
        rows = [
            (rng.randrange(-15_000, 15_000), rng.getrandbits(31), "ab" * rng.randrange(30))
            for _ in range(6000)
        ]
        table.write(("delete" if rng.random() < 0.2 else "upsert", row) for row in rows)
        table.snapshot()
        scanner = Scanner(host)
        rows = scanner.rows(plan_of(host, fragile, table, options=NO_LEASE).ranges)
        assert scanner.counters()["FlussLogFetches"] == 0
        assert [list(row[:2]) for row in rows] == table.call("snapshot_rows")
        assert_same_rows(rows, table.rows)
        most_files = max(most_files, scanner.counters()["FlussKvFilesOpened"])
        for file in (fragile.home / "remote/kv/db").glob(f"{table.table}-*/0/shared/*"):
            with contextlib.suppress(FileNotFoundError):
                compressions.update(re.findall(rb"NoCompression|Snappy|LZ4|ZSTD", file.read_bytes()[-2000:]))
    assert compressions == {b"NoCompression", b"Snappy", b"LZ4", b"ZSTD"}
    assert most_files > 20


def test_only_the_changes_after_the_snapshot_are_fetched(host, cluster):
    table = cluster.create(ID_VALUE, key=["id"], lake=False)
    table.put(*((n % 1000, n) for n in range(50_000)))
    table.snapshot()
    table.write([*(("upsert", (n, -1)) for n in range(9)), ("delete", (9,))])
    scanner = Scanner(host)
    assert_same_rows(scanner.rows(plan_of(host, cluster, table).ranges), table.rows)
    assert scanner.counters()["FlussUnionTailKeysRead"] == 9 * 2 + 1
    assert_same_rows(read(host, cluster, table, "v"), [row[1:] for row in table.rows])
    assert len(read(host, cluster, table, "count(*)")) == 999


def test_doris_keys(host, cluster):
    table = cluster.create(ID_VALUE, key=["id"], lake=False)
    table.put((1, 1), (2, 2))
    table.snapshot()
    table.write([("delete", (1,)), ("upsert", (3, 3))])

    def rows(snapshot, start, stop):
        keys = {"fluss.kv_snapshot_id": str(snapshot), "fluss.union.max_tail_rows": "1"}
        return sorted(Scanner(host).rows([doris_range(cluster, table, "PK_FULL", start, stop, **keys)]))

    assert rows(0, 2, 4) == rows(-1, -2, 4) == [(2, 2), (3, 3)]
    assert rows(0, 2, 2) == rows(-1, -2, 2) == [(1, 1), (2, 2)]
    assert rows(-1, -2, 0) == []
    with fails(Code.INVALID_INPUT, "needed from offset 2"):
        rows(0, 3, 4)
    with fails(Code.STALE, "KV snapshot 9"):
        rows(9, 2, 4)


@pytest.mark.parametrize(
    ("bucket_key", "properties"),
    [([], {}), (["name"], {}), (["name"], {"table.kv.format-version": "1"})],
    ids=["Paimon row", "compacted", "version 1"],
)
def test_each_key_encoding(host, cluster, bucket_key, properties):
    columns = {"name": "STRING", **ID_VALUE}
    table = cluster.create(
        columns, key=["name", "id"], buckets=2, bucket_key=bucket_key, properties=properties
    )
    for value in range(3):
        table.put(*(("x" * (n % 30), n - 100, value) for n in range(0, 300, value + 1)))
        if value < 2:
            table.tier()
            table.snapshot()
    assert_modes_agree(host, cluster, table)


def test_keys_that_doris_refuses_to_merge(host, cluster):
    """The last two rows have the same local time in New York."""
    instant = dt.datetime(2024, 11, 3, 5, 30, tzinfo=dt.UTC)
    columns = {"t": "TIME(3)", "fine": "TIMESTAMP(9)", "zoned": "TIMESTAMP_LTZ(3)", "v": "INT"}
    table = cluster.create(columns, key=["t", "fine", "zoned"])
    fine = [pd.Timestamp(2024, 1, 1, nanosecond=n) for n in (1, 2, 2)]
    zoned = [instant, instant, instant + dt.timedelta(hours=1)]
    table.put(*((dt.time(1), *key, 0) for key in zip(fine, zoned, strict=True)))
    table.tier()
    table.snapshot()
    table.put((dt.time(1), fine[1], instant, 1))
    assert len(table.rows) == 3
    assert_modes_agree(host, cluster, table)


ENGINE = "table.merge-engine"


@pytest.mark.parametrize(
    ("value_type", "properties", "only", "expected"),
    [
        ("INT", {"table.changelog.image": "WAL"}, None, (3, "d")),
        ("INT", {ENGINE: "first_row"}, None, (5, "a")),
        ("INT", {ENGINE: "versioned", f"{ENGINE}.versioned.ver-column": "v"}, None, (9, "b")),
        ("INT SUM", {ENGINE: "aggregation"}, None, (18, "d")),
        ("INT", {}, ["id", "v"], (3, "a")),
    ],
    ids=["WAL", "first_row", "versioned", "aggregation", "partial update"],
)
def test_merge_engines_and_images(host, cluster, value_type, properties, only, expected):
    table = cluster.create({"id": "INT", "v": value_type, "s": "STRING"}, key=["id"], properties=properties)
    for step, (value, text) in enumerate([(5, "a"), (9, "b"), (1, "c"), (3, "d")]):
        table.call(
            "write", changes=[("upsert", (1, value, text))], **({"only": only} if only and step else {})
        )
        table.put((10 + step, 0, ""))
        if step < 2:
            table.tier()
            table.snapshot()
    assert_modes_agree(host, cluster, table, [(1, *expected), *table.rows])


def test_the_tables_of_doris_big_data_suite(host, cluster):
    keyed = cluster.create(ID_VALUE, key=["id"], buckets=3)
    log = cluster.create(ID_VALUE, buckets=3)
    for table in (keyed, log):
        table.put(*((n, 0) for n in range(1, 100_001)))
        table.tier()
    keyed.snapshot()
    keyed.put(*((n, 1) for n in [*range(1, 501), *range(100_001, 100_501)]))
    keyed.delete(*((n,) for n in range(1000, 1005)))
    log.put(*((n, 1) for n in range(100_001, 101_001)))
    assert (len(keyed.rows), sum(n for n, _ in log.rows)) == (100_495, 5_100_550_500)
    for table in (keyed, log):
        assert_modes_agree(host, cluster, table)


def test_a_lease_keeps_a_snapshot_and_without_one_its_loss_is_an_error(host, fragile):
    leased, unleased = (fragile.create(ID_VALUE, key=["id"], lake=False) for _ in range(2))
    plans = []
    for table, options in ((leased, DISABLED), (unleased, NO_LEASE)):
        table.put((1, 1))
        table.snapshot()
        table.put((2, 2))
        plans.append(plan_of(host, fragile, table, options=options))
        for value in (3, 4):
            table.put((1, value))
            table.snapshot()

    def is_lost():
        try:
            assert Scanner(host).rows(plans[1].ranges) == [(1, 1), (2, 2)]
        except LaketailError as error:
            assert error.code == Code.STALE and "KV snapshot 0" in str(error)
            return True

    wait_until(is_lost)
    assert Scanner(host).rows(plans[0].ranges) == [(1, 1), (2, 2)]


@pytest.mark.parametrize("damage", ["missing", "cut", "flipped"])
def test_a_damaged_snapshot_file_is_named(host, cluster, damage):
    table = cluster.create(ID_VALUE, key=["id"], lake=False)
    table.put(*((n, n * 7919) for n in range(5000)))
    table.snapshot()
    plan, (file,) = plan_of(host, cluster, table), table_files(cluster, table)
    damage_file(file, damage)
    with fails(Code.STALE if damage == "missing" else Code.CORRUPT, "KV snapshot 0", file.name):
        Scanner(host).rows(plan.ranges)
