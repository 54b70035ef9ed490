"""Where lake and log meet: no row is lost or doubled, and every scan ends."""

import datetime as dt
import threading

import pytest

from hosts.c_abi import Code, Scanner
from support import (
    DELETION_VECTORS,
    ID_VALUE,
    REQUIRED,
    assert_modes_agree,
    assert_same_rows,
    doris_range,
    fails,
    plan_of,
    read,
)

PARTITION_VALUES = {
    "DATE": dt.date(2024, 2, 29),
    "INT": -7,
    "BOOLEAN": True,
    "BYTES": b"\x00\xfe",
    "TIME(3)": dt.time(1, 2, 3, 4000),
    "TIMESTAMP(6)": dt.datetime(2024, 2, 29, 1, 2, 3, 450),
    "TIMESTAMP_LTZ(3)": dt.datetime(2024, 2, 29, 1, 2, 3, tzinfo=dt.UTC),
}


@pytest.mark.parametrize("keyed", [False, True])
@pytest.mark.parametrize("kind", PARTITION_VALUES)
def test_a_row_in_both_lake_and_log_counts_once(host, cluster, kind, keyed):
    table = cluster.create({"p": kind, **ID_VALUE}, key=["p", "id"] if keyed else [], partitioned_by=["p"])
    table.put((PARTITION_VALUES[kind], 1, 1))
    table.tier()
    assert len(read(host, cluster, table, "count(*)", REQUIRED)) == 1
    table.put((PARTITION_VALUES[kind], 1, 2))
    if keyed:
        table.snapshot()
    assert_modes_agree(host, cluster, table)


def test_a_lake_partitioned_by_a_float_is_not_read(host, cluster):
    table = cluster.create({"p": "DOUBLE", **ID_VALUE}, partitioned_by=["p"])
    table.put((1.5, 1, 1))
    table.tier()
    with fails(Code.UNSUPPORTED, "Double.*partition key"):
        plan_of(host, cluster, table, options={"fluss.union_read.mode": "required"})
    assert read(host, cluster, table) == table.rows


def test_rows_tiered_after_the_readable_snapshot_come_from_the_log(host, cluster):
    table = cluster.create(ID_VALUE, key=["id"], properties=DELETION_VECTORS)
    table.put((1, 1))
    table.tier()
    table.put((2, 2))
    table.tier(readable=False)
    table.put((3, 3))
    assert 0 in table.lake_levels()
    assert_same_rows(read(host, cluster, table, options=REQUIRED), [(1, 1), (2, 2), (3, 3)])


@pytest.mark.parametrize("key", [[], ["p", "id"]])
def test_a_partition_dropped_from_fluss_is_still_in_the_lake(host, cluster, key):
    table = cluster.create({"p": "STRING", **ID_VALUE}, key=key, partitioned_by=["p"])
    table.put(("a", 1, 1), ("b", 1, 2))
    table.tier()
    for partition in "ab":
        table.drop_partition({"p": partition})
        assert_same_rows(read(host, cluster, table), [("a", 1, 1), ("b", 1, 2)])


def test_a_partition_made_again_and_still_empty_has_its_old_rows(host, cluster):
    table = cluster.create({"p": "STRING", **ID_VALUE}, key=["p", "id"], partitioned_by=["p"])
    table.put(("a", 1, 1))
    table.tier()
    table.drop_partition({"p": "a"})
    table.call("create_partition", partition={"p": "a"})
    assert read(host, cluster, table) == [("a", 1, 1)]


@pytest.mark.parametrize("columns", ["id,v", "v", ""])
@pytest.mark.parametrize("kind", ["LOG", "PK_TAIL"])
def test_a_range_that_ends_in_a_batch_without_records(host, cluster, kind, columns):
    table = cluster.create(ID_VALUE, key=["id"], lake=False)
    table.put((1, 1))
    table.delete((2,))
    assert plan_of(host, cluster, table).ranges[0]["fluss.log_stop_offset"] == "2"
    scanner = Scanner(host)
    assert len(scanner.rows([doris_range(cluster, table, kind, 0, 2, required_fields=columns)])) == 1
    assert scanner.counters()["FlussLogFetches"] == 1
    assert scanner.rows([doris_range(cluster, table, kind, 1, 2, required_fields=columns)]) == []


def test_an_unwritten_bucket_and_writers_that_go_on(host, cluster):
    table = cluster.create(ID_VALUE, key=["id"], buckets=3, lake=False)
    written = iter(range(1, 100))
    while len(plan_of(host, cluster, table).ranges) < 2:
        table.put((next(written), 0))
    plan, expected = plan_of(host, cluster, table), table.rows
    as_log = [{**range_, "fluss.range_type": "LOG"} for range_ in plan.ranges]
    (empty,) = {"0", "1", "2"} - {range_["fluss.bucket_id"] for range_ in plan.ranges}
    as_log.append(doris_range(cluster, table, "LOG", -2, 0, **{"fluss.bucket_id": empty}))

    writer = threading.Thread(target=lambda: [table.put((n % 9, n)) for n in range(1, 40)])
    writer.start()
    while writer.is_alive():
        assert_same_rows(Scanner(host).rows(as_log), expected)
    assert_same_rows(Scanner(host).rows(plan.ranges), expected)
