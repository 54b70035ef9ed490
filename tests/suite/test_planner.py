"""Statements, modes and fallbacks."""

import datetime as dt
import threading

import pytest

from cluster.proxy import KV_SNAPSHOTS, LAKE_SNAPSHOT, OFFSETS, inside
from hosts.c_abi import Code, Host, Scanner
from support import DISABLED, ID_VALUE, REQUIRED, assert_same_rows, fails, plan_of, read


def test_the_three_modes_agree_on_a_keyed_table(host, cluster, orders):
    union = ["LAKE_SUPPRESS"] * 3 + ["PK_TAIL"] * 3
    for options, kinds in (({}, union), (REQUIRED, union), (DISABLED, ["PK_FULL"] * 3)):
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


def test_a_tail_over_a_cap_falls_back_unless_the_lake_is_required(host, cluster, orders):
    for cap in ("fluss.union_read.max_tail_rows", "fluss.union_read.max_total_tail_rows"):
        with fails(Code.LIMIT_EXCEEDED, cap, "required"):
            plan_of(host, cluster, orders, options={cap: "1", **REQUIRED})
        assert plan_of(host, cluster, orders, options={cap: "1"}).kinds == ["PK_FULL"] * 3
        assert_same_rows(read(host, cluster, orders, options={cap: "1"}), orders.rows)


def test_a_fallback_is_logged_and_keeps_partitions_that_only_the_lake_has(cluster):
    host = Host(keep_log=True)
    columns = {"p": "STRING", "id": "FLOAT"}
    table = cluster.create(columns, key=["p", "id"], partitioned_by=["p"])
    table.put(("a", 1.0), ("b", 2.0))
    table.tier()
    table.drop_partition({"p": "a"})
    assert plan_of(host, cluster, table).kinds == ["LAKE", "PK_FULL"]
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
        ("SELECT * FROM {} WHERE abs(id) = 1", Code.UNSUPPORTED, "`abs`"),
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


def test_lake_and_log_are_disjoint_and_add_up(host, cluster, orders):
    table = cluster.create(ID_VALUE, buckets=2)

    def view(name, options=None):
        return Scanner(host).rows(host.plan(cluster.uri, f"SELECT * FROM {name}", options).ranges)

    table.put((1, 1), (2, 2))
    assert view(f"{table.name}$lake") == []
    with fails(Code.UNAVAILABLE, "no readable lake snapshot"):
        view(f"{table.name}$log")
    table.tier()
    table.put((3, 3))
    for options in ({}, DISABLED):
        assert_same_rows(view(f"{table.name}$lake", options), [(1, 1), (2, 2)])
        assert view(f"db.`{table.table}$LOG`", options) == [(3, 3)]

    assert len(view(f"{orders.name}$lake")) == 1000
    with fails(Code.UNSUPPORTED, "primary key"):
        view(f"{orders.name}$log")
    with fails(Code.INVALID_INPUT, "no lake"):
        view(f"{cluster.create(ID_VALUE, lake=False).name}$lake")


def test_a_long_log_is_cut(host, cluster):
    table = cluster.create(ID_VALUE, lake=False)
    table.put(*((n, n) for n in range(1000)))
    for most, count in (("1000", 1), ("999", 2), ("300", 4), ("1", 250)):
        plan = plan_of(host, cluster, table, options={"laketail.log_range_rows": most})
        assert len(plan.ranges) == count
        assert Scanner(host).rows(plan.ranges) == table.rows


def test_partitions_in_the_lake_in_fluss_or_in_both(host, cluster):
    columns = {"day": "DATE", "region": "STRING", **ID_VALUE}
    table = cluster.create(columns, key=["id", "region", "day"], partitioned_by=["region", "day"])
    day = dt.date(2024, 1, 31)
    table.put(*((day, region, 1, 1) for region in ("both", "tiered", "dropped")))
    table.tier()
    table.drop_partition({"region": "dropped", "day": str(day)})
    table.put((day, "both", 1, 2), (day, "fluss", 1, 1))
    table.snapshot()
    table.put((day, "fluss", 2, 2))
    assert sorted(plan_of(host, cluster, table).kinds) == [
        "LAKE",
        "LAKE",
        "LAKE_SUPPRESS",
        "PK_FULL",
        "PK_TAIL",
    ]
    assert_same_rows(read(host, cluster, table, options=REQUIRED), table.rows)
    assert_same_rows(read(host, cluster, table, "region"), [row[1:2] for row in table.rows])
    assert_same_rows(
        read(host, cluster, table, options=DISABLED), [row for row in table.rows if "dropped" not in row]
    )


def test_snapshots_are_asked_for_before_offsets_and_the_earliest_last(host, proxy, orders):
    def calls(options):
        proxy.calls.clear()
        ends.clear()
        plan_of(host, proxy, orders, options=options)
        return [key for key in proxy.calls if key in (LAKE_SNAPSHOT, KV_SNAPSHOTS, OFFSETS)], ends

    ends = []
    proxy.hooks[OFFSETS] = lambda request, ask: ends.extend(request[2]) or ask()
    assert calls({}) == ([LAKE_SNAPSHOT, OFFSETS, OFFSETS], [1, 0])
    assert calls(DISABLED) == ([KV_SNAPSHOTS, OFFSETS], [1])


def test_partitions_are_asked_about_concurrently(host, cluster, proxy):
    table = cluster.create({"p": "INT"}, partitioned_by=["p"], lake=False)
    table.put(*((n,) for n in range(4)))
    together = threading.Barrier(4, timeout=15)
    proxy.hooks[OFFSETS] = lambda request, ask: (together.wait(), ask())[1]
    assert_same_rows(read(host, proxy, table), table.rows)


def test_a_tail_that_has_expired(host, cluster, proxy, orders):
    """A real server keeps a tiered table's log until the lake has it, so the proxy says otherwise."""

    def trimmed(request, ask):
        response = ask()
        for bucket in inside(response, 1) if request[2] == [0] else []:
            bucket[4] = [10**6]
        return response

    log = cluster.create(ID_VALUE)
    log.put((1, 1))
    log.tier()
    log.put((2, 2))
    proxy.hooks[OFFSETS] = trimmed
    assert plan_of(host, proxy, orders).kinds == ["PK_FULL"] * 3
    for name, options in ((orders.name, REQUIRED), (log.name, {}), (f"{log.name}$log", {})):
        with fails(Code.STALE, "now starts at 1000000"):
            host.plan(proxy.uri, f"SELECT * FROM {name}", options)
