"""Statements, modes and fallbacks."""

import pytest

from hosts.c_abi import Code, Host, Scanner
from support import DISABLED, ID_VALUE, REQUIRED, assert_same_rows, fails, plan_of, read


def test_the_three_modes_agree_on_a_keyed_table(host, cluster, orders):
    union = ["LAKE_SUPPRESS"] * 3 + ["PK_TAIL"] * 3
    for options, kinds in (({}, union), (REQUIRED, union), (DISABLED, ["PK_TAIL"] * 3)):
        assert plan_of(host, cluster, orders, options=options).kinds == kinds
        assert_same_rows(read(host, cluster, orders, options=options), orders.rows)


@pytest.mark.parametrize("partitioned_by", [[], ["p"]])
def test_a_log_table_through_its_life(host, cluster, partitioned_by):
    table = cluster.create({"p": "STRING", **ID_VALUE}, partitioned_by=partitioned_by, buckets=2)

    def check(options, kinds):
        assert set(plan_of(host, cluster, table, options=options).kinds) == kinds
        assert_same_rows(read(host, cluster, table, options=options), table.rows)
        assert len(read(host, cluster, table, "count(*)", options)) == len(table.rows)

    check({}, set())
    table.put(*(("ab"[n % 2], n, n) for n in range(50)))
    check({}, {"LOG"})
    with fails(Code.UNAVAILABLE, "required", "no readable lake snapshot"):
        plan_of(host, cluster, table, options=REQUIRED)
    table.tier()
    check(REQUIRED, {"LAKE"})
    table.put(*(("bc"[n % 2], n, n) for n in range(50)))
    check(REQUIRED, {"LAKE", "LOG"})
    check(DISABLED, {"LOG"})


def test_a_table_without_a_lake_is_read_in_every_mode(host, cluster):
    table = cluster.create(ID_VALUE, lake=False)
    table.put((1, 1))
    assert read(host, cluster, table, options=REQUIRED) == [(1, 1)]


def test_a_tail_over_a_cap_is_an_error(host, cluster, orders):
    for cap in ("fluss.union_read.max_tail_rows", "fluss.union_read.max_total_tail_rows"):
        with fails(Code.LIMIT_EXCEEDED, cap, "required"):
            plan_of(host, cluster, orders, options={cap: "1", **REQUIRED})
        with fails(Code.LIMIT_EXCEEDED, cap, "PK_FULL"):
            plan_of(host, cluster, orders, options={cap: "1"})


def test_a_fallback_is_logged_and_keeps_partitions_that_only_the_lake_has(cluster):
    host = Host(keep_log=True)
    columns = {"p": "STRING", "id": "FLOAT"}
    table = cluster.create(columns, key=["p", "id"], partitioned_by=["p"])
    table.put(("a", 1.0), ("b", 2.0))
    table.tier()
    table.drop_partition({"p": "a"})
    assert plan_of(host, cluster, table).kinds == ["LAKE", "PK_TAIL"]
    assert any(level == 2 and "`id` is a float" in line for level, line in host.log)
    assert_same_rows(read(host, cluster, table), table.rows)


def test_columns_in_any_case_order_and_number(host, cluster, orders):
    assert plan_of(host, cluster, orders, "AMOUNT, `Item`").schema.names == ["amount", "item"]
    expected = [(amount, item, amount) for _, item, amount in orders.rows]
    assert_same_rows(read(host, cluster, orders, "amount, item, amount"), expected)


def test_a_limit_bounds_each_range_but_not_a_count(host, cluster, orders):
    plan = host.plan(cluster.uri, f"SELECT * FROM {orders.name} LIMIT 2")
    rows = Scanner(host).rows(plan.ranges)
    assert (plan.limit, plan.is_count, len(rows)) == (2, False, 2 * len(plan.ranges))
    assert set(rows) <= set(orders.rows)
    plan = host.plan(cluster.uri, f"SELECT count(*) FROM {orders.name} LIMIT 2")
    assert plan.is_count and len(Scanner(host).rows(plan.ranges)) == len(orders.rows)
    assert host.plan(cluster.uri, f"SELECT * FROM {orders.name} LIMIT 0").ranges == []


@pytest.mark.parametrize(
    ("sql", "code", "named"),
    [
        ("SELECT * FROM db.absent", Code.NOT_FOUND, "db.absent"),
        ("SELECT * FROM absent.t", Code.NOT_FOUND, "absent.t"),
        ("SELECT id, price FROM {}", Code.NOT_FOUND, "`price`.*id, item, amount"),
        ("SELECT __offset FROM {}", Code.NOT_FOUND, "`__offset`"),
        ("SELECT * FROM {} WHERE id = 1", Code.UNSUPPORTED, "WHERE"),
    ],
)
def test_a_bad_statement_is_named(host, cluster, orders, sql, code, named):
    with fails(code, named):
        host.plan(cluster.uri, sql.format(orders.name))


def test_lake_options_outrank_the_tables(host, cluster, orders, tmp_path):
    with fails(Code.NOT_FOUND, orders.name):
        plan_of(host, cluster, orders, options={"fluss.lake.paimon.warehouse": str(tmp_path)})
    with fails(Code.UNSUPPORTED, "hive"):
        plan_of(host, cluster, orders, options={"fluss.lake.paimon.metastore": "hive"})
    assert plan_of(host, cluster, orders, options={"fluss.lake.paimon.warehouse": " "}).ranges
