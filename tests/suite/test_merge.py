"""Ways in which a merge by key has returned wrong rows."""

import pytest

from cluster import COMPACTED
from hosts.c_abi import Code, Scanner
from support import DELETION_VECTORS, ID_VALUE, REQUIRED, assert_same_rows, fails, plan_of, read


def test_deletes_in_the_tail_with_batches_of_one_row(host, cluster):
    table = cluster.create(ID_VALUE, key=["id"])
    table.put(*((n, n) for n in range(1, 7)))
    table.tier()
    table.delete((1,), (3,), (4,))
    scanner = Scanner(host)
    scanner.set_batch_rows(1)
    batches = scanner.batches(plan_of(host, cluster, table).ranges)
    assert [batch["id"].to_pylist() for batch in batches] == [[2], [5], [6]]


def test_a_bucket_without_lake_data_gets_its_tail(host, cluster):
    columns = {"day": "STRING", **ID_VALUE}
    table = cluster.create(columns, key=["day", "id"], partitioned_by=["day"], buckets=2)
    table.put(("mon", 1, 10))
    table.tier()
    table.put(*(("mon", n, 11) for n in range(1, 9)))
    assert plan_of(host, cluster, table, options=REQUIRED).kinds == ["LAKE_SUPPRESS", "PK_TAIL", "PK_FULL"]
    assert_same_rows(read(host, cluster, table), [("mon", n, 11) for n in range(1, 9)])


@pytest.mark.parametrize("tiered", [True, False])
def test_a_replaced_value_never_comes_back(host, cluster, tiered):
    table = cluster.create(ID_VALUE, key=["id"])
    table.put((1, 10))
    table.tier()
    table.put((1, 11))
    if tiered:
        table.tier()
    assert read(host, cluster, table) == [(1, 11)]
    assert read(host, cluster, table, "v") == [(11,)]


def test_three_commits_of_a_key_with_splits_of_one_byte(host, cluster):
    table = cluster.create(ID_VALUE, key=["id"], properties={"paimon.source.split.target-size": "1b"})
    for value in range(3):
        table.put((1, value))
        table.tier()
    assert read(host, cluster, table) == [(1, 2)]


def test_versions_of_a_key_on_two_compacted_levels(host, cluster):
    properties = {
        "paimon.source.split.target-size": "1b",
        "table.datalake.auto-compaction": "true",
        "paimon.commit.force-compact": "true",
        "paimon.compaction.force-up-level-0": "true",
    }
    table = cluster.create(ID_VALUE, key=["id"], properties=properties)
    table.put(*((n, n * 7919 % 10007) for n in range(20_000)))
    table.tier()
    for value in (-1, -2):
        table.put((1, value))
        table.tier()
    levels = set(table.lake_levels())
    assert len(levels) >= 2 and 0 not in levels
    assert_same_rows(read(host, cluster, table), table.rows)


def test_files_with_deletion_vectors_are_not_in_key_order(host, cluster):
    table = cluster.create(ID_VALUE, key=["id"], properties=DELETION_VECTORS)
    table.put(*((n, n * 7919) for n in range(10, 1000)))
    table.tier()
    table.put(*((n, 1) for n in [*range(10), 500]))
    table.tier()
    assert len(table.lake_levels()) == 2
    table.put(*((n, 2) for n in range(5, 20)))
    assert len(table.rows) == 1000
    assert_same_rows(read(host, cluster, table, options=REQUIRED), table.rows)


def test_a_lake_with_a_sequence_field_is_not_trusted(host, cluster):
    table = cluster.create(ID_VALUE, key=["id"], properties={"paimon.sequence.field": "v"})
    table.put((1, 5), (1, 3))
    table.tier()
    assert read(host, cluster, table) == [(1, 3)]
    with fails(Code.UNSUPPORTED, "sequence.field"):
        plan_of(host, cluster, table, options=REQUIRED)


def test_float_keys_keep_both_zeros(host, cluster):
    table = cluster.create({"id": "DOUBLE", "v": "INT"}, key=["id"])
    table.put((0.0, 1), (-0.0, 2), (1.5, 3))
    table.tier()
    table.put((-0.0, 4))
    assert sorted(map(repr, read(host, cluster, table))) == ["(-0.0, 4)", "(0.0, 1)", "(1.5, 3)"]


@pytest.mark.parametrize(
    "properties", [{}, COMPACTED, {"paimon.file.format": "orc"}, {"paimon.file.format": "avro"}], ids=str
)
def test_runs_of_many_batches_with_deletes(host, cluster, properties):
    table = cluster.create(ID_VALUE, key=["id"], properties=properties)
    for step, value in ((1, 0), (2, 1), (3, 2)):
        table.put(*((n, value) for n in range(0, 30_000, step)))
        table.delete(*((n,) for n in range(step, 30_000, 101)))
        table.tier()
    table.put(*((n, 3) for n in range(0, 40_000, 13)))
    assert_same_rows(read(host, cluster, table, options=REQUIRED), table.rows)
    assert len(read(host, cluster, table, "count(*)")) == len(table.rows)


def test_a_key_column_with_a_comma_in_its_name(host, cluster):
    columns = {"region": "STRING", "code": "INT", "region,code": "STRING"}
    table = cluster.create(columns, key=["region,code", "code"], bucket_key=["code"])
    table.put(("n", 1, "a"), ("s", 1, "b"))
    table.tier()
    table.put(("w", 1, "a"))
    assert_same_rows(read(host, cluster, table, '"region,code", region'), [("a", "w"), ("b", "s")])
